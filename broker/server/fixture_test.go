package server_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/server"
	"parallax/broker/topic"
	"parallax/internal/crashfs"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// maxMessage is the MaxMessageSize of every fixture.
const maxMessage = 256 << 10

// fixture is a Server in front of a real region, parts of which a test can hold up.
type fixture struct {
	*brokertest.Region
	t      *testing.T
	server *server.Server
	disk   *crashfs.FS
	log    lockedBuffer
	dial   func() (net.Conn, error)
	url    string

	loading gate // Broker.Topic, for the topic named "slow"
	room    gate // Broker.WaitRoom
	syncs   gate // the disk
	// loaded, if set, is called just before Broker.Topic or Broker.Replicate returns.
	loaded func(names.Topic)
}

// overTCP starts a fixture on loopback, in real time.
func overTCP(t *testing.T) *fixture {
	t.Parallel()
	f := newFixture(t, net.Listen)
	f.serveTCP()
	return f
}

// inBubble runs a test in virtual time. Connections have no buffers, so a write
// returns only once the other end has read it.
func inBubble(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(string, string) (net.Listener, error) { return newPipes(), nil })
		l := newPipes()
		f.dial = l.dial
		f.serve(l)
		test(t, f)
	})
}

func newFixture(t *testing.T, listen func(network, address string) (net.Listener, error)) *fixture {
	f := &fixture{t: t, disk: crashfs.New()}
	f.disk.Intercept(func(op errorfs.Op) error {
		if crashfs.IsSync(op) {
			return f.syncs.pass(context.Background())
		}
		return nil
	})
	f.Region = brokertest.Start(t, brokertest.Options{FS: f.disk, Listen: listen})
	return f
}

func (f *fixture) serveTCP() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	f.url = "pulsar://" + l.Addr().String()
	f.dial = func() (net.Conn, error) { return net.Dial("tcp", l.Addr().String()) }
	f.serve(l)
}

func (f *fixture) serve(l net.Listener) {
	s := server.New(gatedBroker{f.Broker, f}, server.Options{
		MaxMessageSize: maxMessage, Version: "Parallax test", Log: slog.New(slog.NewTextHandler(&f.log, nil)),
	})
	f.server = s
	served := make(chan error, 1)
	go func() { served <- s.Serve(l) }()
	f.t.Cleanup(func() {
		f.syncs.open()
		s.Close()
		require.NoError(f.t, <-served)
	})
}

func topicNamed(local string) names.Topic {
	return names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: local}
}

func (f *fixture) stats(local string) topic.Stats {
	stats, err := f.Broker.Stats(f.t.Context(), topicNamed(local))
	require.NoError(f.t, err)
	return stats
}

type gatedBroker struct {
	*broker.Broker
	f *fixture
}

func (b gatedBroker) Topic(ctx context.Context, name names.Topic, autoCreate bool) (*topic.Topic, error) {
	if name.Local == "slow" {
		if err := b.f.loading.pass(ctx); err != nil {
			return nil, err
		}
	}
	t, err := b.Broker.Topic(ctx, name, autoCreate)
	if b.f.loaded != nil {
		b.f.loaded(name)
	}
	return t, err
}

func (b gatedBroker) Replicate(ctx context.Context, name names.Topic, hello *pb.LaneHello, o topic.ProducerOptions,
	sink topic.ProducerSink,
) (*topic.Producer, *pb.LaneWelcome, error) {
	if b.f.loaded != nil {
		defer b.f.loaded(name)
	}
	return b.Broker.Replicate(ctx, name, hello, o, sink)
}

func (b gatedBroker) WaitRoom(ctx context.Context) error {
	if err := b.f.room.pass(ctx); err != nil {
		return err
	}
	return b.Broker.WaitRoom(ctx)
}

// gate holds callers up between shut and open. The zero value is open.
type gate struct {
	mu      sync.Mutex
	opened  chan struct{}
	arrived int
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened, g.arrived = make(chan struct{}), 0
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// arrivals counts the callers since shut.
func (g *gate) arrivals() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.arrived
}

func (g *gate) pass(ctx context.Context) error {
	g.mu.Lock()
	opened := g.opened
	g.arrived++
	g.mu.Unlock()
	if opened == nil {
		return nil
	}
	select {
	case <-opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pipes is a listener for connections in memory.
type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func newPipes() *pipes { return &pipes{make(chan net.Conn), make(chan struct{})} }

func (p *pipes) dial() (net.Conn, error) {
	ours, theirs := net.Pipe()
	p.accepted <- theirs
	return ours, nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	close(p.closed)
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
