package replicator

import (
	"errors"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"parallax/internal/entry"
	"parallax/internal/telemetry"
	"parallax/internal/wire"
)

var errUnconfirmed = errors.New("the link ended before the peer confirmed the entry")

// hop is the span of a sampled entry that was sent and is not confirmed yet.
type hop struct {
	number uint64
	span   telemetry.Span
}

// Trace has the hops of the entry that is about to get an offset continue the
// spans of its publication. It keeps the slice.
func (s *Set) Trace(at entry.Offset, published []trace.SpanContext) {
	s.mu.Lock()
	linked := len(s.links) > 0
	s.mu.Unlock()
	if linked {
		s.service.traces.remember(place{s.load.id, at}, published)
	}
}

// beginHops starts the spans of the sampled entries among those that are about
// to be written under the numbers from first. It returns what the peer is to be
// told of them, by number.
func (s *session) beginHops(entries []entry.Stored, first uint64) (told map[uint64][]byte) {
	l := s.link
	tracer := l.set.service.opts.Tracer
	if tracer == nil || l.past != nil { // the traces of history are long over
		return nil
	}
	var hops []hop
	searching := tracer.Ready(telemetry.NewTraces)
	for i, e := range entries {
		parents, known := l.set.service.traces.recall(l.set.load, e)
		allowance := telemetry.HopsSent
		if !known && searching {
			choice := tracer.Choose()
			wire.EachProperty(e.Body(), telemetry.Traceparent, choice.Offer)
			parents, allowance = choice.Parents(), telemetry.NewTraces
		}
		if len(parents) == 0 {
			continue
		}
		about := telemetry.SpanAttributes(l.set.topic.String(), telemetry.RemoteCluster(l.remote), telemetry.MessageID(e.ID.String()))
		for _, parent := range parents {
			span, ok := tracer.Begin(allowance, parent, "replicate", trace.WithSpanKind(trace.SpanKindClient), about)
			if !ok {
				searching = searching && known
				break
			}
			if told == nil {
				told = map[uint64][]byte{}
			}
			number := first + uint64(i)
			hops, told[number] = append(hops, hop{number, span}), telemetry.AppendHop(told[number], span.Context())
		}
	}
	s.keepHops(hops)
	return told
}

func (s *session) keepHops(hops []hop) {
	if len(hops) == 0 {
		return
	}
	l := s.link
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	s.hops = append(s.hops, hops...)
	if l.session != s {
		s.endHops(s.sent, errUnconfirmed)
	}
}

// endHops ends the spans of the entries up to a number. Set.mu is held.
func (s *session) endHops(through uint64, err error) {
	ended := 0
	for ; ended < len(s.hops) && s.hops[ended].number <= through; ended++ {
		s.hops[ended].span.End(err)
	}
	s.hops = slices.Delete(s.hops, 0, ended)
}

// Origin returns the region that the lane comes from.
func (in *Inbound) Origin() string { return in.origin }
