package moves

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation"
)

// Targets, which are reported against and never asserted.
const (
	pauseTarget    = 2 * time.Second
	recoveryTarget = 10 * time.Second
	ackTarget      = 200 * time.Millisecond // plus a round trip
)

// oneWay is the delay between any two regions.
const oneWay = 10 * time.Millisecond

func (tr Trial) start(t *testing.T, names ...string) *harness.Failover {
	t.Helper()
	f := harness.StartFailover(t, tr.Settings, harness.Manual, names...)
	for _, r := range f.Regions {
		for _, peer := range f.Peers(r) {
			f.Relay(r, peer).Delay(oneWay)
		}
	}
	return f
}

// everywhere is the side whose URL lists all gateways.
func everywhere(f *harness.Failover) *Side {
	return &Side{Name: "all", URL: f.Front.BrokerURL(), Near: f.Regions[len(f.Regions)-1]}
}

func requireKept(t *testing.T, record Record, promise Promise) {
	t.Helper()
	t.Log(record)
	for _, v := range Check(record, promise) {
		t.Error(v)
	}
}

func report(t *testing.T, what string, got, target time.Duration) {
	t.Helper()
	verdict := "met"
	if got >= target {
		verdict = "MISSED"
	}
	t.Logf("%s: %v; the target of %v is %s", what, got.Round(time.Millisecond), target, verdict)
}

// BackAndForth makes switchovers under load, which lose, repeat and reorder nothing.
func (tr Trial) BackAndForth(t *testing.T) {
	f := tr.start(t, "west", "east")
	tr.goRound(t, f.Governed, everywhere(f), Promise{Planned: true})
}

// ThreeRegions goes round three, of which the first and the last are far apart.
func (tr Trial) ThreeRegions(t *testing.T) {
	f := tr.start(t, "west", "east", "cent")
	f.Relay(f.Regions[0], f.Regions[2]).Delay(15 * oneWay)
	tr.goRound(t, f.Governed, everywhere(f), Promise{Planned: true, Bystander: true})
}

// Production is BackAndForth between regions that each have a Consul, two brokers and three bookies.
func (tr Trial) Production(t *testing.T) {
	m := harness.StartMesh(t, harness.Layout{Brokers: 2, Bookies: 3, Settings: tr.Settings}, "west", "east")
	g := harness.Govern(harness.Manual, m.Clusters...)
	tr.goRound(t, g, &Side{Name: "all", URL: g.Front.BrokerURL(), Near: m.Clusters[1]}, Promise{Planned: true})
}

// goRound switches over to each region in turn.
func (tr Trial) goRound(t *testing.T, f *harness.Governed, side *Side, promise Promise) {
	load := Start(t, f, tr.Library, []Topic{Plain, Parts, Chunks}, side)
	load.Flow()
	load.Progress()

	var times []time.Time
	for i := range tr.Switchovers {
		to := f.Sites[(i+1)%len(f.Sites)]
		times = append(times, time.Now())
		f.Switchover(to, "--ack-wait", "12s") // the most, so that no ack misses it on a busy machine
		for _, r := range f.Sites {
			r.WaitActive(to)
		}
		load.Progress()
	}
	times = append(times, time.Now())
	pauses := load.Record().Pauses(times...)

	load.Rest()
	load.WaitSettled(Plain, Parts, Chunks)
	for i, r := range f.Sites {
		link := r.Stats(harness.Topic(Plain.Name)).Replication[f.Sites[(i+1)%len(f.Sites)].Name]
		require.Positive(t, link.MsgOutCount, "the clients never published in %s", r.Name)
	}
	load.Flow()
	requireKept(t, load.Finish(), promise)

	if tr.Timings {
		slices.SortFunc(pauses, func(a, b Pause) int { return int(a.Length - b.Length) })
		longest := pauses[len(pauses)-1]
		t.Logf("the longest pause in each of %d switchovers: least %v, median %v, most %v", len(pauses), pauses[0], pauses[len(pauses)/2], longest)
		report(t, "longest pause", longest.Length, pauseTarget)
	}
}

