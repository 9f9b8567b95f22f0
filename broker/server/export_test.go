package server

// Limits that tests reach.
const (
	MaxWorkers      = maxWorkers
	MaxRequestBytes = maxRequestBytes
	ProbeTimeout    = probeTimeout
	RequestTimeout  = requestTimeout
	MaxRebuffs      = maxRebuffs
	StrayGrace      = strayGrace
)
