package membership

import (
	"context"
	"time"

	"parallax/federation"
	"parallax/topology"
)

const (
	retryPause    = time.Second
	orderPatience = 2 * time.Minute // for one attempt; the next goes on from there
)

// obey carries out this region's orders. Every broker does, so that it needs no
// leader: they take turns at each topic's owner, and the later ones find it gone.
func (s *Service) obey(ctx context.Context) {
	changed, stop := s.changes()
	defer stop()
	var complaint string
	for {
		var retry <-chan time.Time
		view := s.config.View()
		for _, o := range view.OrdersDue() {
			done, err := s.carryOut(ctx, o)
			if !done {
				retry = time.After(retryPause)
			}
			if err != nil && ctx.Err() == nil && err.Error() != complaint {
				complaint = err.Error()
				s.log.Warn("a deletion is not finished; trying again", "namespace", o.Namespace, "topic", o.Topic.Local, "error", err)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) carryOut(ctx context.Context, o federation.Order) (done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, orderPatience)
	defer cancel()
	if o.IsPurge() && !o.Force {
		if here, err := s.surveyHere(ctx, topology.Region{}, subject{Namespace: o.Namespace, Dropped: true}); err != nil || here.Stored.Owed > 0 {
			return false, err
		}
	}
	if err := s.broker.Erase(ctx, o); err != nil {
		return false, err
	}
	if err := s.config.FinishOrder(ctx, o); err != nil {
		return false, err
	}
	s.broker.Spread(ctx)
	return true, nil
}
