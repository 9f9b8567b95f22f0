// Package server speaks Pulsar's binary protocol to clients and to other
// regions' replicators, on behalf of a Broker.
//
// A connection has a read loop, a wire.Writer and a keep-alive. The read loop
// handles what cannot block (sends, acks, permits) itself, and passes every
// other request to the connection's workers, so a slow topic delays nobody
// else. It pauses for three reasons only: storage is behind, several MiB of sends
// wait for a publish rate, or the client leaves several MiB of replies unread.
//
// Files are named for the commands that they handle. Two translations happen
// here and nowhere else: of errors to Pulsar's codes (codes.go), and between
// stored message ids and clients' ids (ids.go).
//
// A command is served only if it has a rule (rules.go) that allows it. Sends, acks
// and permits are not checked: Review ends the producer or consumer instead.
//
// Locks nest in this order: conn.deciding, those of a topic or subscription, conn.mu,
// the Writer's. So nothing here calls a topic or subscription with conn.mu held.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"parallax/broker/schema"
	"parallax/broker/topic"
	"parallax/federation/access"
	"parallax/internal/auditlog"
	"parallax/internal/auth"
	"parallax/internal/limits"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
	"parallax/internal/wire/session"
)

const defaultKeepAlive = 30 * time.Second

// Address is where a topic is served.
type Address struct {
	// Each is "" if the broker has no such port.
	BrokerURL, BrokerURLTLS string
	WebURL, WebURLTLS       string
	// Local says that it is this broker. Otherwise the client is sent there to ask again.
	Local bool
	// ThroughServiceURL makes clients keep to the address that they first dialled.
	ThroughServiceURL bool
}

// Broker is what a Server serves. A context lasts only as long as its request.
type Broker interface {
	// Resolve reads any spelling of a topic's name, and refuses what cannot be served.
	Resolve(name string) (names.Topic, error)
	// Lookup finds the topic's owner, by its address on the named listener or its default one.
	Lookup(ctx context.Context, t names.Topic, listener string) (Address, error)
	// Partitions returns 0 for a topic that is not partitioned, and a
	// fault.NotFound for one that is absent and may not be created.
	Partitions(ctx context.Context, t names.Topic, autoCreate bool) (int, error)
	// Topic returns a topic once it is loaded.
	Topic(ctx context.Context, t names.Topic, autoCreate bool) (*topic.Topic, error)
	// AdmitRouted returns why a client that a gateway has routed here may not use a topic now, or nil.
	AdmitRouted(ctx context.Context, t names.Topic) error
	// Topics lists a namespace, one name for each partition. A missing namespace
	// is a fault.NotFound.
	Topics(ctx context.Context, ns names.Namespace) ([]names.Topic, error)
	// Replicate answers another region's handshake. The producer is nil unless
	// the welcome says that it is attached.
	Replicate(ctx context.Context, t names.Topic, hello *pb.LaneHello, o topic.ProducerOptions,
		sink topic.ProducerSink) (*topic.Producer, *pb.LaneWelcome, error)
	// HasPulsarPeer reports whether any cluster is known to be Apache Pulsar.
	HasPulsarPeer() bool
	// AdmitPulsar returns why Apache Pulsar may not replicate to a topic by a producer of that name, or nil.
	AdmitPulsar(ctx context.Context, t names.Topic, producer string) error
	// TopicForPulsar is Topic for a producer that AdmitPulsar has passed.
	TopicForPulsar(ctx context.Context, t names.Topic) (*topic.Topic, error)
	// RegisterPulsarSchema is RegisterSchema for such a producer.
	RegisterPulsarSchema(ctx context.Context, t names.Topic, s *pb.Schema) ([]byte, error)
	// SubscriptionState answers another region's update of a topic's replicated subscriptions, or its inquiry.
	SubscriptionState(ctx context.Context, t names.Topic, cmd *pb.CommandSubscriptionState) (*pb.CommandSubscriptionStateResponse, error)
	// Schemas returns the region's schemas, for topics of any broker.
	Schemas() *schema.Registry
	// RegisterSchema returns a schema's version on a topic of any broker. Only a link gives a lineage.
	RegisterSchema(ctx context.Context, t names.Topic, s *pb.Schema, lineage *pb.SchemaLineage) ([]byte, error)
	// WaitRoom blocks while storage is too far behind to read more sends.
	WaitRoom(ctx context.Context) error
}

// Options configure a Server. Zero fields take their defaults.
type Options struct {
	// MaxMessageSize is the limit that clients are told of. The default is 5 MiB.
	MaxMessageSize int
	// KeepAlive is the time between pings. The default is 30 s. A new connection
	// has that long to send CONNECT, and with an Authenticator at most session.ConnectTimeout.
	KeepAlive time.Duration
	// Version is how the server introduces itself, such as "Parallax 0.1.0".
	Version string
	Cluster string // the region's name, for gateways to check
	Log     *slog.Logger

	Limits *limits.Set // nil is none

	Authenticator *auth.Authenticator // nil takes every client for nobody
	Guard         *access.Guard       // nil allows everything
	Audit         *auditlog.Log       // nil records nothing
}

// Server serves connections until it is closed.
type Server struct {
	broker Broker
	opts   Options

	dismissals wire.Dismissals
	headroom   wire.Headroom

	ctx    context.Context // ends at Close
	cancel context.CancelFunc

	mu      sync.Mutex     // orders running.Add before the Wait of Close
	running sync.WaitGroup // the calls of Serve, and the connections

	connections atomic.Int64
	sessions    *session.Keeper
	guarded     guardedConns
}

// New returns a Server that has no listener yet.
func New(b Broker, o Options) *Server {
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, wire.DefaultMaxMessageSize)
	o.KeepAlive = cmp.Or(o.KeepAlive, defaultKeepAlive)
	o.Version = cmp.Or(o.Version, "Parallax")
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	s := &Server{broker: b, opts: o}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if s.sessions = session.NewKeeper(o.Authenticator, o.Version); s.sessions != nil {
		s.running.Go(func() { s.sessions.Run(s.ctx) })
	}
	return s
}

// Serve accepts connections until Close, and then returns nil. It closes l.
func (s *Server) Serve(l net.Listener) error {
	if s.enter() {
		defer s.running.Done()
	}
	return wire.Accept(s.ctx, l, s.opts.Log, func(socket net.Conn) {
		s.running.Go(func() {
			s.connections.Add(1)
			defer s.connections.Add(-1)
			newConn(s, socket).serve()
		})
	})
}

// Connections returns how many are open.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// enter counts a call of Serve as running, unless the server is closed.
func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

// Close stops accepting and reading, answers the sends that have been read,
// and returns when every connection is closed.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
}
