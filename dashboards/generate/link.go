package main

// Parts of a link's queries: the sender's series, and the receiver's.
const (
	outward     = `cluster="$region", remote_cluster="$peer"`
	inward      = `cluster="$peer", remote_cluster="$region"`
	inNamespace = outward + `, namespace=~"$namespace"`

	lag     = `max(parallax_link_lag_seconds{` + outward + `})`
	backlog = `sum(parallax_link_backlog_entries{` + outward + `})`
	dropped = `parallax_link_dropped_entries_total{` + outward + `}`
	missed  = `parallax_link_missed_entries_total{` + inward + `}`
)

var link = board{
	name: "link", title: "Link detail",
	about: "Replication in one direction between two regions.",
	variables: []variable{
		{name: "region", title: "From", label: "cluster", series: "parallax_link_topics"},
		{name: "peer", title: "To", label: "remote_cluster", series: `parallax_link_topics{cluster="$region"}`},
		{name: "namespace", title: "Topics of", label: "namespace", series: `parallax_replication_lag_seconds{` + outward + `}`, several: true},
	},
	sections: []section{
		{"$region → $peer", []line{
			{
				stat{title: "Lag", about: "Age of the oldest entry that the peer has not confirmed, in paused topics too.", unit: seconds, levels: lagLevels, expr: lag},
				stat{title: "Backlog", about: "Entries that the peer has not confirmed. A batch is one entry.", unit: count, expr: backlog},
				stat{
					title: "Topics replicating", about: "Topics for which the peer answers, and confirms what it is sent.", unit: count,
					expr: `sum(parallax_link_topics{` + outward + `, state="replicating"})`,
				},
				stat{
					title: "Topics not replicating", about: "Unreachable, refused or stalled. `parallax status` gives the reasons.", unit: count, levels: anyIsBad,
					expr: `sum(parallax_link_topics{` + outward + `, ` + inTrouble + `})`,
				},
				stat{title: "Dropped", about: "Entries that the sender gave up, in the time range.", unit: count, levels: anyIsBad, expr: lately(dropped)},
				stat{title: "Missed", about: "Entries that the receiver was told it will never get, in the time range.", unit: count, levels: anyIsBad, expr: lately(missed)},
			},
			{
				graph{
					title: "Lag by broker", about: "If one broker lags alone, look at its topics and its network, and not at the peer.", unit: seconds, levels: lagLevels,
					series: []series{{"{{instance}}", `max by (instance) (parallax_link_lag_seconds{` + outward + `})`}},
				},
				graph{
					title: "Backlog by broker", about: "Entries that the peer has not confirmed. The slope says when it will have caught up.", unit: count, stacked: true,
					series: []series{{"{{instance}}", `sum by (instance) (parallax_link_backlog_entries{` + outward + `})`}},
				},
				graph{
					title: "Topics by state", about: "The state of each loaded topic's link; docs/replication.md explains them.", unit: count, stacked: true,
					series: []series{{"{{state}}", `sum by (state) (parallax_link_topics{` + outward + `})`}},
				},
			},
		}},
		{"Controls", []line{
			{
				stat{
					title: "Topics paused", about: "Topics that an operator has stopped sending. They keep what they owe, and fire no alert for it.", unit: count,
					expr: `sum(parallax_link_topics{` + outward + `, state="paused"})`,
				},
				stat{title: "Topics throttled", about: "Topics whose entries wait for a rate limit.", unit: count, expr: `sum(parallax_link_throttled_topics{` + outward + `})`},
				stat{
					title: "Lag, without pauses", about: "The lag of topics that are not paused, backfilling or cut by a drill, by which the alert goes.", unit: seconds, levels: lagLevels,
					expr: `max(parallax_link_active_lag_seconds{` + outward + `})`,
				},
			},
			{
				graph{
					title: "Bytes owed", about: "What topics store from the oldest unconfirmed entry on, counting one copy.", unit: size, stacked: true,
					series: []series{{"{{instance}}", `sum by (instance) (parallax_link_backlog_bytes{` + outward + `})`}},
				},
				graph{
					title: "Limit used", about: "Of the topic nearest to its limit on what it owes. At 100% producers wait, or entries are dropped. It is 0 without a limit.", unit: share, levels: limitLevels,
					series: []series{{"{{instance}}", `max by (instance) (parallax_link_limit_usage_ratio{` + outward + `})`}},
				},
				graph{
					title: "Backfill left", about: "Entries of history that the peer has yet to get. New messages wait behind them.", unit: count, stacked: true,
					series: []series{{"{{instance}}", `sum by (instance) (parallax_link_backfill_entries{` + outward + `})`}},
				},
			},
		}},
		{"Traffic", []line{{
			graph{
				title: "Messages", about: "As counted at each end. The two should coincide.", unit: messages,
				series: []series{
					{"sent by {{cluster}}", rate("cluster", `parallax_link_sent_messages_total{`+outward+`}`)},
					{"received by {{cluster}}", rate("cluster", `parallax_link_received_messages_total{`+inward+`}`)},
				},
			},
			graph{
				title: "Bytes by tenant", about: "Whose traffic the link carries.", unit: bandwidth, stacked: true,
				series: []series{{"{{tenant}}", rate("tenant", `parallax_link_sent_bytes_total{`+outward+`}`)}},
			},
			graph{
				title: "Entries given up", about: "Dropped by the sender, as when the peer is taken off a list, and declared missing to the receiver.", unit: perSecond,
				series: []series{{"dropped, {{tenant}}", rate("tenant", dropped)}, {"missed by {{cluster}}", rate("cluster", missed)}},
			},
		}}},
		{"Topics of $namespace", []line{
			{
				graph{
					title: "Lag by namespace", about: "The worst of each namespace's topics.", unit: seconds, levels: lagLevels,
					series: []series{{"{{namespace}}", `max by (namespace) (parallax_replication_lag_seconds{` + inNamespace + `})`}},
				},
				graph{
					title: "Backlog by namespace", about: "Entries that the peer has not confirmed.", unit: count, stacked: true,
					series: []series{{"{{namespace}}", `sum by (namespace) (pulsar_replication_backlog{` + inNamespace + `})`}},
				},
			},
			{
				table{
					title: "Worst topics", about: "The 25 topics that lag most on this link.", empty: "No replicated topics", top: 25,
					keys: []key{topicKey}, columns: topicLinkColumns("topic", inNamespace),
				},
			},
		}},
	},
}
