package node

import (
	"parallax/bookie"
	"parallax/federation/status"
)

// bookieStatus describes the bookies that the region counts on.
func (r *Region) bookieStatus() (all []status.Bookie) {
	for _, m := range r.bookies.Members() {
		if m.Standing == bookie.Lost {
			continue
		}
		b := status.Bookie{Name: m.Name, Live: m.Live, ReadOnly: m.ReadOnly, FreeBytes: m.RoomBytes, TotalBytes: m.TotalBytes}
		// One in this process announces nothing.
		client, _ := r.bookies.Client(m.ID)
		if own, ok := client.(*bookie.Bookie); ok {
			b.FreeBytes, b.TotalBytes = own.Space()
			if err := own.Writable(); err != nil {
				b.ReadOnly = err.Error()
			}
		}
		all = append(all, b)
	}
	return all
}

func (r *Region) bookiesInService() (n int) {
	for _, m := range r.bookies.Members() {
		if m.Standing == bookie.Active {
			n++
		}
	}
	return n
}
