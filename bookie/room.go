package bookie

// Space returns the size of the bookie's file system, and how many more bytes
// it takes before it becomes read-only. Both are 0 if the size is not known.
func (b *Bookie) Space() (room, total int64) {
	s := b.disk.space
	if s.total == unlimited {
		return 0, 0
	}
	return max(s.measured.Load()-max(s.reserve, s.marks.stop), 0), s.total
}

// Room adds up the room that Space gives for each directory.
func (a *Array) Room() (room int64) {
	for _, b := range a.disks {
		r, _ := b.Space()
		room += r
	}
	return room
}
