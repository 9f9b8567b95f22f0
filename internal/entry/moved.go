package entry

import "math"

// LedgerBits is the width of a stored ledger id. In the ids that clients are
// given, the 16 bits above it hold their namespace's move number.
const LedgerBits = 47

// Unmoved returns the stored form of an id that may be in the form that clients
// are given. The ids that stand for the earliest and the latest pass unchanged.
func (id ID) Unmoved() ID {
	if id.Ledger >= 0 && id.Ledger != math.MaxInt64 {
		id.Ledger &= 1<<LedgerBits - 1
	}
	return id
}
