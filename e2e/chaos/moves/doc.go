// Package moves is the part of the fault harness that moves a namespace between
// regions, under stock clients that stay open and know only gateways' addresses.
//
// A Load is those clients. It keeps a Record of every receipt, delivery and ack,
// which Check holds against what a scenario promises. Check never judges by how
// long something took: Pauses and OldestRepeat measure that, to be reported.
package moves
