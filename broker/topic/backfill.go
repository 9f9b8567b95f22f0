package topic

import (
	"parallax/federation"
	"parallax/internal/wire/pb"
)

// Earlier returns, for the producer of a backfill, the stored marks of its origin's other lanes.
func (p *Producer) Earlier() []*pb.LaneMark { return p.inbound.Earlier() }

// Backfills accounts for the topic's backfills by destination, those just ordered included.
func (t *Topic) Backfills() map[string]federation.BackfillReport {
	t.Reconfigure()
	return t.replication.Backfills()
}
