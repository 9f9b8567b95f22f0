package sync

import (
	"context"

	"parallax/topology"
)

type progress struct{ differed bool }

func (s *Service) serve() {}

func (l *link) exchange(context.Context, effort) error {
	return blocked(Off, "sync is switched off in %s", l.config.Local())
}

// Preview says whether a first exchange with the region at a URL would wait.
func (s *Service) Preview(context.Context, string) (topology.Region, error) {
	return topology.Region{}, blocked(Off, "sync is switched off in %s", s.config.Local())
}
