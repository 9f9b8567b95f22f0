package control

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"parallax/federation/policy"
	"parallax/internal/fault"
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// line is the way to one region: a connection to one of its URL's hosts.
//
// A connection that fails a call, or lets one time out, is left, and the next
// call dials the next host at once. gRPC's own reconnecting would back off, and
// would stay on a connection that is open and silent.
type line struct {
	url   string
	hosts []string
	path  string
	dial  dialer

	mu      sync.Mutex
	current *connection // nil until a call needs one
	next    int         // indexes hosts
	closed  bool
}

// connection is closed by whoever takes its users to 0. Its line is one while it is current.
type connection struct {
	*grpc.ClientConn
	users int // guarded by line.mu
}

var errClosed = errors.New("the connection was closed")

func newLine(serviceURL string, dial dialer) (*line, error) {
	if err := policy.CheckServiceURL(serviceURL); err != nil {
		return nil, err
	}
	_, hosts, path := policy.SplitURL(serviceURL)
	if len(hosts) == 0 {
		return nil, fault.New(fault.BadRequest, "a region's address is needed, such as http://host:8080")
	}
	for i, host := range hosts {
		if u := (url.URL{Host: host}); u.Port() == "" {
			hosts[i] = net.JoinHostPort(u.Hostname(), "80")
		}
	}
	return &line{url: serviceURL, hosts: hosts, path: path, dial: dial}, nil
}

// lineTo follows the region's record.
func (e *Endpoint) lineTo(region string) (*line, error) {
	view := e.opts.Federation.View()
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, l := range e.lines {
		if cluster, _ := view.Cluster(name); cluster.ServiceURL != l.url {
			l.close()
			delete(e.lines, name)
		}
	}
	cluster, err := view.FindCluster(region)
	switch {
	case err != nil:
		return nil, err
	case e.closed:
		return nil, fault.New(fault.Unavailable, "the broker is shutting down")
	case cluster.ServiceURL == "":
		return nil, fault.New(fault.Unavailable, "%w: cluster %s has no serviceUrl in %s; give it one with `clusters update --url`",
			ErrUnreachable, region, e.opts.Region.Name)
	case e.lines[region] != nil:
		return e.lines[region], nil
	}
	l, err := newLine(cluster.ServiceURL, e.opts.Dial)
	if err == nil {
		e.lines[region] = l
	}
	return l, err
}

// call tries each host, after a connection that an earlier call left behind.
func (l *line) call(ctx context.Context, method string, r request) (answer reply, err error) {
	for tries := len(l.hosts); tries > 0; tries-- {
		var c *connection
		var reused bool
		if c, reused, err = l.take(); err != nil {
			break
		}
		err = c.Invoke(ctx, l.path+PathPrefix+method, r, &answer)
		code := status.Code(err)
		l.release(c, code != codes.OK && code != codes.Canceled)
		if code != codes.Unavailable || ctx.Err() != nil {
			break
		}
		if reused {
			tries++
		}
	}
	switch s := status.Convert(err); s.Code() {
	case codes.OK:
		return answer, nil
	case codes.ResourceExhausted:
		return reply{}, fault.New(fault.TooLarge, "a call to %s: %s", l.url, s.Message())
	case codes.DeadlineExceeded:
		return reply{}, fault.New(fault.Unavailable, "%w from %s in time", ErrUnreachable, l.url)
	default:
		return reply{}, fault.New(fault.Unavailable, "%w from %s: %s", ErrUnreachable, l.url, s.Message())
	}
}

func (l *line) take() (c *connection, reused bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, false, errClosed
	}
	if reused = l.current != nil; !reused {
		host := l.hosts[l.next]
		conn, err := grpc.NewClient("passthrough:///"+url.PathEscape(host),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithAuthority(host),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.dial(ctx, "tcp", host) }),
			grpc.WithDefaultCallOptions(grpc.ForceCodec(jsonCodec{}), grpc.MaxCallRecvMsgSize(MaxMessageSize), grpc.MaxCallSendMsgSize(MaxMessageSize)))
		if err != nil {
			return nil, false, err
		}
		l.current, l.next = &connection{conn, 1}, (l.next+1)%len(l.hosts)
	}
	l.current.users++
	return l.current, reused, nil
}

func (l *line) release(c *connection, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failed && l.current == c {
		l.leave()
	}
	c.drop()
}

func (l *line) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.leave()
}

func (l *line) leave() {
	if l.current != nil {
		l.current.drop()
		l.current = nil
	}
}

func (c *connection) drop() {
	if c.users--; c.users == 0 {
		_ = c.Close() // it fails only if it was closed before
	}
}
