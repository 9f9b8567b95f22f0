package doctor

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/auth"
	"parallax/internal/auth/authtest"
	"parallax/internal/certtest"
	"parallax/internal/fault"
)

func TestFlawsAreToldFromTheVerifiersErrors(t *testing.T) {
	ca := certtest.NewCA(t)
	verify := func(leaf certtest.Leaf, host string) Flaw {
		_, err := leaf.Pair.Leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), DNSName: host})
		require.Error(t, err)
		return flawOf(errors.New(err.Error()))
	}
	require.Equal(t, Untrusted, verify(certtest.NewCA(t).Issue("b", "east"), "east"))
	require.Equal(t, Misnamed, verify(ca.Issue("b", "west"), "east"))
	require.Equal(t, Misnamed, verify(ca.Issue("b", "west"), "127.0.0.1"))
	require.Equal(t, Expired, verify(ca.IssueUntil(time.Now().Add(-time.Hour), "b", "east"), "east"))
	require.Equal(t, Refused, flawOf(fault.New(fault.Unauthenticated, "no")))
	require.Empty(t, flawOf(errors.New("connection refused")))
}

func TestWhatEndsSoonIsNoticed(t *testing.T) {
	s, ca, key := &Service{Options{Now: time.Now}}, certtest.NewCA(t), authtest.NewKey(t)
	endingIn := func(d time.Duration) []Lapse {
		end := time.Now().Add(d)
		return s.presented(auth.Caller{Trust: ca.Trust(ca.IssueUntil(end, "west")), Prove: func() (auth.Credential, error) {
			return auth.Credential{Method: auth.Token, Data: auth.Secret(key.TokenUntil("r-west", end))}, nil
		}})
	}
	require.Empty(t, endingIn(2*notice))
	soon := endingIn(time.Hour)
	require.Len(t, soon, 2)
	require.Equal(t, Lapse{What: "r-west", Token: true, At: soon[1].At}, soon[1])
	require.True(t, endingIn(-time.Hour)[0].Past)
	require.Nil(t, s.lapse("renewed hourly", time.Now(), time.Now().Add(time.Hour)))
}

func TestDiagnoseTrust(t *testing.T) {
	flawed := func(f Flaw) func(*Path) {
		return func(p *Path) { p.Web, p.Entries = Probe{Flaw: f}, []Probe{{Flaw: f}} }
	}
	for name, c := range map[string]struct {
		path   func(*Path)       // from west to east
		roles  map[string]string // in east
		want   Check
		remedy string
	}{
		"untrusted":  {path: flawed(Untrusted), want: Certificates, remedy: "clusters update east --trust-cert"},
		"misnamed":   {path: flawed(Misnamed), want: Certificates, remedy: "for that host"},
		"refused":    {path: flawed(Refused), want: Credentials, remedy: "--auth-parameters"},
		"wrong role": {path: flawed(WrongRole), roles: map[string]string{"west": "other"}, want: Roles, remedy: "update west --role r-west --region east`"},
		"no role":    {path: flawed(WrongRole), roles: map[string]string{"west": ""}, want: Roles, remedy: "update west --role r-west"},
		"shared":     {path: func(*Path) {}, roles: map[string]string{"west": "r", "north": "r"}, want: Roles, remedy: "of its own"},
		"token":      {path: func(p *Path) { p.Presents = []Lapse{{Token: true}} }, want: Credentials, remedy: "clusters update east"},
		"expiring": {
			path: func(p *Path) { p.Web.Lapse, p.Entries = &Lapse{}, []Probe{{OK: true, Lapse: &Lapse{}}} }, want: Certificates, remedy: "Replace",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := Path{From: "west", To: "east", Registered: true, Role: "r-west", Web: Probe{OK: true}}
			c.path(&p)
			findings := diagnose("west", map[string]survey{"west": {Paths: []Path{p}}, "east": {Roles: c.roles}}).Findings
			require.Len(t, findings, 1)
			require.Equal(t, c.want, findings[0].Check)
			require.Contains(t, findings[0].Remedy, c.remedy)
		})
	}
}

func TestOnlyARegionThatCallsSomebodyNeedsCredentials(t *testing.T) {
	refused := Probe{Flaw: Refused}
	peer := []Path{{From: "west", To: "east", Registered: true, Web: Probe{OK: true}}}
	for name, c := range map[string]struct {
		survey
		want Severity
	}{
		"alone":       {survey{Own: []Probe{refused}}, Warning},
		"two brokers": {survey{Own: []Probe{refused, {OK: true}}}, Problem},
		"a peer":      {survey{Own: []Probe{refused}, Paths: peer}, Problem},
	} {
		findings := diagnose("west", map[string]survey{"west": c.survey, "east": {}}).Findings
		require.Len(t, findings, 1, name)
		require.Equal(t, Credentials, findings[0].Check, name)
		require.Equal(t, c.want, findings[0].Severity, name)
	}
}
