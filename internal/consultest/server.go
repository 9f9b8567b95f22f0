// Package consultest runs real Consul servers for tests, on loopback and at free ports.
//
// Start returns a server that is ready for sessions and that the test's cleanup
// stops. A Server's methods are for one goroutine at a time, and fail the test
// if they cannot do their job.
package consultest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/consul/api"

	"parallax/internal/child"
	"parallax/internal/tools"
)

const (
	readyTimeout = time.Minute
	portAttempts = 5
)

var errPortTaken = errors.New("a port is taken")

// T is what the package needs of a *testing.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Options describes a server. The zero value is the quickest to start.
type Options struct {
	Datacenter string  // "dc1" if empty
	JoinWAN    *Server // a server of another datacenter
	Persistent bool    // keep the data across Kill and Start, at about a second more for each start
	ACL        bool    // deny whatever a token does not allow
	TLS        bool    // serve only HTTPS, and only to clients with the certificate
}

// Server is a datacenter of one Consul server, which is also its clients' agent.
type Server struct {
	// Address is host:port, after https:// with Options.TLS.
	Address string
	// Token has every right, with Options.ACL.
	Token string
	// CertFile is both the authority and a client's certificate, with Options.TLS.
	CertFile, KeyFile string

	t       T
	options Options
	primary string // datacenter
	node    string
	dir     string
	ports   ports

	process *os.Process   // nil while stopped
	exited  chan struct{} // closed once process has been waited for
}

// Start runs a new server.
func Start(t T, o Options) *Server {
	t.Helper()
	o.Datacenter = cmp.Or(o.Datacenter, "dc1")
	s := &Server{t: t, options: o, primary: o.Datacenter, node: "node-" + strings.ToLower(rand.Text()[:8])}
	if o.JoinWAN != nil {
		s.primary = o.JoinWAN.primary
	}
	var err error
	s.dir, err = os.MkdirTemp("", "consultest")
	s.must(err)
	t.Cleanup(s.Stop)
	if o.ACL {
		s.Token = rand.Text()
	}
	scheme := ""
	if o.TLS {
		scheme, s.CertFile, s.KeyFile = "https://", filepath.Join(s.dir, "cert.pem"), filepath.Join(s.dir, "key.pem")
		s.must(writeCertificate(s.CertFile, s.KeyFile))
	}
	for range portAttempts {
		s.ports = reservePorts(t)
		s.Address = fmt.Sprintf("%s127.0.0.1:%d", scheme, s.ports.api)
		if err = s.launch(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	s.must(err)
	return s
}

// Start runs a killed server again, at the same ports. One that is running is left alone.
func (s *Server) Start() {
	s.t.Helper()
	if s.process != nil {
		return
	}
	// The kernel may have lent one of the UDP ports to another socket.
	err := s.launch()
	for deadline := time.Now().Add(readyTimeout); errors.Is(err, errPortTaken) && time.Now().Before(deadline); {
		time.Sleep(250 * time.Millisecond)
		err = s.launch()
	}
	s.must(err)
}

// Kill ends the server as a crash would, paused or not.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // it fails only if the process has ended
		<-s.exited
		s.process = nil
	}
}

// Pause freezes the server. Connections to it stay open and get no answer.
func (s *Server) Pause() {
	if s.process != nil {
		s.must(child.Freeze(s.process))
	}
}

// Resume undoes Pause.
func (s *Server) Resume() {
	if s.process != nil {
		s.must(s.process.Signal(syscall.SIGCONT))
	}
}

// Stop ends the server for good and removes its files.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Client returns a client that has every right and keeps no connection open.
func (s *Server) Client() *api.Client {
	s.t.Helper()
	client, err := api.NewClient(&api.Config{
		Address:   s.Address,
		Token:     s.Token,
		Transport: &http.Transport{DisableKeepAlives: true},
		TLSConfig: api.TLSConfig{CAFile: s.CertFile, CertFile: s.CertFile, KeyFile: s.KeyFile},
	})
	s.must(err)
	return client
}

// PID returns the id of the process, which must be running.
func (s *Server) PID() int { return s.process.Pid }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("Consul %s: %v", s.options.Datacenter, err)
	}
}

// launch starts the process and waits until it is ready, or ends it.
func (s *Server) launch() error {
	logFile := filepath.Join(s.dir, "log")
	if err := s.spawn(logFile); err != nil {
		return err
	}
	err := s.awaitReady()
	if err == nil {
		return nil
	}
	s.Kill()
	output, _ := os.ReadFile(logFile)
	if strings.Contains(string(output), "address already in use") {
		err = errPortTaken
	}
	return fmt.Errorf("%w; its log:\n%s", err, output)
}

func (s *Server) spawn(logFile string) error {
	path, err := tools.Find("consul")
	if err != nil {
		return err
	}
	release, err := Version()
	if err != nil {
		return err
	}
	configFile := filepath.Join(s.dir, "config.hcl")
	if err := os.WriteFile(configFile, []byte(s.config(release)), 0o600); err != nil {
		return err
	}
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(path, "agent", "-config-file", configFile)
	if !s.options.Persistent {
		cmd.Args = append(cmd.Args, "-dev")
	}
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = Environ(), output, output, child.DiesWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	client := s.Client()
	var obstacle error
	for {
		err := s.trySession(ctx, client)
		if err == nil {
			return nil
		}
		if obstacle == nil || ctx.Err() == nil { // the last attempt is only cut short
			obstacle = err
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return fmt.Errorf("not ready after %v: %w", readyTimeout, obstacle)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// trySession succeeds once there is a leader and the node is registered, which comes last.
func (s *Server) trySession(ctx context.Context, client *api.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// A session that is refused still takes an index, so a read comes first.
	checks, _, err := client.Health().Node(s.node, new(api.QueryOptions).WithContext(ctx))
	if err != nil || len(checks) == 0 {
		return cmp.Or(err, errors.New("its node is not registered"))
	}
	options := new(api.WriteOptions).WithContext(ctx)
	id, _, err := client.Session().Create(&api.SessionEntry{Node: s.node, TTL: "10s"}, options)
	if err == nil {
		_, err = client.Session().Destroy(id, options)
	}
	return err
}
