package server

import (
	"math"

	"parallax/broker/subscription"
	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/internal/wire/pb"
)

// moveNumber counts a namespace's moves between regions. Clients discard ids
// at or below those that they have seen, so the ledger ids that they are given
// carry it on top, and rise across a move whatever the new region has stored:
//
//	bit 63      0, since clients compare ids as signed numbers
//	bits 47-62  the move number
//	bits 0-46   the stored ledger id
//
// Every id that crosses the wire goes through toClient or toStored.
type moveNumber uint16

const ledgerBits = entry.LedgerBits

// The ledger ids that name no ledger, and pass unchanged. The first also stands
// for "nothing" in receipts and last ids.
const (
	earliestLedger = -1
	latestLedger   = math.MaxInt64
)

// foreignID stands for an id that was given out under another move number. No
// ledger has the id 0, so it acknowledges nothing and skips nothing.
var foreignID = entry.ID{}

// toClient turns a stored id into the one that clients see.
func (m moveNumber) toClient(id entry.ID) entry.ID {
	if id.Ledger != earliestLedger && id.Ledger != latestLedger {
		id.Ledger |= int64(m) << ledgerBits
	}
	return id
}

// toStored turns a client's id into the stored one, or into foreignID.
func (m moveNumber) toStored(id entry.ID) entry.ID {
	switch {
	case id.Ledger == earliestLedger || id.Ledger == latestLedger:
	case id.Ledger>>ledgerBits == int64(m):
		id.Ledger &= 1<<ledgerBits - 1
	default:
		return foreignID
	}
	return id
}

// decode is toStored for an id in a generated command.
func (m moveNumber) decode(id *pb.MessageIdData) entry.ID {
	return m.toStored(entry.ID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())})
}

// place is decode for where a client wants to read. A foreign id says something of that too.
func (m moveNumber) place(id *pb.MessageIdData) (*entry.ID, *subscription.Foreign) {
	given := entry.ID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())}
	stored := m.toStored(given)
	if stored != foreignID || given.Unmoved().Ledger <= 0 {
		return &stored, nil
	}
	return &stored, &subscription.Foreign{Move: policy.MoveNumber(given.Ledger >> ledgerBits), ID: given.Unmoved()}
}

// encode is toClient for an id in a generated command.
func (m moveNumber) encode(stored entry.ID) *pb.MessageIdData {
	id := m.toClient(stored)
	return &pb.MessageIdData{LedgerId: new(uint64(id.Ledger)), EntryId: new(uint64(id.Entry))}
}
