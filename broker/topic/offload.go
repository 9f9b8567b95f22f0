package topic

import (
	"context"
	"fmt"

	"parallax/broker/compaction"
	"parallax/broker/subscription"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/prose"
	"parallax/ledger/topiclog"
)

// OffloadStatus says in Pulsar's JSON how a topic's offloading stands. Its states are a compaction's.
type OffloadStatus struct {
	compaction.Status
	First FirstUnoffloaded `json:"firstUnoffloadedMessage"`

	OffloadedLedgers int    `json:"offloadedLedgers"`
	OffloadedBytes   uint64 `json:"offloadedBytes"`
	WaitingLedgers   int    `json:"waitingLedgers"`
	WaitingBytes     uint64 `json:"waitingBytes"`
	DamagedLedgers   int    `json:"damagedLedgers"` // that have no other copy
}

// FirstUnoffloaded is a message id in Pulsar's JSON.
type FirstUnoffloaded struct {
	Ledger    int64 `json:"ledgerId"`
	Entry     int64 `json:"entryId"`
	Partition int   `json:"partitionIndex"`
}

// NoOffload is the status of a topic that has never offloaded, and the start of a sum.
var NoOffload = OffloadStatus{Status: compaction.Status{State: compaction.NotRun}, First: FirstUnoffloaded{-1, -1, -1}}

// Add merges a partition's status into s, but for First.
func (s *OffloadStatus) Add(o OffloadStatus) {
	s.Status.Add(o.Status)
	s.OffloadedLedgers += o.OffloadedLedgers
	s.OffloadedBytes += o.OffloadedBytes
	s.WaitingLedgers += o.WaitingLedgers
	s.WaitingBytes += o.WaitingBytes
	s.DamagedLedgers += o.DamagedLedgers
}

// OffloadStats is in Pulsar's JSON the part of Stats about tiered storage.
type OffloadStats struct {
	OffloadedStorageSize        uint64 `json:"offloadedStorageSize"` // a part of StorageSize
	LastOffloadLedgerID         int64  `json:"lastOffloadLedgerId"`
	LastOffloadSuccessTimeStamp int64  `json:"lastOffloadSuccessTimeStamp"`
	LastOffloadFailureTimeStamp int64  `json:"lastOffloadFailureTimeStamp"` // since the topic was loaded
}

func (s *OffloadStats) add(o OffloadStats) {
	if s.OffloadedStorageSize += o.OffloadedStorageSize; o.LastOffloadSuccessTimeStamp > s.LastOffloadSuccessTimeStamp {
		s.LastOffloadLedgerID, s.LastOffloadSuccessTimeStamp = o.LastOffloadLedgerID, o.LastOffloadSuccessTimeStamp
	}
	s.LastOffloadFailureTimeStamp = max(s.LastOffloadFailureTimeStamp, o.LastOffloadFailureTimeStamp)
}

func (t *Topic) offloadStats() OffloadStats {
	ledger, at := t.log.LastOffload()
	return OffloadStats{t.log.Usage().OffloadedBytes, ledger, at, t.log.LastOffloadFailure()}
}

// Offload stores a request to offload the sealed ledgers before a message, which may be the latest.
func (t *Topic) Offload(ctx context.Context, before entry.ID) error {
	at, place := t.log.Locate(before)
	switch {
	case place != topiclog.Foreign, before.Ledger < t.log.IDAt(at).Ledger: // what is trimmed has nothing before it
	case subscription.NamesMessage(&before):
		return fault.New(fault.Precondition, "topic %s has no ledger %d: stats-internal lists those that it has", t.name, before.Ledger)
	default:
		_, at = t.log.Bounds()
	}
	return t.log.Offload(ctx, at)
}

// OffloadStatus answers from memory. A failure is tried again, so its state can pass without a new request.
func (t *Topic) OffloadStatus() OffloadStatus {
	status := NoOffload
	if t.log.InMemory() {
		return status
	}
	s := t.log.OffloadStatus()
	status.OffloadedLedgers, status.OffloadedBytes, status.DamagedLedgers = s.Offloaded, s.Bytes, s.Damaged
	status.WaitingLedgers, status.WaitingBytes = s.Waiting, s.WaitingBytes
	switch {
	case s.Err != nil:
		status.State, status.LastError = compaction.Failed, s.Err.Error()+"; the broker goes on trying"
	case s.Damaged > 0:
		status.State, status.LastError = compaction.Failed, fmt.Sprintf("it has %s with no other copy", prose.Count(s.Damaged, "damaged object", "damaged objects"))
	case s.Waiting > 0:
		status.State = compaction.Running
	case s.Requested || s.Offloaded > 0:
		status.State = compaction.Succeeded
	default:
		return status
	}
	status.First.Ledger, status.First.Entry = s.First.Ledger, s.First.Entry
	return status
}

// AsksToOffload reports whether the topic's rules have a threshold for offloading.
func (t *Topic) AsksToOffload() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rules.Offload.Automatic()
}
