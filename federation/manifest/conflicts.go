package manifest

import (
	"context"
	"errors"
	"maps"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
)

// Respell gives conflicts the file's keys and values, where it has any, in
// place of the stored ones, whose times are nanoseconds.
func Respell(conflicts []federation.Conflict) []federation.Conflict {
	for i := range conflicts {
		c := &conflicts[i]
		if c.Edit.Kind != policy.AField {
			continue
		}
		for _, side := range []*federation.Side{&c.Won, &c.Lost} {
			if key, value := spellField(c.Edit.Name, side.Value); key != "" {
				c.Field, side.Value = key, value
			}
		}
	}
	return conflicts
}

// spellField gives "" for all but the value of a rule or a link's control.
func spellField(name, stored string) (key, value string) {
	r := policy.Record{Fields: map[string]policy.Cell[string]{name: {Value: stored}}}
	if overrides, err := r.Overrides(); err == nil && overrides != (policy.Overrides{}) {
		return firstSet(customFields(onTenant|usual), &federation.Custom{Overrides: overrides})
	}
	if controls, err := r.LinkControls(); err == nil {
		return firstSet(links.fields, &controls)
	}
	return "", ""
}

func firstSet[S any](fields []field[S], s *S) (key, value string) {
	for _, f := range fields {
		if n := f.write(s); n != nil {
			return f.key, inline(n)
		}
	}
	return "", ""
}

// Restore makes an overruled edit again, which ends its conflict. It applies a
// file of the one entry that would differ, so the edit passes every check that
// it would if somebody made it now.
func (r Region) Restore(ctx context.Context, conflict string, dryRun bool) (Report, error) {
	now, then, err := r.Config.IfRestored(ctx, conflict)
	if err != nil {
		return Report{}, err
	}
	live, wanted := Export(now, r.Config.Local()), Export(then, r.Config.Local())
	for _, s := range sections {
		s.keepChanged(&wanted, &live)
	}
	text, err := wanted.Marshal()
	if err != nil {
		return Report{}, err
	}
	var report Report
	f, err := Parse(text)
	if err == nil {
		report, err = r.Apply(ctx, f, Options{DryRun: dryRun, Prune: true})
	}
	switch mistakes, refused := errors.AsType[Mistakes](err); {
	case refused: // its line is of a file that the caller has not seen
		return Report{}, fault.New(fault.Precondition, "the edit cannot be restored: %s", mistakes[0].Message)
	case err != nil:
		return Report{}, err
	case len(report.Changes) == 0:
		return Report{}, fault.New(fault.Precondition, "restoring conflict %s would change no setting: give the command again that made the edit, or clear the conflict", conflict)
	}
	report.Unlisted = []Unlisted{}
	return report, nil
}

// keepChanged leaves the entries that differ from the live ones. One that has lost its last setting stays, empty.
func (s section[K, S]) keepChanged(wanted, live *Document) {
	entries := s.entries(wanted)
	for k := range s.entries(live) {
		if _, has := entries[k]; !has {
			entries[k] = *new(S)
		}
	}
	maps.DeleteFunc(entries, func(k K, entry S) bool {
		old, exists := s.entries(live)[k]
		return exists && inline(writeFields(s.fields, &old)) == inline(writeFields(s.fields, &entry))
	})
}
