package bookie

import (
	"fmt"
	"testing"

	"parallax/internal/cputest"
)

// An operation sends 1 MiB of adds to 64 ledgers on the real disk, and waits.
func BenchmarkAdd(b *testing.B) {
	for _, c := range []struct{ entries, size int }{{1, 1 << 10}, {16, 1 << 10}, {1, 64 << 10}} {
		b.Run(fmt.Sprintf("%dx%dKiB", c.entries, c.size>>10), func(b *testing.B) {
			n := open(b, Options{Dir: b.TempDir(), Region: west})
			a := batch(0, 0, c.entries, c.size)
			answers := make(chan error, 1<<20/(c.entries*c.size))
			done := func(err error) { answers <- err }
			defer cputest.PerGB(b, 1<<20)()
			for b.Loop() {
				for range cap(answers) {
					n.Add(a, done)
					if a.Ledger = (a.Ledger + 1) % 64; a.Ledger == 0 {
						a.First += int64(c.entries)
					}
				}
				for range cap(answers) {
					if err := <-answers; err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	n := open(b, Options{Dir: b.TempDir(), Region: west})
	const entries, perRead = 16 << 10, 1 << 10
	for first := int64(0); first < entries; first += 256 {
		n.mustAdd(batch(1, first, 256, 1<<10))
	}
	defer cputest.PerGB(b, 1<<20)()
	for first := int64(0); b.Loop(); first = (first + perRead) % entries {
		if got, err := n.read(Read{Ledger: 1, First: first, Last: entries, MaxBytes: 1 << 20}); len(got) != perRead {
			b.Fatal(len(got), err)
		}
	}
}

func BenchmarkReopen(b *testing.B) {
	o := Options{Dir: b.TempDir(), Region: west}
	n := open(b, o)
	n.mustAdd(batch(1, 0, 1000, 1<<10))
	for b.Loop() {
		n.close()
		n = open(b, o)
	}
}
