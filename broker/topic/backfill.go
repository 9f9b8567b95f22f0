package topic

import "parallax/internal/wire/pb"

// Earlier returns, for the producer of a backfill, the stored marks of its origin's other lanes.
func (p *Producer) Earlier() []*pb.LaneMark { return p.inbound.Earlier() }
