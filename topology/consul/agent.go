package consul

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"parallax/internal/fault"
	"parallax/topology"
)

// Connections by purpose. Consul allows 200 from one address.
const (
	sessionConnections = 2 // a heartbeat never waits for a renewal, which needs a quorum
	writeConnections   = 1
	readConnections    = 4
	idleWatches        = 16 // each watch holds a connection of its own
)

// agent is the connections to one Consul agent. Each kind of traffic has its
// own, so that no load can starve the heartbeats.
type agent struct {
	address                          string
	secure                           bool // it is reached over TLS
	sessions, writes, reads, watches *api.Client
	transports                       []*http.Transport
	silent                           error // the answer of a call that Consul left unanswered
	log                              *slog.Logger
	vitals                           topology.Vitals

	mu        sync.Mutex
	awaySince time.Time       // zero while Consul answers
	spell     context.Context // ends when Consul comes back from an absence
	endSpell  context.CancelFunc
}

func newAgent(address string, log *slog.Logger) (*agent, error) {
	address, err := parseAddress(cmp.Or(address, api.DefaultConfig().Address))
	if err != nil {
		return nil, err
	}
	a := &agent{address: address, log: log}
	a.silent = fault.New(fault.Unavailable, "Consul at %s did not answer in %v", address, callTimeout)
	a.spell, a.endSpell = context.WithCancel(context.Background())
	for client, connections := range map[**api.Client]int{
		&a.sessions: sessionConnections, &a.writes: writeConnections, &a.reads: readConnections, &a.watches: 0,
	} {
		if *client, err = a.newClient(connections); err != nil {
			return nil, fault.New(fault.BadRequest, "check the CONSUL_* variables: %w", err)
		}
	}
	return a, nil
}

// newClient returns a client with at most that many connections; 0 is no limit.
func (a *agent) newClient(connections int) (*api.Client, error) {
	config := api.DefaultConfig()
	config.Address = a.address
	t := config.Transport
	t.MaxConnsPerHost, t.MaxIdleConnsPerHost = connections, cmp.Or(connections, idleWatches)
	t.DisableCompression = true // the agent is near, so gzip would only cost both sides CPU
	// A timeout closes an HTTP/1 connection, but leaves a dead HTTP/2 one in use.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second}
	dialer := net.Dialer{Timeout: requestTimeout}
	t.DialContext = dialer.DialContext
	if path, ok := strings.CutPrefix(a.address, "unix://"); ok {
		// Given the path, Consul's client would replace the transport.
		config.Address = "localhost"
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialContext(ctx, "unix", path) }
	}
	var err error
	if t.TLSClientConfig, err = api.SetupTLSConfig(&config.TLSConfig); err != nil {
		return nil, err
	}
	config.HttpClient = &http.Client{Transport: statusErrors{t}}
	a.transports = append(a.transports, t)
	a.secure = config.Scheme == "https" || strings.HasPrefix(a.address, "https://")
	return api.NewClient(config)
}

func (a *agent) closeIdleConnections() {
	for _, t := range a.transports {
		t.CloseIdleConnections()
	}
}

// report takes the outcome of a call that needs a quorum, and logs when it changes.
func (a *agent) report(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vitals.SetDown(err)
	switch away := !a.awaySince.IsZero(); {
	case err != nil && !away:
		a.awaySince = time.Now()
		a.log.Warn("Consul is away; only what needs metadata waits for it", "address", a.address, "error", err)
	case err == nil && away:
		a.log.Info("Consul is back", "address", a.address, "after", time.Since(a.awaySince).Round(time.Millisecond))
		a.awaySince = time.Time{}
		a.endSpell()
		a.spell, a.endSpell = context.WithCancel(context.Background())
	}
}

// untilReturn returns a context that also ends when Consul next comes back. A
// blocking query from before then may be waiting on a connection that is dead.
func (a *agent) untilReturn(ctx context.Context) (context.Context, context.CancelFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return endingWith(ctx, a.spell, context.Canceled)
}

// failure gives the error of a request its kind, and takes the URL out of it.
func (a *agent) failure(err error) error {
	if err == nil {
		return nil
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	kind := fault.Unavailable
	switch statusOf(err) {
	case http.StatusForbidden, http.StatusUnauthorized:
		kind = fault.Forbidden
	case http.StatusRequestEntityTooLarge:
		kind = fault.TooLarge
	case http.StatusBadRequest:
		kind = fault.Internal
	}
	return fault.New(kind, "Consul at %s: %w", a.address, err)
}

// statusOf returns the HTTP status that err stands for, or 0.
func statusOf(err error) int {
	status, _ := errors.AsType[api.StatusError](err)
	return status.Code
}

// statusErrors turns a failing status into an api.StatusError, because several
// of the client's methods keep only the text.
type statusErrors struct{ http.RoundTripper }

func (t statusErrors) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	switch resp.StatusCode {
	case http.StatusOK, http.StatusNotFound, http.StatusConflict: // answers, which the client reads
		return resp, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
	return nil, api.StatusError{Code: resp.StatusCode, Body: strings.TrimSpace(string(text))}
}

func query(ctx context.Context) *api.QueryOptions { return new(api.QueryOptions).WithContext(ctx) }

func consistentQuery(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{RequireConsistent: true}).WithContext(ctx)
}

func write(ctx context.Context) *api.WriteOptions { return new(api.WriteOptions).WithContext(ctx) }
