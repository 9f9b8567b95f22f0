package main

// Parts of the federation's queries.
const (
	chosen  = `cluster=~"$regions"`
	perLink = "cluster, remote_cluster"
	arrow   = "{{cluster}} → {{remote_cluster}}"

	inTrouble   = `state=~"unreachable|refused|stalled"`
	linkLag     = `max by (` + perLink + `) (parallax_link_lag_seconds{` + chosen + `})`
	linkBacklog = `sum by (` + perLink + `) (parallax_link_backlog_entries{` + chosen + `})`
	linkTrouble = `sum by (` + perLink + `) (parallax_link_topics{` + chosen + `, ` + inTrouble + `})`
	pulsarPeers = `min by (` + perLink + `) (parallax_pulsar_peer_up{` + chosen + `})`
)

var (
	toSeriesLink   = toLink("${__field.labels.cluster}", "${__field.labels.remote_cluster}")
	toSeriesRegion = toRegion("${__field.labels.cluster}")
)

var federation = board{
	name: "federation", title: "Federation overview",
	about:     "Whether every region is up and every link is keeping up. Click a link or a region for its detail.",
	variables: []variable{{name: "regions", title: "Regions", label: "cluster", series: "parallax_build_info", several: true}},
	sections: []section{
		{"Now", []line{
			{
				stat{
					title: "Regions down", about: "Regions without a ready broker.", unit: count, levels: anyIsBad,
					expr: `sum(` + readyProcesses("broker") + ` == bool 0)`,
				},
				stat{
					title: "Processes out", about: "Brokers, bookies and gateways that are down or not ready.", unit: count, levels: anyIsBad,
					expr: `sum((` + processes(chosen) + `) < bool 1)`,
				},
				stat{
					title: "Links in trouble", about: "Directed pairs of regions with a topic that is unreachable, refused or stalled.",
					unit: count, levels: anyIsBad, expr: `sum(` + linkTrouble + ` > bool 0)`,
				},
				stat{
					title: "Worst lag", about: "Age of the oldest entry that any peer has yet to confirm: how far back the loss of a region would strand messages.",
					unit: seconds, levels: lagLevels, expr: `max(` + linkLag + `)`,
				},
				stat{
					title: "Backlog", about: "Entries owed to peers. A batch is one entry, and counts once for each peer.",
					unit: count, expr: `sum(` + linkBacklog + `)`,
				},
				stat{
					title: "Dropped", about: "Entries given up without being replicated, in the time range.",
					unit: count, levels: anyIsBad, expr: lately(`parallax_link_dropped_entries_total{` + chosen + `}`),
				},
			},
			{
				matrix{
					title: "Lag", about: "Age of the oldest entry that the row's region has stored and the column's has not confirmed.",
					unit: seconds, levels: lagLevels, expr: linkLag,
				},
				matrix{
					title: "Topics not replicating", about: "Topics whose link from the row's region to the column's is unreachable, refused or stalled. An idle link can be down with no lag.",
					unit: count, levels: anyIsBad, expr: linkTrouble,
				},
			},
			{
				table{
					title: "Regions", about: "How many processes of each role are ready. A region with no process up stays listed for a day.", lowestFirst: true,
					keys: []key{regionKey},
					columns: []column{
						{title: "Brokers", levels: noneIsBad, expr: readyProcesses("broker")},
						{title: "Bookies", levels: noneIsBad, expr: readyProcesses("bookie")},
						{title: "Gateways", levels: noneIsBad, expr: readyProcesses("gateway")},
						{title: "Topics", expr: `sum by (cluster) (pulsar_topics_count{` + chosen + `})`},
						{title: "Fullest disk", unit: share, levels: diskLevels, expr: `max by (cluster) (parallax_bookie_disk_usage_ratio{` + chosen + `})`},
					},
				},
				alerts(chosen),
			},
		}},
		{"Replication", []line{
			{
				graph{
					title: "Lag by link", about: "Age of the oldest unconfirmed entry. It climbs a second each second while nothing crosses.",
					unit: seconds, levels: lagLevels, jump: toSeriesLink, series: []series{{arrow, linkLag}},
				},
				graph{
					title: "Backlog by link", about: "Entries that the peer has not confirmed. They stay on disk until it does.",
					unit: count, jump: toSeriesLink, series: []series{{arrow, linkBacklog}},
				},
				graph{
					title: "Bytes owed by link", about: "What topics store from the oldest unconfirmed entry on, counting one copy.", unit: size, jump: toSeriesLink,
					series: []series{{arrow, ofLinks("sum", "parallax_link_backlog_bytes", "")}},
				},
			},
			{
				graph{
					title: "Topics paused", about: "Topics that an operator has stopped sending. They keep what they owe.", unit: count, jump: toSeriesLink,
					series: []series{{arrow, ofLinks("sum", "parallax_link_topics", `, state="paused"`)}},
				},
				graph{
					title: "Limit used", about: "Of the topic nearest to its limit on what it owes. It is 0 without a limit.", unit: share, levels: limitLevels, jump: toSeriesLink,
					series: []series{{arrow, ofLinks("max", "parallax_link_limit_usage_ratio", "")}},
				},
				graph{
					title: "Backfill left", about: "Entries of history that a newly added region has yet to get.", unit: count, jump: toSeriesLink,
					series: []series{{arrow, ofLinks("sum", "parallax_link_backfill_entries", "")}},
				},
			},
			{
				graph{
					title: "Messages replicated", about: "Messages sent to each peer.", unit: messages, jump: toSeriesLink,
					series: []series{{arrow, rate(perLink, `parallax_link_sent_messages_total{`+chosen+`}`)}},
				},
				graph{
					title: "Bytes replicated", about: "Bytes sent to each peer.", unit: bandwidth, jump: toSeriesLink,
					series: []series{{arrow, rate(perLink, `parallax_link_sent_bytes_total{`+chosen+`}`)}},
				},
				graph{
					title: "Bytes replicated by tenant", about: "Whose traffic crosses between regions.", unit: bandwidth, stacked: true,
					series: []series{{"{{tenant}}", rate("tenant", `parallax_link_sent_bytes_total{`+chosen+`}`)}},
				},
			},
			{
				table{
					title: "Worst topics", about: "The ten topic links that lag most.", empty: "No replicated topics", top: 10,
					keys:    []key{topicKey, {"cluster", "From", regionKey.jump}, {"remote_cluster", "To", toLink("${__data.fields.cluster}", "${__data.fields.remote_cluster}")}},
					columns: topicLinkColumns("topic, "+perLink, chosen),
				},
			},
		}},
		{"Configuration", []line{{
			matrix{
				title: "Sync held up", about: "1 where the row's region cannot give its configuration to the column's. `parallax status` says why.",
				unit: count, levels: anyIsBad, expr: ofLinks("max", "parallax_sync_peer_state", `, state=~"waiting|unreachable|refused"`),
			},
			graph{
				title: "Sync by state", about: "Directed pairs of regions in each state of sync.", unit: count, stacked: true,
				series: []series{{"{{state}}", `sum by (state) (max by (` + perLink + `, state) (parallax_sync_peer_state{` + chosen + `}))`}},
			},
			graph{
				title: "Conflicts", about: "Edits that lost to another region's, and have not been cleared.", unit: count, jump: toSeriesRegion,
				series: []series{{"{{cluster}}", `max by (cluster) (parallax_sync_conflicts{` + chosen + `})`}},
			},
		}}},
		{"Apache Pulsar peers", []line{{
			table{
				title: "Links to Apache Pulsar", empty: "No peer is Apache Pulsar", lowestFirst: true,
				about: "Some promises are weaker with these peers. They may store a message twice unless their deduplication is on, " +
					"get only a recent position of a replicated subscription, get no configuration, and take no part in failover. " +
					"What they have yet to send is not here: that is their own pulsar_replication_backlog.",
				keys: []key{{"cluster", "From", regionKey.jump}, {label: "remote_cluster", title: "Apache Pulsar"}},
				columns: []column{
					{title: "Answers", levels: noneIsBad, words: yesOrNo, expr: pulsarPeers},
					{title: "Lag", unit: seconds, levels: lagLevels, expr: toPulsar(linkLag)},
					{title: "Backlog", expr: toPulsar(linkBacklog)},
					{title: "Topics not replicating", levels: anyIsBad, expr: toPulsar(linkTrouble)},
				},
			},
			graph{
				title: "Trouble with what Apache Pulsar sends", unit: perSecond,
				about: "A refused entry holds up those behind it, and Pulsar tries it again. A setback is Pulsar going back to entries that never came, as after a wipe.",
				series: []series{
					{"refused, {{remote_cluster}} → {{cluster}}", rate(perLink, `parallax_pulsar_peer_refusals_total{`+chosen+`}`)},
					{"setbacks, {{remote_cluster}} → {{cluster}}", rate(perLink, `parallax_pulsar_peer_setbacks_total{`+chosen+`}`)},
				},
			},
		}}},
		{"Clients", []line{{
			graph{
				title: "Messages in", about: "Messages from each region's own producers.", unit: messages, jump: toSeriesRegion,
				series: []series{{"{{cluster}}", `sum by (cluster) (pulsar_rate_in{` + chosen + `})`}},
			},
			graph{
				title: "Messages out", about: "Messages delivered to consumers.", unit: messages, jump: toSeriesRegion,
				series: []series{{"{{cluster}}", `sum by (cluster) (pulsar_rate_out{` + chosen + `})`}},
			},
			graph{
				title: "Publish latency, 99%", about: "From a broker's reading a send to its receipt.", unit: seconds, levels: publishLevels, jump: toSeriesRegion,
				series: []series{{"{{cluster}}", quantile(0.99, "le, cluster", `parallax_publish_latency_seconds_bucket{`+chosen+`}`)}},
			},
		}}},
	},
}

