package main

import (
	"fmt"
	"time"

	"parallax/e2e/harness"
)

const separateName = "separate"

// compareSeparate runs the batched workload on two standalone regions, and on two
// that each have a broker, three bookies and Consul, where every entry is written
// three times and confirmed by two. CPU is that of all those processes. They take
// turns, after one run each to warm up.
func compareSeparate(t harness.T) {
	w := workload{messages: 500_000, batched: true}.sized()
	standalone := newPair(t, w)
	mesh := harness.StartMesh(t, harness.Layout{Brokers: 1, Bookies: 3}, "a", "b")
	a, b := mesh.Clusters[0], mesh.Clusters[1]
	separate := &pair{
		t: t, from: a.Site, to: b.Site, topic: topic, began: time.Now(),
		regions: []*harness.Site{a.Site, b.Site}, usage: func() harness.Usage { return a.Usage().Plus(b.Usage()) },
	}

	type turn struct{ standalone, separate result }
	measure := func() turn {
		return turn{standalone.run(w, (*pair).live), separate.run(w, (*pair).live)}
	}
	measure()
	turns := repeat(measure)

	fmt.Printf("\nSeparate brokers and bookies at 3/3/2, %d batched messages\n", w.messages)
	show := func(name string, of func(turn) result) (cpu float64) {
		cpu = medianOf(turns, func(t turn) float64 { return of(t).cpuPerMessage() })
		rate := medianOf(turns, func(t turn) float64 { return of(t).rate() })
		printFigure(name, "%.1f µs of CPU a message, %.0f messages/s", cpu, rate)
		return cpu
	}
	one := show("standalone", func(t turn) result { return t.standalone })
	many := show("separate", func(t turn) result { return t.separate })
	printTarget("CPU, separate / standalone", "%.2f", many/one, atMost(4))
}
