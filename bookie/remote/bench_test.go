package remote

import (
	"errors"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/bookie"
	"parallax/internal/cputest"
)

func onRealDisk(b *testing.B) (*host, user) {
	r := newRegion(b)
	h := r.host("one", vfs.Default, b.TempDir()).start()
	return h, r.user(h)
}

// An operation sends 4 MiB of adds to 64 ledgers, and waits. "network" sends them
// to fenced ledgers, so that the bookie takes them in and writes nothing; "disk"
// skips the network.
func BenchmarkAdd(b *testing.B) {
	const round, ledgers = 4 << 20, 64
	for _, c := range []struct{ entries, size int }{{1, 1 << 10}, {16, 1 << 10}, {1, 64 << 10}} {
		for _, path := range []string{"network", "disk", "both"} {
			b.Run(fmt.Sprintf("%dx%dKiB/%s", c.entries, c.size>>10, path), func(b *testing.B) {
				h, u := onRealDisk(b)
				var want error
				switch path {
				case "network":
					recoverAll(u, 0, ledgers)
					want = bookie.ErrFenced
				case "disk":
					u.Client = h.service.disks
				}
				a := batch(0, 0, c.entries, c.size)
				answers := make(chan error, round/(c.entries*c.size))
				done := func(err error) { answers <- err }
				defer cputest.PerGB(b, round)()
				for b.Loop() {
					for range cap(answers) {
						u.Add(a, done)
						if a.Ledger = (a.Ledger + 1) % ledgers; a.Ledger == 0 {
							a.First += int64(c.entries)
						}
					}
					for range cap(answers) {
						if err := <-answers; !errors.Is(err, want) {
							b.Fatal(err)
						}
					}
				}
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	_, u := onRealDisk(b)
	u.mustAdd(batch(1, 0, 1<<10, 1<<10))
	defer cputest.PerGB(b, 1<<20)()
	for b.Loop() {
		if got, err := u.read(from(1, 0)); len(got) != 1<<10 {
			b.Fatal(len(got), err)
		}
	}
}

// An operation fences 1,000 ledgers at once, and writes to and reads each.
func BenchmarkTakeover(b *testing.B) {
	_, u := onRealDisk(b)
	for first := int64(0); b.Loop(); first += 1000 {
		recoverAll(u, first, 1000)
	}
}

// An operation stops a bookie, starts it, and waits until a broker can use it.
func BenchmarkRestart(b *testing.B) {
	h, u := onRealDisk(b)
	for b.Loop() {
		h.stop()
		u.awaitWritable(false)
		h.start()
		u.awaitWritable(true)
	}
}
