package node

import (
	"context"
	"net/http"

	"parallax/admin"
	"parallax/federation/control"
)

// federate starts what works with the other regions, once the broker runs, and
// returns the handler of the web port.
func (r *Region) federate(_ context.Context, api admin.Options) http.Handler {
	calls := control.New(control.Options{Region: r.identity, Federation: r.federation})
	r.onStop(func() error { calls.Close(); return nil })

	return calls.Before(admin.NewHandler(api))
}
