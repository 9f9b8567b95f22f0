package history

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// afterWipe has north lose the first two entries that it had, both counted.
func afterWipe() History {
	h := sound()
	for _, m := range []Message{p(0), q(0), p(1)} {
		h.send(m).MayLack = []string{"north"}
	}
	h.Wiped, h.Logs[north] = "north", h.Logs[north][2:]
	h.Counts = map[Lane]Count{{"west", north}: {2, 2}}
	return h
}

// afterOriginsWipe has west lose its log, with an end that north never got.
func afterOriginsWipe() History {
	h := sound()
	h.Wiped, h.Producers[0].Wiped, h.Producers[1].Wiped = "west", true, true
	h.Logs[west], h.Logs[north] = nil, h.Logs[north][:3]
	return h
}

func afterEdits() History {
	h := sound()
	h.Edits, h.Properties = map[string][]string{"both": {"west", "east"}, "one": {"west"}}, map[string]map[string]string{}
	for _, region := range h.Regions {
		h.Properties[region] = map[string]string{"both": "east", "one": "west"}
	}
	return h
}

func TestOnlyWhatWasDestroyedMayBeMissingAndItIsCounted(t *testing.T) {
	lane := Lane{"west", north}
	cases := []struct {
		name  string
		start func() History
		spoil func(*History)
		want  Kind
	}{
		{"a loss is not counted", afterWipe, func(h *History) { h.Counts = nil }, Miscounted},
		{"the origin counts too many", afterWipe, func(h *History) { h.Counts[lane] = Count{3, 2} }, Miscounted},
		{"the receiver counts too few", afterWipe, func(h *History) { h.Counts[lane] = Count{2, 1} }, Miscounted},
		{"one of two copies goes uncounted", afterWipe, func(h *History) { h.Logs[north] = h.Logs[north][1:] }, Miscounted},
		{"a link gives up entries with no wipe", afterWipe, func(h *History) { h.Wiped = "" }, Miscounted},
		{"a later message is missing", afterWipe, func(h *History) { h.Logs[north] = h.Logs[north][:2] }, Lost},
		{"another region lacks an early one", afterWipe, func(h *History) { h.Consumers, h.Logs[east] = nil, h.Logs[east][1:] }, Lost},
		{"an early message comes once more", afterWipe, func(h *History) { h.Logs[north] = logOf("west", p(1), p(1), p(1), p(3)) }, Repeated},

		{"a survivor has a hole", afterOriginsWipe, func(h *History) { h.Logs[north] = h.Logs[north][1:] }, Lost},
		{"a survivor has a repeat", afterOriginsWipe, func(h *History) { h.Logs[north] = logOf("west", q(0), q(0)) }, Repeated},
		{"a message returns to its wiped origin", afterOriginsWipe, func(h *History) { h.Logs[west] = logOf("", p(0)) }, Invented},

		{"regions choose different winners", afterEdits, func(h *History) { h.Properties["north"]["both"] = "west" }, Diverged},
		{"an edit is lost everywhere", afterEdits, func(h *History) { h.Edits["other"] = []string{"east"} }, Diverged},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			h := c.start()
			require.Empty(t, Check(h))
			c.spoil(&h)
			found := Check(h)
			require.True(t, slices.ContainsFunc(found, func(v Violation) bool { return v.Kind == c.want }), found)
		})
	}
}

func TestHalfABatchIsNeverExcused(t *testing.T) {
	h := afterWipe()
	h.Logs[west][2].Position, h.Logs[west][2].Index = h.Logs[west][1].Position, 1 // p(1) joins q(0)
	require.True(t, slices.ContainsFunc(Check(h), func(v Violation) bool { return v.Kind == Lost }))
}
