package membership_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/access"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/membership"
	"parallax/federation/sync"
	"parallax/internal/auditlog"
	"parallax/internal/auth"
	"parallax/internal/auth/authtest"
	"parallax/internal/certtest"
	"parallax/internal/fault"
	"parallax/topology"
)

// realm is an authority and a token key, which regions may share.
type realm struct {
	ca  *certtest.CA
	key *authtest.Key
}

func newRealm(t *testing.T) realm { return realm{certtest.NewCA(t), authtest.NewKey(t)} }

// secured is a region with TLS only. Its brokers have the role r-NAME, and its superuser is admin.
type secured struct {
	*region
	realm
	calls     *control.Endpoint
	auditFile string
}

func inSecuredWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, &world{t: t}) })
}

func (w *world) startSecured(name string, in realm) secured {
	t, ctx := w.t, w.t.Context()
	identity, config := controltest.NewRegion(t, name)
	r := secured{region: &region{t: t, name: name, config: config}, realm: in, auditFile: filepath.Join(t.TempDir(), "audit")}
	require.NoError(t, r.config.CreateCluster(ctx, federation.Cluster{Name: name, ServiceURLTLS: "https://" + name, BrokerServiceURLTLS: "pulsar+ssl://" + name}))

	audit, err := auditlog.Open(auditlog.Options{Path: r.auditFile})
	require.NoError(t, err)
	own := in.key.Caller("r-" + name)
	own.Trust = in.ca.Trust()
	dial := w.net.Dialer(name)
	r.calls = control.New(control.Options{
		Region: identity, Federation: r.config, Audit: audit, Dial: dial, Callers: r.config.Callers(func(string) auth.Caller { return own }),
		Guard: access.New(access.Options{View: r.config.View, Superusers: []string{"admin"}, Permissions: true}),
	})
	r.sync = sync.Start(ctx, sync.Options{Calls: r.calls, Federation: r.config, Broker: r.region})
	r.Service = membership.Start(ctx, membership.Options{Calls: r.calls, Federation: r.config, Sync: r.sync, Broker: r.region, Audit: audit, Dial: dial})

	authenticator := in.key.Authenticator(t, auth.Options{Certificates: true})
	server := &http.Server{
		Protocols: control.Protocols(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{in.ca.Issue(name, name).Pair}, MinVersion: tls.VersionTLS13,
			ClientCAs: in.ca.Pool(), ClientAuth: tls.VerifyClientCertIfGiven,
		},
		Handler: http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
			id, err := authenticator.Authenticate(request.Context(), auth.ProofOf(request))
			if err != nil {
				out.WriteHeader(http.StatusUnauthorized)
				return
			}
			r.calls.Before(nil).ServeHTTP(out, request.WithContext(auth.NewContext(request.Context(), id)))
		}),
	}
	stop := w.net.Serve(t, name, server)
	t.Cleanup(func() {
		r.Close()
		r.sync.Close()
		r.calls.Close()
		stop()
	})
	return r
}

// asAdmin is a join through r by its superuser.
func (r secured) asAdmin() membership.Join {
	return membership.Join{URL: "https://" + r.name, AdminPlugin: "token", AdminParameters: r.key.Token("admin")}
}

// across is asAdmin with all that a region of another realm needs.
func (r secured) across(joiner secured) membership.Join {
	q := r.asAdmin()
	q.PeerTrust, q.OutboundPlugin, q.OutboundParameters = r.ca.PEM, "token", r.key.Token("guest-"+joiner.name)
	q.OwnTrust, q.InboundPlugin, q.InboundParameters = joiner.ca.PEM, "token", joiner.key.Token("guest-"+r.name)
	return q
}

// joins returns a line for each region of the report.
func (r secured) joins(q membership.Join) (lines []string) {
	r.t.Helper()
	report, err := r.Join(r.t.Context(), q)
	require.NoError(r.t, err)
	for _, other := range report.Regions {
		lines = append(lines, fmt.Sprint(other.Region, " ", other.Outcome, " ", other.Role))
	}
	return lines
}

// audited returns the role, action, cluster and outcome of each line in the audit log.
func (r secured) audited() (all []string) {
	text, err := os.ReadFile(r.auditFile)
	require.NoError(r.t, err)
	require.NotRegexp(r.t, "eyJ|CERTIFICATE", string(text))
	for text := range strings.Lines(string(text)) {
		var line auditlog.Line
		require.NoError(r.t, json.Unmarshal([]byte(text), &line))
		all = append(all, fmt.Sprint(line.Who.Role, " ", line.Action, " ", line.Subject.Cluster, " ", line.Outcome))
	}
	return all
}

func requireInStep(t *testing.T, regions ...secured) {
	t.Helper()
	settle()
	for _, r := range regions {
		peers := r.sync.Peers(t.Context())
		require.Len(t, peers, len(regions)-1)
		for _, p := range peers {
			require.Equal(t, sync.InStep, p.State, "%s with %s: %s", r.name, p.Region, p.Reason)
		}
	}
}

