package consul

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"

	"parallax/internal/clock"
)

const (
	// minSessionTTL is Consul's. It matters only when the agent, which times the
	// check, is gone too.
	minSessionTTL = 10 * time.Second
	// renewInterval is far below the TTL, because a renewal is also how the store
	// learns that its session has ended or that Consul is away.
	renewInterval = time.Second
	renewTimeout  = 3 * time.Second
	// heartbeatsPerTTL lets three in a row be late.
	heartbeatsPerTTL = 4
	// catalogDelay is the pause before asking again for a session whose check the
	// agent has yet to report to the servers.
	catalogDelay = 50 * time.Millisecond
)

// session keeps the process's service registered and passing, and one Consul
// session bound to its check.
//
// A session's own TTL is 10 s at the least, and acts at twice that. A check's
// may be as short as we like, and ends the sessions bound to it at once.
type session struct {
	agent        *agent
	registration *api.AgentServiceRegistration
	liveness     time.Duration
	// renewed follows each renewal, and is told whether the one before failed or the session is new.
	renewed func(ctx context.Context, id string, troubled bool) error

	registered atomic.Bool // the agent may know the service

	turn chan struct{} // holds a token while id and lost are in use; a lock that a context can give up on
	id   string        // "" before the first session
	lost bool          // Consul has said that id has ended
}

func newSession(a *agent, o Options) *session {
	return &session{
		agent: a, registration: o.Service.registration(o.Cluster, o.Liveness), liveness: o.Liveness,
		turn: make(chan struct{}, 1),
	}
}

func (s *session) locked(ctx context.Context, f func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return f()
	case <-ctx.Done():
		return ended(ctx)
	}
}

// current returns a session that is not known to have ended, making one if need be.
func (s *session) current(ctx context.Context) (id string, err error) {
	err = s.locked(ctx, func() (err error) {
		if s.id == "" || s.lost {
			err = s.replace(ctx)
		}
		id = s.id
		return err
	})
	return id, err
}

// discard notes that Consul no longer knows the session.
func (s *session) discard(ctx context.Context, id string) error {
	return s.locked(ctx, func() error {
		if id == s.id && !s.lost {
			s.lost = true
			s.agent.log.Warn("the Consul session has ended, and this process's live keys with it; making another")
		}
		return nil
	})
}

// replace makes a session. The caller has the turn.
func (s *session) replace(ctx context.Context) error {
	// A server that is still replaying its log denies sessions that exist, and
	// the keys of such a one would vanish long after their owner had moved on.
	if err := s.destroy(ctx); err != nil {
		return err
	}
	for {
		if err := s.heartbeat(ctx); err != nil {
			return err
		}
		id, _, err := s.agent.sessions.Session().Create(&api.SessionEntry{
			Name:          s.registration.ID,
			ServiceChecks: []api.ServiceCheck{{ID: s.registration.Check.CheckID}},
			TTL:           max(minSessionTTL, s.liveness).String(),
			Behavior:      api.SessionBehaviorDelete,
			LockDelay:     time.Millisecond, // 0 is not sent, and means 15 s
		}, write(ctx))
		if err == nil {
			s.id, s.lost = id, false
			return nil
		}
		if statusOf(err) != http.StatusInternalServerError || !clock.Sleep(ctx, catalogDelay) {
			return s.agent.failure(err)
		}
	}
}

func (s *session) destroy(ctx context.Context) error {
	if s.id == "" {
		return nil
	}
	_, err := s.agent.sessions.Session().Destroy(s.id, write(ctx))
	return s.agent.failure(err)
}

// heartbeat marks the check as passing, registering the service if the agent lacks it.
func (s *session) heartbeat(ctx context.Context) error {
	if s.registered.Load() {
		// Versions differ in the status for a check that they do not know.
		if err := s.pass(ctx); statusOf(err) == 0 {
			return err
		}
	}
	s.registered.Store(true)
	options := api.ServiceRegisterOpts{ReplaceExistingChecks: true}.WithContext(ctx)
	return s.agent.failure(s.agent.sessions.Agent().ServiceRegisterOpts(s.registration, options))
}

func (s *session) pass(ctx context.Context) error {
	return s.agent.failure(s.agent.sessions.Agent().UpdateTTLOpts(s.registration.Check.CheckID, "", api.HealthPassing, query(ctx)))
}

func (s *session) runHeartbeats(life context.Context) {
	for clock.Sleep(life, s.liveness/heartbeatsPerTTL) {
		ctx, cancel := context.WithTimeout(life, min(s.liveness/2, requestTimeout))
		_ = s.heartbeat(ctx) // the agent answers even without a quorum, so it is renewals that report
		cancel()
	}
}

func (s *session) runRenewals(life context.Context) {
	for delay := renewInterval; clock.Sleep(life, delay); {
		err := s.renew(life, delay == retryDelay)
		if life.Err() != nil {
			return
		}
		s.agent.report(err)
		if delay = renewInterval; err != nil {
			delay = retryDelay
		}
	}
}

func (s *session) renew(ctx context.Context, troubled bool) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	id, err := s.current(ctx)
	if err != nil {
		return err
	}
	entry, _, err := s.agent.sessions.Session().Renew(id, write(ctx))
	if err != nil {
		return s.agent.failure(err)
	}
	if entry != nil {
		return s.renewed(ctx, id, troubled)
	}
	if err := s.discard(ctx, id); err != nil {
		return err
	}
	if id, err = s.current(ctx); err != nil {
		return err
	}
	return s.renewed(ctx, id, true)
}

// close ends the session and deregisters the service.
func (s *session) close(ctx context.Context) error {
	err := s.locked(ctx, func() error { return s.destroy(ctx) })
	// Without our check, the service is gone or belongs to a successor.
	if !s.registered.Load() || s.pass(ctx) != nil {
		return err
	}
	return errors.Join(err, s.agent.sessions.Agent().ServiceDeregisterOpts(s.registration.ID, query(ctx)))
}
