package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"

	"parallax/bookie"
	"parallax/internal/fault"
	"parallax/internal/limits"
	"parallax/internal/telemetry"
	"parallax/topology"
)

const (
	// Each change of a bookie's condition is a metadata write that wakes every
	// broker. So usage is published when it has moved by a hundredth of the disks,
	// and otherwise only after usageInterval.
	usageInterval = time.Minute
	// farewellTimeout bounds the removal of the live key, which would lapse anyway.
	farewellTimeout = 2 * time.Second
)

// Options configure a bookie process.
type Options struct {
	Meta   topology.Store
	Region topology.Region
	// Name is unique in the region, and stays with the directories.
	Name string
	// Address is the host:port that brokers dial. It may change between starts,
	// as may Rack and Zone, which may be empty.
	Address    string
	Rack, Zone string
	// Build is told to the region.
	Build topology.Build
	// Dirs has one directory for each disk. One may be added, but none taken away.
	Dirs []string
	// ReplaceLost lets empty Dirs take over the name of a bookie that has stopped,
	// which is then Lost for good. It does nothing to a bookie that is intact.
	ReplaceLost bool
	// Disk applies to each directory. Its Dir and Region are set from the above,
	// and so is its Log if it has none.
	Disk bookie.Options
	// MayDelete, unless nil, is asked before each deletion, even of no ledgers, and its error is the answer.
	MayDelete func(context.Context) error
	// Trust is for asking whether an earlier run of this bookie still answers. What
	// brokers must present is up to the listener that Serve is given.
	Trust Trust
	// Limits bounds the connections that Serve takes. Nil is none.
	Limits *limits.Set
	// Log may be nil.
	Log *slog.Logger
}

func (o Options) check() error {
	if o.Name == "" || len(o.Dirs) == 0 {
		return fault.New(fault.BadRequest, "a bookie needs a name and at least one directory")
	}
	if _, _, err := net.SplitHostPort(o.Address); err != nil {
		return fault.New(fault.BadRequest, "a bookie's address must be host:port: %w", err)
	}
	seen := map[string]bool{}
	for _, dir := range o.Dirs {
		if seen[filepath.Clean(dir)] {
			return fault.New(fault.BadRequest, "the bookie directory %s is given twice", dir)
		}
		seen[filepath.Clean(dir)] = true
	}
	return topology.CheckKey(nameKey(o.Name))
}

func (o Options) diskOptions(dir string) bookie.Options {
	d := o.Disk
	d.Dir, d.Region, d.Log = dir, o.Region, cmp.Or(d.Log, o.Log)
	return d
}

// Server is a running bookie.
type Server struct {
	service  *service
	limits   *limits.Set
	log      *slog.Logger
	presence *topology.Presence
	stop     context.CancelFunc
	reporter sync.WaitGroup
	closing  sync.Once
}

// Start opens the directories, checks them against the metadata and announces the
// bookie; ctx bounds only that. Brokers dial it from then on, so its listener
// should be bound already. A refusal says what to do.
func Start(ctx context.Context, o Options) (*Server, error) { return start(ctx, o, defaultPatience) }

func start(ctx context.Context, o Options, p patience) (*Server, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	id, disks, err := enrol(ctx, o, p)
	if err != nil {
		return nil, fmt.Errorf("bookie %s cannot start: %w", o.Name, err)
	}
	first := conditionOf(disks)
	presence, err := topology.Announce(ctx, o.Meta, liveKey(id), first.encode(), o.Log)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("announce bookie %s: %w", o.Name, err), disks.Close())
	}
	s := &Server{service: newService(id, disks, p), limits: o.Limits, log: o.Log, presence: presence}
	s.service.mayDelete = o.MayDelete
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.reporter.Go(func() { s.report(ctx, first) })
	return s, nil
}

// ID returns the bookie's Member.ID.
func (s *Server) ID() string { return s.service.id }

// Collect implements telemetry.Source.
func (s *Server) Collect(scrape *telemetry.Scrape) { s.service.disks.Collect(scrape) }

// Ready returns nil while some disk takes messages.
func (s *Server) Ready() error { return s.service.disks.Writable() }

// Serve answers brokers until Close, and then returns nil. It closes the listener.
func (s *Server) Serve(l net.Listener) error {
	if err := s.service.grpc.Serve(limited{l, s.limits}); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Close breaks the brokers' connections, closes the disks and withdraws the
// announcement; ctx bounds only the last. A second call does nothing.
func (s *Server) Close(ctx context.Context) (err error) {
	s.closing.Do(func() {
		s.stop()
		s.reporter.Wait()
		s.service.stop()
		err = s.service.disks.Close()
		ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
		defer cancel()
		if err := s.presence.Close(ctx); err != nil {
			s.log.Warn("bookie is left announced until its session ends", "error", err)
		}
	})
	return err
}

// report keeps the live key's condition roughly current.
func (s *Server) report(ctx context.Context, last condition) {
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	for at := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		now := conditionOf(s.service.disks)
		moved := max(now.UsedBytes-last.UsedBytes, last.UsedBytes-now.UsedBytes) > now.TotalBytes/100
		if moved || (now.ReadOnly == "") != (last.ReadOnly == "") || (now != last && time.Since(at) > usageInterval) {
			s.presence.Update(now.encode())
			last, at = now, time.Now()
		}
	}
}

func conditionOf(disks *bookie.Array) (c condition) {
	c.UsedBytes, c.TotalBytes = disks.Usage()
	c.RoomBytes = disks.Room()
	if err := disks.Writable(); err != nil {
		c.ReadOnly = err.Error()
	}
	return c
}

func (c condition) encode() []byte {
	value, err := conditionFormat.Marshal(c)
	if err != nil {
		panic(err) // it has only numbers and a string
	}
	return value
}
