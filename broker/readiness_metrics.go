package broker

import (
	"parallax/broker/topic"
	"parallax/federation/status/tally"
	"parallax/internal/telemetry"
)

var (
	failoverPolicy = telemetry.Metric{Name: "parallax_failover_policy", Help: "0 for a replicated namespace without a failover policy, 1 for a manual one and 2 for an automatic one."}
	failoverActive = telemetry.Metric{Name: "parallax_failover_active", Help: "1 if this region is the namespace's active one, by its own record."}
	failoverMove   = telemetry.Metric{Name: "parallax_failover_move_number", Help: "The number of the move in force, which rises with each move."}

	failoverReady    = telemetry.Metric{Name: "parallax_failover_ready", Help: "1 if no topic's replication to the region has stopped, and every subscription is protected there."}
	strandedEntries  = telemetry.Metric{Name: "parallax_failover_stranded_entries", Help: "Entries that a failover to the region would strand here."}
	strandedMessages = telemetry.Metric{Name: "parallax_failover_stranded_messages", Help: "Messages that topics store from the oldest of those entries on."}
	strandedBytes    = telemetry.Metric{Name: "parallax_failover_stranded_bytes", Help: "Bytes that topics store from the oldest of those entries on."}
	strandedAge      = telemetry.Metric{Name: "parallax_failover_stranded_age_seconds", Help: "Age of the oldest entry that a failover to the region would strand."}
	pendingAcks      = telemetry.Metric{Name: "parallax_failover_pending_acks", Help: "Acks that the region has not confirmed, so that it would deliver their messages again."}
	stoppedTopics    = telemetry.Metric{Name: "parallax_failover_stopped_topics", Help: "Topics whose link to the region is paused, or does not work."}
	unprotected      = telemetry.Metric{Name: "parallax_failover_unprotected_subscriptions", Help: "Subscriptions that could miss messages in the region, for a cause that does not pass by itself."}
	byProtection     = telemetry.Metric{Name: "parallax_failover_subscriptions", Help: "Subscriptions that are protected in the region, or are not for this cause."}
)

// collectReadiness adds the series of each namespace that the broker has a bundle of.
func (b *Broker) collectReadiness(s *telemetry.Scrape, bundles []*bundle, topics []*topic.Topic) {
	view := b.opts.Federation.View()
	c, seen := b.newCosting(view), map[string]bool{}
	for _, bun := range bundles {
		ns := bun.name.Namespace
		if seen[ns.String()] {
			continue
		}
		seen[ns.String()] = true
		labels := s.Labels("namespace", ns.String())
		if active, governed := view.Active(ns); governed {
			kind := 1.0
			if f, _ := view.Failover(ns); f.Automatic {
				kind = 2
			}
			s.Gauge(&failoverPolicy, labels, kind)
			s.Flag(&failoverActive, labels, active.Region == c.local)
			s.Gauge(&failoverMove, labels, float64(active.Number))
		} else if len(view.Replicas(ns)) > 1 {
			s.Gauge(&failoverPolicy, labels, 0)
		}
		for _, to := range c.standbys(ns) { // also while it has no topic
			c.costs.Add(ns.String(), to, tally.Cost{})
		}
	}
	for _, t := range topics {
		c.enter(t)
	}
	for namespace, byTarget := range c.costs {
		for to, cost := range byTarget {
			collectCost(s, namespace, to, cost)
		}
	}
}

func collectCost(s *telemetry.Scrape, namespace, to string, cost tally.Cost) {
	labels := s.Labels("namespace", namespace, "remote_cluster", to)
	all, lasting := cost.Exposures()
	s.Flag(&failoverReady, labels, all == 0 && cost.Stopped == 0)
	s.Gauge(&strandedEntries, labels, float64(cost.Stranded.Entries))
	s.Gauge(&strandedMessages, labels, float64(cost.Stranded.Messages))
	s.Gauge(&strandedBytes, labels, float64(cost.Stranded.Bytes))
	s.Gauge(&strandedAge, labels, cost.Stranded.Seconds)
	s.Gauge(&pendingAcks, labels, float64(cost.PendingAcks))
	s.Gauge(&stoppedTopics, labels, float64(cost.Stopped))
	s.Gauge(&unprotected, labels, float64(lasting))
	count := func(state string, n int) {
		s.Gauge(&byProtection, s.Labels("namespace", namespace, "remote_cluster", to, "state", state), float64(n))
	}
	count("protected", cost.Subscriptions-all)
	for cause, n := range cost.Unprotected {
		count(string(cause), n)
	}
}