// Kill kills the active region and brings it back. Clients outlive it, and its stranded messages arrive once.
func (tr Trial) Kill(t *testing.T) {
	f := tr.start(t, "west", "east", "cent")
	west, survivors := f.Regions[0], f.Regions[1:]
	// A pause of their replication makes sure that these topics have stranded messages, and stranded chunks.
	behind := Topic{Name: "behind", Styles: []Style{Single, Trickle}}
	late := Topic{Name: "late", Styles: []Style{Single}}
	replication := func(verb string) {
		for _, r := range survivors {
			west.Operate("admin", "replication", verb, "--to", r.Name, harness.Topic(behind.Name))
			west.Operate("admin", "replication", verb, "--to", r.Name, harness.Topic(late.Name))
		}
	}
	load := Start(t, f.Governed, tr.Library, []Topic{Plain, Parts, Chunks, behind, late}, everywhere(f))
	load.Flow()
	load.Progress()
	load.Rest()
	load.WaitSettled(Plain, Parts, Chunks, behind, late)
	settled := time.Now()

	replication("pause")
	load.Flow()
	load.Progress()
	west.Operate("admin", "namespaces", "set-failover", harness.Namespace, "--regions", "west,east,cent", "--automatic")
	west.WaitApplied(survivors[0], survivors[1])
	if tr.Timings {
		time.Sleep(2 * time.Second) // so that there are acks of every age
	}
	killed := time.Now()
	f.Lose(west)
	load.Progress()
	pause := load.Record().Pauses(killed, time.Now())[0]

	f.Return(west)
	harness.WaitFor(t, "west to learn that it is not active", func() bool { return west.Active() != west.Name })
	load.Progress()
	listed := listedAsStranded(t, f, "all-late-single", west.Name)
	require.NotEmpty(t, listed)
	replication("resume")
	record := load.Finish()
	requireKept(t, record, Promise{Settled: settled})
	require.Equal(t, harness.Runs(arrivedLate(record, "all-late-single", west.Name, settled)), harness.Runs(listed))
	for _, r := range f.Regions {
		require.NotEqual(t, west.Name, r.Active(), "%s has moved back", r.Name)
	}

	if tr.Timings {
		report(t, "time until every client works again, "+pause.Client+" last", pause.Length, recoveryTarget)
		report(t, "age at the kill of the oldest ack that was repeated", record.OldestRepeat(killed, Plain.Name, Parts.Name, Chunks.Name), ackTarget+2*oneWay)
	}
}

// listedAsStranded returns the numbers of an unbatched producer's messages that `parallax stranded` lists in a region.
func listedAsStranded(t *testing.T, f *harness.Failover, producer, region string) (numbers []int) {
	t.Helper()
	var result harness.Result
	harness.Eventually(t, func() error {
		if result = f.Front.TryOperate("stranded", harness.Namespace, "--messages", "--json"); result.Code != 0 {
			return fmt.Errorf("the list is not exact: %s", result.Stderr)
		}
		return nil
	})
	for line := range strings.Lines(result.Stdout) {
		var entry struct {
			Region string `json:"region"`
			federation.StrandedEntry
		}
		require.NoError(t, json.Unmarshal([]byte(line), &entry))
		if entry.Producer == producer && entry.Region == region {
			numbers = append(numbers, int(*entry.SequenceID))
		}
	}
	return numbers
}

// arrivedLate returns the numbers of a producer's messages, sent since a time, that the active region has from another.
func arrivedLate(record Record, producer, from string, since time.Time) (numbers []int) {
	p := record.Producers[slices.IndexFunc(record.Producers, func(p *Producer) bool { return p.Name == producer })]
	for _, r := range record.Receivers {
		for _, d := range r.Deliveries {
			if r.Role == Parked && d.Producer == producer && d.From == from && p.Sends[d.Number].Sent.After(since) {
				numbers = append(numbers, d.Number)
			}
		}
	}
	return numbers
}

// Disagree has two regions both active during a partition, which loses nothing.
func (tr Trial) Disagree(t *testing.T) {
	f := tr.start(t, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	var sides []*Side
	for _, r := range f.Regions {
		sides = append(sides, &Side{Name: r.Name, URL: f.Gateway(r).BrokerURL(), Near: r})
	}
	load := Start(t, f.Governed, tr.Library, []Topic{Plain, Chunks}, sides...)
	load.Flow()
	load.Progress()
	load.Rest()
	load.WaitSettled(Plain, Chunks)
	settled := time.Now()
	load.Flow()
	load.Progress()

	f.Cut(west, east)
	f.Gateway(east).Operate("failover", harness.Namespace, "--to", east.Name)
	load.Progress()
	for _, r := range f.Regions {
		require.Equal(t, r.Name, r.Active())
		stats := r.Stats(harness.Topic(Plain.Name))
		require.Positive(t, stats.Replication[f.Peers(r)[0].Name].ReplicationBacklog, "%s took no messages of its own", r.Name)
	}

	f.Heal(west, east)
	f.WaitActive(east, west, east)
	harness.Eventually(t, func() error {
		for _, topic := range west.Topics(harness.Namespace) {
			for _, p := range west.Stats(topic).Publishers {
				if !strings.HasPrefix(p.ProducerName, "pulsar.repl.") {
					return fmt.Errorf("producer %s is still in west", p.ProducerName)
				}
			}
		}
		return nil
	})
	load.Progress()
	requireKept(t, load.Finish(), Promise{Settled: settled})
}
