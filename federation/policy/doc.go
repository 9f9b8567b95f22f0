// Package policy holds the pure rules of the federation's configuration: how a
// record is stamped and merged, which clusters a namespace is in, which brokers may own it
// and how it may be spread over bookies.
//
// Nothing here reads a clock or does I/O, and no function changes its
// arguments. Refusals carry a fault kind.
package policy
