// Package broker serves its share of a region's topics: it owns bundles, loads
// and unloads their topics, and is what the binary protocol and the REST API
// both call.
//
// Every broker watches who is alive and who owns what, and takes the free
// bundles that package placement gives it (keeper.go). A topic loads when its
// bundle is taken, not when a client first asks for it, so that what it owes
// other regions flows with no client at all. One that fails is loaded again,
// for the same reason. A partition exists as soon as its topic's count says so,
// and gets a log when something first uses it.
//
// Clients are sent to a topic's owner, and wait while it has none. Admin calls
// work at any broker, which passes each partition's part to its owner.
// Nothing that a loaded topic does waits for the metadata.
//
// # Files
//
// The core, each part built on those before it:
//
//   - Who is alive, and which bundles this broker holds: members.go, keeper.go,
//     bundle.go, balance.go, drain.go.
//   - Finding a topic's owner, and taking the topic's turn there: locate.go,
//     slot.go, lookup.go.
//   - Admin calls: ops.go has what can be asked, calls.go sends it to the owners
//     through peers.go, and perform.go does it there.
//   - Work in the background: configuration.go, sweep.go, watchlist.go.
//
// Each other file is one feature: its exported methods, which make calls, and
// what an owner does for them. A new call needs an op and a case in perform.go.
//
// # Locks
//
// They nest in this order: a topic's slot, Broker.counting, Broker.creating, Broker.mu.
package broker
