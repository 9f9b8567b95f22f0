package policy_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"parallax/federation/policy"
)

// diverged returns every state that three regions' copies of one record went
// through, as they edited it and merged old and new states of each other.
func diverged(t *rapid.T) []policy.Record {
	names := []string{"cent", "east", "west"}
	var copies [3]policy.Record
	var clocks [3]policy.Stamp
	states := []policy.Record{policy.Record{}.Create(policy.Stamp{Micros: 1, Region: "west"})}
	for range rapid.IntRange(5, 40).Draw(t, "steps") {
		i := rapid.IntRange(0, 2).Draw(t, "region")
		r := copies[i]
		switch op := rapid.IntRange(0, 6).Draw(t, "what"); {
		case op < 2:
			r = policy.Merge(r, states[len(states)-1-rapid.IntRange(0, len(states)-1).Draw(t, "age")])
		case op == 2 && len(r.Losses()) > 0:
			r = r.Dismiss(r.Losses()[0].Lost)
		default:
			now := time.UnixMicro(rapid.Int64Range(2, 50).Draw(t, "now"))
			clocks[i] = clocks[i].Later(r.Latest()).Next(now, names[i])
			p := newPlain(r.Live())
			r = step(t, r, &p, clocks[i])
		}
		if copies[i] = r; r.Exists.Stamp != (policy.Stamp{}) {
			states = append(states, r)
		}
	}
	return states
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := diverged(t)
		pick := func() policy.Record { return states[len(states)-1-rapid.IntRange(0, len(states)-1).Draw(t, "age")] }
		for range 5 {
			a, b, c := pick(), pick(), pick()
			frozen := encode(t, a)
			ab := policy.Merge(a, b)
			require.Equal(t, frozen, encode(t, a), "the merge changed its argument")
			require.Equal(t, a, policy.Merge(a, a))
			require.Equal(t, a, policy.Merge(policy.Record{}, a))
			require.Equal(t, ab, policy.Merge(b, a))
			require.Equal(t, ab, policy.Merge(ab, a))
			require.Equal(t, policy.Merge(ab, c), policy.Merge(a, policy.Merge(b, c)))

			require.NoError(t, ab.Check())
			var back policy.Record
			require.NoError(t, json.Unmarshal([]byte(encode(t, ab)), &back))
			require.Equal(t, ab, back)
		}
	})
}

func TestAnEditBeatsAllThatItsWriterKnew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all policy.Record
		states := diverged(t)
		for _, r := range states {
			all = policy.Merge(all, r)
		}
		p := newPlain(all.Live())
		edited := step(t, all, &p, all.Latest().Next(time.UnixMicro(100), regions.Draw(t, "region")))
		for _, r := range states {
			require.Equal(t, edited, policy.Merge(edited, r))
		}
	})
}

func TestEditsMadeInTurnLoseNothing(t *testing.T) {
	histories(t, func(t *rapid.T, before, after policy.Record, _ plain, _ policy.Stamp) {
		require.Empty(t, policy.Merge(before, after).Losses())
	})
}
