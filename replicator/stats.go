package replicator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"parallax/federation"
)

// Stats describes a topic's traffic with one remote region, in Pulsar's JSON
// and then in fields of our own. Rates and counts are since the topic was loaded.
type Stats struct {
	MsgRateIn        float64 `json:"msgRateIn"`
	MsgThroughputIn  float64 `json:"msgThroughputIn"`
	MsgRateOut       float64 `json:"msgRateOut"`
	MsgThroughputOut float64 `json:"msgThroughputOut"`
	MsgRateExpired   float64 `json:"msgRateExpired"`
	MsgInCount       uint64  `json:"msgInCount"`
	BytesInCount     uint64  `json:"bytesInCount"`
	MsgOutCount      uint64  `json:"msgOutCount"`
	BytesOutCount    uint64  `json:"bytesOutCount"`
	MsgExpiredCount  uint64  `json:"msgExpiredCount"`
	// MsgDropRate is the rate of DroppedEntries, on a non-persistent topic.
	MsgDropRate *float64 `json:"msgDropRate,omitempty"`
	// ReplicationBacklog is exactly the entries addressed to the peer that it has not confirmed.
	ReplicationBacklog uint64 `json:"replicationBacklog"`
	// ReplicationDelayInSeconds is LagSeconds, rounded down.
	ReplicationDelayInSeconds int64  `json:"replicationDelayInSeconds"`
	Connected                 bool   `json:"connected"`
	InboundConnection         string `json:"inboundConnection,omitempty"`
	InboundConnectedSince     string `json:"inboundConnectedSince,omitempty"`
	OutboundConnection        string `json:"outboundConnection,omitempty"`
	OutboundConnectedSince    string `json:"outboundConnectedSince,omitempty"`

	Cursor string `json:"cursor"`
	State  Status `json:"state"`
	Reason string `json:"reason,omitempty"`
	// LagSeconds is the age of the oldest entry in the backlog.
	LagSeconds float64 `json:"lagSeconds"`
	// DroppedEntries were addressed to the peer and given up, since the topic was created.
	DroppedEntries uint64 `json:"droppedEntries"`
	// MissedEntries were addressed to this region and given up by the peer.
	MissedEntries uint64 `json:"missedEntries"`
	// Backfill is absent if the link never had one. What remains of it is part of
	// ReplicationBacklog, but not of the lag or of OwedBytes.
	Backfill *federation.BackfillProgress `json:"backfill,omitempty"`
	Restraint
	PulsarInbound
}

// Add merges a partition's stats into s, which may start as the zero value.
// Amounts add up, and the worse health stands.
func (s *Stats) Add(o Stats) {
	if s.State == "" {
		*s = o
		return
	}
	s.MsgRateIn += o.MsgRateIn
	s.MsgThroughputIn += o.MsgThroughputIn
	s.MsgRateOut += o.MsgRateOut
	s.MsgThroughputOut += o.MsgThroughputOut
	s.MsgRateExpired += o.MsgRateExpired
	if s.MsgDropRate != nil && o.MsgDropRate != nil {
		s.MsgDropRate = new(*s.MsgDropRate + *o.MsgDropRate)
	}
	s.MsgInCount += o.MsgInCount
	s.BytesInCount += o.BytesInCount
	s.MsgOutCount += o.MsgOutCount
	s.BytesOutCount += o.BytesOutCount
	s.MsgExpiredCount += o.MsgExpiredCount
	s.ReplicationBacklog += o.ReplicationBacklog
	s.DroppedEntries += o.DroppedEntries
	s.MissedEntries += o.MissedEntries
	s.ReplicationDelayInSeconds = max(s.ReplicationDelayInSeconds, o.ReplicationDelayInSeconds)
	s.LagSeconds = max(s.LagSeconds, o.LagSeconds)
	s.Connected = s.Connected && o.Connected
	s.InboundConnection = cmp.Or(s.InboundConnection, o.InboundConnection)
	s.InboundConnectedSince = cmp.Or(s.InboundConnectedSince, o.InboundConnectedSince)
	s.OutboundConnection = cmp.Or(s.OutboundConnection, o.OutboundConnection)
	s.OutboundConnectedSince = cmp.Or(s.OutboundConnectedSince, o.OutboundConnectedSince)
	s.add(o.Restraint)
	s.merge(o.PulsarInbound)
	if o.Backfill != nil {
		sum := *o.Backfill
		if s.Backfill != nil {
			sum.Add(*s.Backfill)
		}
		s.Backfill = &sum
	}
	if s.State == Replicating && (o.State != Replicating || o.Reason != "") {
		s.State, s.Reason = o.State, o.Reason
	}
}

// Stats describes each link, by its remote region.
func (s *Set) Stats(ctx context.Context) map[string]Stats {
	all := map[string]Stats{}
	var owing []*link
	s.mu.Lock()
	for _, l := range s.links {
		all[l.remote] = l.stats()
		if l.owed() > 0 {
			owing = append(owing, l)
		}
	}
	s.mu.Unlock()

	for _, l := range owing {
		stats := all[l.remote]
		if oldest, err := l.findOldest(ctx, false); err != nil { // the link will meet the same entry, if it has not yet
			stats.State, stats.Connected = Stalled, false
			stats.Reason = fmt.Sprintf("the oldest entry owed cannot be read, so the lag is unknown: %v", err)
		} else {
			lag := oldest.Age(time.Now()).Seconds()
			stats.LagSeconds, stats.ReplicationDelayInSeconds = lag, int64(lag)
			stats.OwedBytes = s.bytesFrom(oldest)
		}
		all[l.remote] = stats
	}
	return all
}

func (l *link) stats() Stats {
	rate, total := l.out.Rate(), l.out.Total()
	state, reason := l.status()
	stats := Stats{
		MsgRateOut:         rate.Messages,
		MsgThroughputOut:   rate.Bytes,
		MsgOutCount:        total.Messages,
		BytesOutCount:      total.Bytes,
		MsgRateExpired:     l.expiries.Rate().Messages,
		MsgExpiredCount:    l.expiries.Total().Messages,
		MsgDropRate:        l.dropRate(),
		ReplicationBacklog: l.backlog(),
		Backfill:           l.backfillProgress(),
		Connected:          state == Replicating,
		Cursor:             CursorName(l.remote),
		State:              state,
		Reason:             reason,
		Restraint:          l.restraint(),
		DroppedEntries:     l.set.dropped[l.remote],
	}
	if s := l.sending().session; s != nil {
		stats.OutboundConnection, stats.OutboundConnectedSince = s.producer.Conn().Address(), s.since.Format(time.RFC3339Nano)
	}
	if source := l.set.sources[l.remote]; source != nil {
		rate, total := source.meter.Rate(), source.meter.Total()
		stats.MsgRateIn, stats.MsgThroughputIn = rate.Messages, rate.Bytes
		stats.MsgInCount, stats.BytesInCount = total.Messages, total.Bytes
		stats.PulsarInbound = source.stats()
		if in := source.current; in != nil {
			stats.InboundConnection, stats.InboundConnectedSince = in.address, in.since.Format(time.RFC3339Nano)
		}
	}
	for _, k := range l.set.marks {
		if k.origin == l.remote {
			stats.MissedEntries += k.missed
		}
	}
	return stats
}
