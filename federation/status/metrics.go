package status

import (
	"context"

	"parallax/federation/sync"
	"parallax/internal/telemetry"
)

var (
	syncState     = telemetry.Metric{Name: "parallax_sync_peer_state", Help: "1 for the state that the exchange of configuration with the region is in, and 0 for the others."}
	syncConflicts = telemetry.Metric{Name: "parallax_sync_conflicts", Help: "Edits of the configuration that lost to another region's, and have not been cleared."}
)

// Collect implements telemetry.Source. It asks no other region.
func (s *Service) Collect(scrape *telemetry.Scrape) {
	scrape.Gauge(&syncConflicts, scrape.Labels(), float64(s.conflicts()))
	for _, peer := range s.opts.Sync(context.Background()) {
		for _, state := range sync.States {
			var is float64
			if state == peer.State {
				is = 1
			}
			scrape.Gauge(&syncState, scrape.Labels("remote_cluster", peer.Region, "state", string(state)), is)
		}
	}
}
