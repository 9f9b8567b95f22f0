// Package controltest joins regions in memory, for tests of the services that
// call each other through package control. Everything here is for use inside a
// synctest bubble. A Network's methods are safe for concurrent use.
package controltest

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"
)

// Way selects connections by the host that opens them, and by the host and the
// port that they go to. An empty field stands for any.
type Way struct{ From, To, Port string }

func (w Way) covers(one Way) bool {
	return one == Way{cmp.Or(w.From, one.From), cmp.Or(w.To, one.To), cmp.Or(w.Port, one.Port)}
}

// Network connects hosts that are named after their regions. The zero value has no hosts and no faults.
type Network struct {
	// Bytes counts what has crossed, in either direction.
	Bytes atomic.Int64

	mu        sync.Mutex
	listeners map[string]*bufconn.Listener // by address
	cut       []Way
	muted     []Way
	conns     []*conn
}

// Listen takes the connections to HOST:PORT, or to every port of a HOST, from whoever had them.
func (n *Network) Listen(address string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]*bufconn.Listener{}
	}
	n.listeners[address] = bufconn.Listen(1 << 16)
	return listener{n.listeners[address], address}
}

// Serve runs a server at an address, over TLS if it has a TLSConfig.
func (n *Network) Serve(t *testing.T, address string, server *http.Server) (stop func()) {
	l, secure := n.Listen(address), server.TLSConfig != nil
	var serving sync.WaitGroup
	serving.Go(func() {
		if secure {
			_ = server.ServeTLS(l, "", "")
		} else {
			_ = server.Serve(l)
		}
	})
	return func() {
		require.NoError(t, server.Close())
		serving.Wait()
		synctest.Wait()
	}
}

// Dialer returns how a host opens connections.
func (n *Network) Dialer(from string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, _ := strings.Cut(address, ":")
		way := Way{from, host, port}
		applies := func(w Way) bool { return w.covers(way) }
		n.mu.Lock()
		l := cmp.Or(n.listeners[address], n.listeners[host])
		cut, muted := slices.ContainsFunc(n.cut, applies), slices.ContainsFunc(n.muted, applies)
		n.mu.Unlock()
		switch {
		case l == nil || cut:
			return nil, errors.New("connection refused")
		case muted:
			<-ctx.Done()
			return nil, ctx.Err()
		}
		dialed, err := l.DialContext(ctx)
		if err != nil {
			return nil, err
		}
		c := &conn{dialed, way, &n.Bytes}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.conns = append(n.conns, c)
		return c, nil
	}
}

// Cut closes the connections on these ways, and refuses new ones.
func (n *Network) Cut(ways ...Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = append(n.cut, ways...)
	n.hangUp(ways...)
}

// Mend undoes a Cut of the same ways.
func (n *Network) Mend(ways ...Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = slices.DeleteFunc(n.cut, func(w Way) bool { return slices.Contains(ways, w) })
}

// Mute closes the connections on these ways. New ones get no answer, unless they are cut.
func (n *Network) Mute(ways ...Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.muted = append(n.muted, ways...)
	n.hangUp(ways...)
}

// Isolate cuts these hosts off from all others, in place of every earlier cut.
// It closes all connections, also between the rest.
func (n *Network) Isolate(hosts ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = nil
	for _, host := range hosts {
		n.cut = append(n.cut, Way{From: host}, Way{To: host})
	}
	n.hangUp(Way{})
}

// HangUp closes the connections on these ways, which may be opened again.
func (n *Network) HangUp(ways ...Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hangUp(ways...)
}

// hangUp needs mu held.
func (n *Network) hangUp(ways ...Way) {
	n.conns = slices.DeleteFunc(n.conns, func(c *conn) bool {
		on := slices.ContainsFunc(ways, func(w Way) bool { return w.covers(c.way) })
		if on {
			_ = c.Close()
		}
		return on
	})
}

// listener has the address that it was given, which a broker advertises.
type listener struct {
	net.Listener
	address string
}

func (l listener) Addr() net.Addr { return l }
func (listener) Network() string  { return "tcp" }
func (l listener) String() string { return l.address }

// conn is the dialling end of a connection.
type conn struct {
	net.Conn
	way   Way
	bytes *atomic.Int64
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}
