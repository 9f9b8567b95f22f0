package replicator_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"parallax/internal/wire/client"
)

// network joins regions in memory, so that tests run in virtual time.
type network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	lines     map[[2]string]*line // by the dialling region and the address dialled
}

// line is the way from one region to another. network.mu guards it.
type line struct {
	cut   bool
	deaf  bool          // replies vanish
	delay time.Duration // each way
	hangs bool          // a dial gets no answer at all
	rate  int           // bytes a second towards the peer; 0 for no limit
	mtu   int           // a longer packet blocks its connection for good; 0 for no limit
	conns []net.Conn

	dials int // so far
	// The connections of that many dials lose all that goes this way, their end included.
	muteRequests, muteReplies int
}

func newNetwork() *network {
	return &network{listeners: map[string]*listener{}, lines: map[[2]string]*line{}}
}

// change edits a line. A cut one loses its connections.
func (n *network) change(from, to string, edit func(*line)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := [2]string{from, to + ":6650"}
	if n.lines[key] == nil {
		n.lines[key] = &line{}
	}
	l := n.lines[key]
	if edit(l); l.cut {
		for _, c := range l.conns {
			_ = c.Close()
		}
		l.conns = nil
	}
}

func (n *network) dialer(from string) client.Dialer {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		n.mu.Lock()
		key := [2]string{from, address}
		if n.lines[key] == nil {
			n.lines[key] = &line{}
		}
		l, target := n.lines[key], n.listeners[address]
		if l.hangs {
			n.mu.Unlock()
			<-ctx.Done()
			return nil, fmt.Errorf("dial %s: %w", address, ctx.Err())
		}
		if l.cut || target == nil {
			n.mu.Unlock()
			return nil, fmt.Errorf("dial %s: no route", address)
		}
		near, nearRelay := net.Pipe()
		farRelay, far := net.Pipe()
		l.conns = append(l.conns, nearRelay, farRelay)
		l.dials++
		dial := l.dials
		n.mu.Unlock()

		go n.relay(l, dial, nearRelay, farRelay, false)
		go n.relay(l, dial, farRelay, nearRelay, true)
		select {
		case target.conns <- far:
			return near, nil
		case <-target.closed:
		case <-ctx.Done():
		}
		return nil, errors.Join(fmt.Errorf("dial %s: refused", address), near.Close(), far.Close())
	}
}

func (n *network) relay(l *line, dial int, from, to net.Conn, replies bool) {
	muted := func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return replies && dial <= l.muteReplies || !replies && dial <= l.muteRequests
	}
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	defer close(packets)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			if _, err := to.Write(p.data); err != nil {
				_ = from.Close()
			}
		}
		if !muted() {
			_ = to.Close()
		}
	}()
	for buffer, blocked := make([]byte, 64<<10), false; ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		n.mu.Lock()
		blocked = blocked || l.mtu > 0 && size > l.mtu
		lost, delay, rate := blocked || replies && l.deaf, l.delay, l.rate
		n.mu.Unlock()
		if rate == 0 || replies {
			rate = math.MaxInt
		}
		for part := range slices.Chunk(buffer[:size], rate) {
			time.Sleep(time.Duration(len(part)) * time.Second / time.Duration(rate))
			if !lost && !muted() {
				packets <- packet{slices.Clone(part), time.Now().Add(delay)}
			}
		}
	}
}

type listener struct {
	name   string
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (n *network) listen(region string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &listener{name: region + ":6650", conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[l.name] = l
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr  { return l }
func (l *listener) Network() string { return "memory" }
func (l *listener) String() string  { return l.name }
