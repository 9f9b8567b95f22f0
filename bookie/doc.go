// Package bookie is the storage node: it keeps ledgers' entries, fences and
// deletions on a disk, and confirms nothing before it is fsynced. Client states
// what callers may rely on; Open returns the implementation for one directory,
// and an Array joins several. Package remote puts a network in between.
//
// A directory holds:
//
//	cookie       the format version, and whose directory this is (cookie.go)
//	instance     which bookie of a region it is part of, if any (instance.go)
//	tally        a count that shows when the metadata has gone back in time (tally.go)
//	LOCK         held while the bookie is open
//	NNNNNNNN.seg the log, in segments (record.go)
//	index/       a Pebble database (keys.go)
//	ballast      space held back for a full disk (space.go)
//
// The log is both journal and entry store, so each byte is written once. One
// writer appends all that waits, syncs once, and only then updates the index and
// answers (writer.go). The index gathers changes in memory, and a checkpoint
// moves them to Pebble with the log position that they reach (checkpoint.go).
// After a crash the log from that position on is replayed (replay.go), and
// writing continues in a new segment. Readers share nothing with the writer but
// the index (read.go). The janitor takes checkpoints, removes dead segments
// (janitor.go) and empties sparse ones (compact.go).
//
// # Faults
//
// A failed fsync is final: until the bookie is opened again it refuses every
// write, and goes on serving reads. A full disk is not: writes that do not fit
// are refused with a fault.DiskFull, and work again once there is room.
//
// An entry that fails its checksum is an error, never ErrAbsent. Damage in the
// part of the log that must be replayed makes Open fail, since the lost records
// could be fences. The one exception is damage at the very end of the log, past
// the last checkpoint, which cannot be told from a write that a crash cut short.
package bookie