func TestAJoinSaysWhatItLacksAndWorksAcrossAuthorities(t *testing.T) {
	inSecuredWorld(t, func(t *testing.T, w *world) {
		west, east, north := w.startSecured("west", newRealm(t)), w.startSecured("east", newRealm(t)), w.startSecured("north", newRealm(t))
		for flag, leaveOut := range map[string]func(*membership.Join){
			"--peer-trust-cert":        func(q *membership.Join) { q.PeerTrust = "" },
			"--own-trust-cert":         func(q *membership.Join) { q.OwnTrust = "" },
			"--peer-admin-auth-params": func(q *membership.Join) { q.AdminPlugin, q.AdminParameters = "", "" },
			"--outbound-auth-params":   func(q *membership.Join) { q.OutboundPlugin, q.OutboundParameters = "", "" },
			"--inbound-auth-params":    func(q *membership.Join) { q.InboundPlugin, q.InboundParameters = "", "" },
		} {
			q := west.across(east)
			leaveOut(&q)
			_, err := east.Join(t.Context(), q)
			requireFault(t, fault.Precondition, flag, err)
			require.Empty(t, append(west.config.View().Trusted(), east.config.View().Trusted()...))
		}

		q := west.across(east)
		require.Equal(t, []string{"west registered guest-west"}, east.joins(q))
		require.Equal(t, auth.Secret(q.OutboundParameters), east.config.View().PeerAccess("west").Parameters)
		require.Equal(t, []string{"west already-registered guest-west"}, east.joins(membership.Join{URL: q.URL}))
		require.Equal(t, []string{"west registered guest-west", "east incomplete "}, north.joins(west.across(north)))
		require.Equal(t, []string{"east registered guest-east", "west already-registered guest-west"}, north.joins(east.across(north)))
		requireInStep(t, west, east, north)

		shared, _, err := north.config.Shared(0)
		require.NoError(t, err)
		text, err := json.Marshal(shared)
		require.NoError(t, err)
		require.NotRegexp(t, "eyJ|CERTIFICATE", string(text))
	})
}

func TestAJoinByClientCertificates(t *testing.T) {
	inSecuredWorld(t, func(t *testing.T, w *world) {
		west, east := w.startSecured("west", newRealm(t)), w.startSecured("east", newRealm(t))
		by := func(r secured, role string) string {
			leaf := r.ca.Issue(role)
			return "tlsCertFile:" + leaf.CertFile + ",tlsKeyFile:" + leaf.KeyFile
		}
		require.Equal(t, []string{"west registered guest-west"}, east.joins(membership.Join{
			URL: "https://west", PeerTrust: west.ca.PEM, OwnTrust: east.ca.PEM,
			AdminPlugin: "tls", AdminParameters: by(west, "admin"),
			OutboundPlugin: "tls", OutboundParameters: by(west, "guest-east"),
			InboundPlugin: "tls", InboundParameters: by(east, "guest-west"),
		}))
		requireInStep(t, west, east)
		registered, _ := west.config.View().Cluster("east")
		require.Equal(t, "guest-east", registered.Role)
		measured, _ := west.config.View().PeerAccess("east").Certificates()
		require.Equal(t, east.ca.PEM, measured.TrustPEM)
		require.FileExists(t, measured.CertFile)
	})
}

func TestOnlyItsRoleCallsAsARegion(t *testing.T) {
	inSecuredWorld(t, func(t *testing.T, w *world) {
		one, ctx := newRealm(t), t.Context()
		west, east, north := w.startSecured("west", one), w.startSecured("east", one), w.startSecured("north", one)
		east.joins(west.asAdmin())
		require.Equal(t, []string{"west registered r-west", "east registered r-east"}, north.joins(west.asAdmin()))
		requireInStep(t, west, east, north)

		const probe = control.Method[struct{}, struct{}]("test.Probe")
		probe.Serve(west.calls, func(context.Context, topology.Region, struct{}) (struct{}, error) { return struct{}{}, nil })
		callAs := func(role string) error {
			require.NoError(t, east.config.ChangePeer(ctx, "west", "", federation.PeerChange{Plugin: "token", Parameters: one.key.Token(role)}))
			_, err := probe.Call(ctx, east.calls, "west", struct{}{})
			return err
		}
		requireFault(t, fault.Denied, `may not act as cluster "east"`, callAs("admin"))
		requireFault(t, fault.Denied, `may not act as cluster "east"`, callAs("r-north"))
		require.NoError(t, callAs("r-east"))
		require.Subset(t, west.audited(), []string{"admin membership.Apply east done", "admin test.Probe east denied", "r-north test.Probe east denied"})
		require.NotContains(t, west.audited(), "r-east test.Probe east denied")

		// Its own role does not let a region choose what the other presents to it.
		_, err := east.Join(ctx, membership.Join{URL: "https://west", InboundPlugin: "token", InboundParameters: one.key.Token("r-west")})
		requireFault(t, fault.Precondition, "only a superuser", err)
		require.Contains(t, west.audited(), "r-east membership.Apply east denied")

		require.NoError(t, west.config.ChangePeer(ctx, "east", "", federation.PeerChange{Remove: []string{"role"}}))
		requireFault(t, fault.Denied, "clusters update east --role r-east", callAs("r-east"))
		settle()
		require.Contains(t, west.sync.Peers(ctx)[0].Reason, "clusters update east --role")

		north.giveUp("east")
		settle()
		require.ErrorContains(t, callAs("r-east"), "must join anew")
	})
}
