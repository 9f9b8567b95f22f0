package topiclog

import (
	"context"
	"fmt"
	"time"

	"parallax/internal/entry"
	"parallax/ledger"
	"parallax/topology"
)

const (
	// A record or a page is written in the oldest format that has all of it, since an
	// older build would drop the rest: a compaction, or a link's Offload.
	recordFormat    = topology.Format[record](3)
	compactedFormat = topology.Format[record](2)
	plainFormat     = topology.Format[record](1)
	pageFormat      = topology.Format[[]link](2)
	plainPageFormat = topology.Format[[]link](1)

	// pageLen is the number of ledgers in every page. It is part of the format.
	pageLen = 64
	// maxEmbedded is the most ledgers that a record holds itself.
	maxEmbedded = 96
)

// record is a topic's metadata. Its chain is the ledgers of pages
// [FirstPage, NextPage) followed by Ledgers, less those that end at or before
// Start. No closed ledger in it is empty, and their ids rise.
type record struct {
	Token       string `json:"token"`         // new in every write
	Incarnation int64  `json:"incarnation"`   // the id of the topic's first ledger
	Born        int64  `json:"born,omitzero"` // Unix microseconds
	Start       mark   `json:"start"`         // before the first retained entry
	// A page is written in the same commit as the record that first names it,
	// changes only in a repair or an offload, in a commit that writes the record too, and is
	// deleted after the record has ceased to name it.
	FirstPage int          `json:"firstPage,omitzero"`
	NextPage  int          `json:"nextPage,omitzero"`
	PagedEnd  entry.Offset `json:"pagedEnd,omitzero"` // where the last page ever written ends
	Ledgers   []link       `json:"ledgers"`

	Compaction compaction `json:"compaction,omitzero"`
}

func (r record) format() topology.Format[record] {
	switch {
	case anyOffloaded(r.Ledgers):
		return recordFormat
	case r.Compaction != (compaction{}):
		return compactedFormat
	}
	return plainFormat
}

func formatOfPage(page []link) topology.Format[[]link] {
	if anyOffloaded(page) {
		return pageFormat
	}
	return plainPageFormat
}

// link is a ledger in a chain. It begins where the one before it ends.
type link struct {
	Ledger  ledger.Metadata `json:"ledger"`
	Created int64           `json:"created"`      // Unix milliseconds
	End     mark            `json:"end,omitzero"` // after its last entry; only once it is closed
	// Offload is nil until the ledger is to go to tiered storage.
	Offload *offloaded `json:"offload,omitempty"`

	// repaired is Store.repairs as of the last swap of its bookies or change of Offload, or 0. It is not stored.
	repaired uint64
	// moved says that a repair or an offload has changed its Fragments since it was closed. It is not stored.
	moved bool
}

func (k *link) closed() bool { return k.Ledger.State == ledger.Closed }

// mark is a place between two entries, with what a log needs to go on from there.
type mark struct {
	Offset   entry.Offset `json:"offset"`   // of the entry after it
	Messages uint64       `json:"messages"` // before it
	Bytes    uint64       `json:"bytes"`    // before it
	Time     int64        `json:"time"`     // when the entry before it was appended
}

// markAfter returns the mark between e and the entry at next.
func markAfter(e entry.Entry, next entry.Offset) mark {
	totals := e.Totals()
	return mark{next, totals.Messages, totals.Bytes, e.Time()}
}

func (m mark) totals() entry.Totals { return entry.Totals{Messages: m.Messages, Bytes: m.Bytes} }

// span is a link that knows where it begins.
type span struct {
	link
	from mark
	// firstEntry is the entry id at from. It is 0 except in memory, where from moves.
	firstEntry int64
}

// extent measures the span as far as end.
func (s *span) extent(end mark, now time.Time) extent {
	return extent{
		entries: int64(end.Offset - s.from.Offset),
		bytes:   int64(end.Bytes - s.from.Bytes),
		age:     max(0, now.Sub(time.UnixMilli(s.Created))),
	}
}

func (s *span) id(o entry.Offset) entry.ID {
	return entry.ID{Ledger: s.Ledger.ID, Entry: s.firstEntry + int64(o-s.from.Offset)}
}

// chain returns the topic's retained ledgers, oldest first.
func (l listing) chain(r record) ([]link, error) {
	var links []link
	for n := r.FirstPage; n < r.NextPage; n++ {
		key := pageKey(l.record.Key, r.Incarnation, n)
		stored, ok := l.pages[key]
		if !ok {
			return nil, fmt.Errorf("metadata record %q is missing", key)
		}
		page, err := pageFormat.Decode(stored)
		if err != nil {
			return nil, err
		}
		for _, k := range page {
			if k.End.Offset > r.Start.Offset {
				links = append(links, k)
			}
		}
	}
	return append(links, r.Ledgers...), nil
}

// fetch reads a topic's record and its pages.
func fetch(ctx context.Context, meta topology.Store, key string) (listing, error) {
	stored, err := meta.Get(ctx, key)
	if err != nil {
		return listing{}, err
	}
	stored.Key = key
	if r, err := recordFormat.Decode(stored); err != nil || r.FirstPage == r.NextPage {
		return listing{record: stored}, err
	}
	return fetchAll(ctx, meta, key)
}
