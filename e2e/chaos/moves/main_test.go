package moves

import (
	"flag"
	"testing"

	"parallax/e2e/harness"
)

var (
	switchovers = flag.Int("switchovers", 4, "how many switchovers to make")
	timings     = flag.Bool("timings", false, "report timings against their targets")
)

func TestMain(m *testing.M) { harness.Main(m) }
