package schema

import (
	"context"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// Export returns a version, retired or not, as a link presents it to its peer.
// The caller fills in the lineage's destination. A lost version may yet come
// back, so it is a fault.Precondition, and no fault.NotFound.
func (r *Registry) Export(ctx context.Context, t names.Topic, number int64) (*pb.Schema, *pb.SchemaLineage, error) {
	s := subjectOf(t)
	h, v, err := r.locate(ctx, s, number)
	if fault.KindOf(err) == fault.NotFound && slices.Contains(h.Lost, number) {
		err = fault.New(fault.Precondition, "schema version %d of %s was lost in a restore, and its messages wait for it: "+
			"bring it back with `parallax admin schemas upload`, or give it up with `parallax admin schemas delete -f`", number, s)
	}
	if err != nil {
		return nil, nil, err
	}
	schema, err := r.schema(ctx, s, v)
	if err != nil {
		return nil, nil, err
	}
	// A schema that was retired and then registered again stands where it did last.
	lineage, seen := new(pb.SchemaLineage), map[fingerprint]bool{}
	for _, other := range slices.Backward(h.all()) {
		switch {
		case seen[other.ID] || other.ID == v.ID:
		case seen[v.ID]:
			lineage.Earlier = append(lineage.Earlier, []byte(other.ID))
		default:
			lineage.Later = append(lineage.Later, []byte(other.ID))
		}
		seen[other.ID] = true
	}
	return schema.Wire(s.String()), lineage, nil
}

// Import returns this region's number for another region's schema, which it
// adds if need be, also where clients may not.
//
// The origin has judged the schema against its own history, so only the
// versions that the origin lacks can refuse it. Nothing says whether those are
// older or newer: it gets the latest place among them that the strategy allows.
func (r *Registry) Import(ctx context.Context, t names.Topic, schema Schema, lineage *pb.SchemaLineage, strategy policy.Compatibility) (int64, error) {
	if n := len(lineage.GetEarlier()) + len(lineage.GetLater()); n > MaxVersions {
		return 0, fault.New(fault.TooLarge, "a history of %d schema versions is past the limit of %d", n, MaxVersions)
	}
	p, err := parse(schema)
	if err != nil {
		return 0, err
	}
	return r.add(ctx, t, p, func(h history) (int, error) {
		return placement{r.trial(subjectOf(t), p, strategy), setOf(lineage.GetEarlier()), setOf(lineage.GetLater())}.among(ctx, h.Live)
	})
}

func setOf(ids [][]byte) map[fingerprint]bool {
	set := map[fingerprint]bool{}
	for _, id := range ids {
		set[fingerprint(id)] = true
	}
	return set
}

// placement finds a replicated schema's place in a history.
type placement struct {
	trial
	earlier, later map[fingerprint]bool // at its origin
}

func (p placement) among(ctx context.Context, live []version) (int, error) {
	// It goes before its first successor, and after the predecessors ahead of that.
	last := slices.IndexFunc(live, func(v version) bool { return p.later[v.ID] })
	if last < 0 {
		last = len(live)
	}
	type question struct {
		index   int
		asNewer bool
	}
	answers := map[question]error{}
	fits := func(at int) error {
		for i, v := range slices.Backward(live) {
			if neighbour := i == at-1 || i == at; p.earlier[v.ID] || p.later[v.ID] || !neighbour && !p.transitive {
				continue
			}
			q := question{i, i < at}
			if _, asked := answers[q]; !asked {
				answers[q] = p.against(ctx, v, q.asNewer)
			}
			if answers[q] != nil {
				return answers[q]
			}
		}
		return nil
	}

	for at := last; ; at-- {
		switch err := fits(at); {
		case fault.KindOf(err) != fault.IncompatibleSchema:
			return at, err
		case at == 0 || p.earlier[live[at-1].ID]:
			return 0, fits(last)
		}
	}
}