// ofLinks aggregates a metric for each directed pair of regions. more adds to its labels.
func ofLinks(aggregate, metric, more string) string {
	return aggregate + ` by (` + perLink + `) (` + metric + `{` + chosen + more + `})`
}

// toPulsar keeps a figure of the links to Apache Pulsar, which is 0 for one that no topic uses.
func toPulsar(ofLinks string) string {
	return `(` + ofLinks + ` and ` + pulsarPeers + `) or 0 * ` + pulsarPeers
}

func readyProcesses(role string) string {
	return `sum by (cluster) ((` + processes(chosen+`, role="`+role+`"`) + `) == bool 1)`
}

// topicLinkColumns describe single topics' links. Topics past a broker's cap have no topic label.
func topicLinkColumns(by, labels string) []column {
	of := func(aggregate, metric string) string {
		return aggregate + ` by (` + by + `) (` + metric + `{` + labels + `, topic!=""})`
	}
	return []column{
		{title: "Lag", unit: seconds, levels: lagLevels, expr: of("max", "parallax_replication_lag_seconds")},
		{title: "Backlog", expr: of("sum", "pulsar_replication_backlog")},
		{title: "Sending", unit: messages, expr: of("sum", "pulsar_replication_rate_out")},
		{title: "Replicating", levels: noneIsBad, words: yesOrNo, expr: of("max", "pulsar_replication_connected_count")},
	}
}
