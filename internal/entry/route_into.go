package entry

// Into returns the entry's lane into a region, or the zero Lane. In the region
// that stores the entry, that is the lane by which it came there. It is the
// origin's own lane exactly if the entry was published or backfilled there.
func (r Route) Into(region string) Lane {
	for lane := range r.Lanes() {
		if string(lane.Destination) == region {
			return lane
		}
	}
	return Lane{}
}

// Rerouted returns a copy of the route whose only lane into a region is the given one.
func (r Route) Rerouted(id LaneID, number uint64, region string) Route {
	_, lanes := r.nameAt(atOriginName)
	dst := append(make([]byte, 0, len(r)+atLaneName+1+len(region)), r[:lanes]...)
	for lane := range r.Lanes() {
		if string(lane.Destination) != region {
			dst = AppendLane(dst, lane.ID, lane.Number, string(lane.Destination))
		}
	}
	return AppendLane(dst, id, number, region)
}
