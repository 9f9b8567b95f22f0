package broker

// Leads reports whether this broker does the work that one of a region's brokers does for all.
func (b *Broker) Leads() bool {
	brokers := b.Brokers()
	return len(brokers) == 0 || brokers[0].Name == b.opts.Name
}
