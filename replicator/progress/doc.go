// Package progress is what regions tell each other of a replicated subscription,
// and the rules by which they merge it. It does no I/O, and nothing in it is
// safe for concurrent use.
//
// A lane's id and a number in it name one entry everywhere. A region records an
// ack under the lane by which the entry came there, and any region finds it by
// trying each lane in the entry's route. An entry that was not addressed to a
// region has no such lane, so no region acknowledges what it never saw.
//
// A State is a list of generations, ordered by their stamps:
//
//   - The first is the subscription's life. Its stamp is zero, or that of the
//     latest unsubscribe, which ends all that came before. It has a start
//     position from each region where the subscription was created, and an entry
//     is passed over only if none of them has it ahead. Two regions that
//     subscribe again after one unsubscribe are thus in the same life.
//   - Each of the others is a region's latest seek, skip or cleared backlog, with
//     the position there. It governs the entries addressed to that region, unless
//     a later one does.
//
// An ack goes into the latest generation that its region knew, and counts unless
// a later generation governs the entry. Within a generation acks only grow, so
// States merge in any order, and forgetting one can only cause a repeat.
package progress
