package topic

import "parallax/federation"

// Holding describes what the topic stores and owes. It first applies the current
// configuration, so nothing is published afterwards that the configuration forbids.
func (t *Topic) Holding() federation.Holding {
	replicated := t.ReplicatedSubscriptions()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconfigure()
	start, end := t.log.Bounds()
	h := federation.Holding{
		Topic: t.name, Entries: uint64(end - start), Bytes: t.log.Footprint().Bytes,
		Clients: t.clientProducers() + t.subscriptions.Consumers(), Debts: t.replication.Debts(),
		Replicated: replicated, Through: t.replication.Through(),
	}
	if c := t.log.Compacted(); c != nil {
		h.Entries += uint64(c.Ledger.Entries)
	}
	if t.quotas.clients != nil {
		h.Refusal = t.quotas.clients.Error()
	}
	return h
}
