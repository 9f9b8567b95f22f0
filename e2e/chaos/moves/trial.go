package moves

import (
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/e2e/harness"
)

// Trial is a way to run the scenarios, which are its methods.
type Trial struct {
	Library
	Switchovers int  // how many BackAndForth makes
	Timings     bool // report them against their targets
}

// Library is a stock client library. One in another language stands behind the Go client's interfaces.
type Library struct {
	// Connect returns a client that is closed when t ends.
	Connect func(t harness.T, url string) pulsar.Client
	// Settings are what it needs of the regions.
	Settings harness.Settings
	// Slower multiplies the time between a producer's messages.
	Slower int
	// AckDelay is how long to allow for an ack to arrive, if the library cannot wait for an answer to it.
	AckDelay time.Duration
}

// Go is the stock Go client.
var Go = Library{Connect: harness.NewClient}
