package sync

import (
	"context"
	"maps"
	"slices"
	"strings"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/topology"
)

func (s *Service) serve() {
	greetCall.Serve(s.calls, s.greeted)
	meetCall.Serve(s.calls, s.met)
	readCall.ServeStrangers(s.calls, s.read) // it tells no more than the REST API does
	listCall.Serve(s.calls, s.list)
	fetchCall.Serve(s.calls, s.fetched)
	pushCall.Serve(s.calls, s.pushed)
}

func (s *Service) greeted(ctx context.Context, from topology.Region, _ none) (welcome, error) {
	if s.off {
		return welcome{Off: true}, nil
	}
	if err := s.config.Refresh(ctx); err != nil {
		return welcome{}, err
	}
	w := welcome{Trusts: s.config.View().Trusts(from.Name), Met: s.config.HasMet(from), Digest: s.config.Digest()}
	if w.Trusts && w.Met {
		s.heardFrom(from)
	}
	return w, nil
}

func (s *Service) heardFrom(peer topology.Region) {
	if l := s.linkTo(peer.Name); l != nil {
		l.noteCall()
	}
}

// met takes the caller's word that a first exchange with this region changes no replication.
func (s *Service) met(ctx context.Context, from topology.Region, to addressed) (none, error) {
	if err := s.checkTrusted(ctx, from, to); err != nil {
		return none{}, err
	}
	return none{}, s.config.Meet(ctx, from)
}

func (s *Service) switchedOff() error {
	return fault.New(fault.Precondition, "%w", offIn(s.config.Local()))
}

func (s *Service) checkTrusted(ctx context.Context, from topology.Region, to addressed) error {
	if s.off {
		return s.switchedOff()
	}
	if err := s.config.Refresh(ctx); err != nil {
		return err
	}
	switch local := s.calls.Region(); {
	case to.Identity != local.Identity:
		return fault.New(fault.Precondition, "%s has another identity than at the start of the exchange", local.Name)
	case !s.config.View().Trusts(from.Name):
		return fault.New(fault.Precondition, "%w", unregistered(local.Name, from.Name))
	}
	return nil
}

// checkMet guards every call that lets records into either region.
func (s *Service) checkMet(ctx context.Context, from topology.Region, to addressed) error {
	if err := s.checkTrusted(ctx, from, to); err != nil {
		return err
	}
	if !s.config.HasMet(from) {
		return fault.New(fault.Precondition, "%s has not yet agreed to a first exchange with %s", s.config.Local(), from.Name)
	}
	return nil
}

func (s *Service) read(ctx context.Context, _ topology.Region, r reading) (page, error) {
	if s.off {
		return page{}, s.switchedOff()
	}
	if err := s.config.Refresh(ctx); err != nil {
		return page{}, err
	}
	keys := keysAfter(s.config.Digests(), r.After, func(key string) bool { return r.All || federation.BearsOnPlacement(key) })
	records, err := s.config.SharedAt(keys[:min(len(keys), messageRecords)])
	slices.SortFunc(records, func(a, b federation.Keyed) int { return strings.Compare(a.Key, b.Key) })
	first := firstPage(records)
	return page{first, len(first) < len(records) || len(keys) > messageRecords}, err
}

func (s *Service) list(ctx context.Context, from topology.Region, c comparison) (answer listing, err error) {
	if err := s.checkMet(ctx, from, c.addressed); err != nil {
		return answer, err
	}
	if len(c.Sums) != buckets {
		return answer, fault.New(fault.BadRequest, "a comparison has %d sums, not %d", buckets, len(c.Sums))
	}
	digests := s.config.Digests()
	sums := bucketSums(digests)
	for i := range sums {
		if sums[i] != c.Sums[i] {
			answer.Buckets = append(answer.Buckets, i)
		}
	}
	keys := keysAfter(digests, c.After, func(key string) bool { i := bucketOf(key); return sums[i] != c.Sums[i] })
	first := firstKeys(keys)
	if len(first) < len(keys) {
		answer.Last = first[len(first)-1]
	}
	answer.Digests = make(map[string]uint64, len(first))
	for _, key := range first {
		answer.Digests[key] = digests[key]
	}
	return answer, nil
}

// keysAfter returns the wanted keys that follow one, in order.
func keysAfter(digests map[string]uint64, after string, wanted func(key string) bool) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(digests)), func(key string) bool { return key <= after || !wanted(key) })
	slices.Sort(keys)
	return keys
}

func (s *Service) fetched(ctx context.Context, from topology.Region, w wish) (page, error) {
	if err := s.checkMet(ctx, from, w.addressed); err != nil {
		return page{}, err
	}
	records, err := s.config.SharedAt(w.Keys)
	first := firstPage(records)
	if l := s.linkTo(from.Name); l != nil {
		l.sent.Add(uint64(len(first)))
	}
	return page{first, len(first) < len(records)}, err
}

func (s *Service) pushed(ctx context.Context, from topology.Region, o offer) (receipt, error) {
	if err := s.checkMet(ctx, from, o.addressed); err != nil {
		return receipt{}, err
	}
	refused, err := s.take(ctx, from.Name, o.Records)
	if err != nil {
		return receipt{}, err
	}
	// Also if nothing changed: the same records may have just come by another way.
	s.broker.Spread(ctx)
	s.heardFrom(from)
	return receipt{refused}, nil
}

// take stores a peer's records, and returns those that it could not.
func (s *Service) take(ctx context.Context, from string, records []federation.Keyed) ([]federation.Refusal, error) {
	if len(records) == 0 {
		return nil, nil
	}
	if l := s.linkTo(from); l != nil {
		l.received.Add(uint64(len(records)))
	}
	before := s.config.View()
	merged, err := s.config.Merge(ctx, from, records)
	if after := s.config.View(); after != before { // also after an error, which may have stored a part
		s.broker.ClearNamespaces(ctx, slices.DeleteFunc(before.AllNamespaces(), after.HasNamespace))
	}
	return merged.Refused, err
}
