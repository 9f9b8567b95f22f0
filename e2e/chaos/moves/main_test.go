package moves

import (
	"flag"
	"testing"

	"parallax/e2e/harness"
)

var (
	switchovers = flag.Int("switchovers", 4, "how many switchovers to make")
	layouts     = flag.Bool("layouts", false, "also switch over between three regions, and between production regions")
	timings     = flag.Bool("timings", false, "report timings against their targets")
)

func TestMain(m *testing.M) { harness.Main(m) }
