package sync

import "parallax/internal/telemetry"

var (
	sentMetric     = &telemetry.Metric{Name: "parallax_sync_records_sent_total", Help: "Records of the configuration sent to a region."}
	receivedMetric = &telemetry.Metric{Name: "parallax_sync_records_received_total", Help: "Records of the configuration received from a region."}
	failuresMetric = &telemetry.Metric{Name: "parallax_sync_failures_total", Help: "Exchanges of configuration with a region that failed or had to wait."}
)

// Collect adds the Service's metrics.
func (s *Service) Collect(scrape *telemetry.Scrape) {
	for _, l := range s.current() {
		labels := scrape.Labels("remote_cluster", l.region)
		scrape.Counter(sentMetric, labels, float64(l.sent.Load()))
		scrape.Counter(receivedMetric, labels, float64(l.received.Load()))
		scrape.Counter(failuresMetric, labels, float64(l.failures.Load()))
	}
}
