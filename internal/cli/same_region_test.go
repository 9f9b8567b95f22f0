package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation/doctor"
	"parallax/federation/status"
	"parallax/internal/config"
)

func TestSameRegionHasAddressesAndNoCredentials(t *testing.T) {
	for want, given := range map[string]target{
		"":                                   {credentials: credentials{plugin: "token", params: "token:secret"}},
		" --region east":                     {region: "east"},
		" --admin-url http://a:1,b:2":        {flags: config.Client{AdminURL: "http://me:se@cret@a:1,b:2"}},
		" --admin-url 'http://[::1]:1'":      {flags: config.Client{ServiceURL: "http://[::1]:1"}},
		" --admin-url URL":                   {flags: config.Client{ServiceURL: "pulsar://a:1"}},
		" --tls-trust-cert-path 'my ca.pem'": {credentials: credentials{trustFile: "my ca.pem"}},
	} {
		require.Equal(t, want, given.sameRegion())
	}
}

func TestPrintedCommandsReachTheSameRegion(t *testing.T) {
	_, web := startRegion(t)
	o := operator{t, "http://" + web}
	flags := " --admin-url " + o.url + " --region standalone"
	advice := func(line string) string {
		code, _, notes := o.runIn(t.Context(), line+" --region standalone")
		require.Zero(t, code, notes)
		_, printed, _ := strings.Cut(strings.TrimSpace(notes), ": parallax admin ")
		return printed
	}
	o.ok("topics create t")
	o.ok("topics create-subscription t -s a$b")
	o.command(0, "client produce t -m x")

	require.Equal(t, "topics rewind-backlog persistent://public/default/t -s 'a$b'"+flags, advice("topics clear-backlog t -s a$b"))
	o.ok("topics rewind-backlog t")
	require.Equal(t, "namespaces rewind-backlog public/default"+flags, advice("namespaces clear-backlog public/default -f"))
	restore := advice("topics delete t")
	require.Equal(t, "topics restore persistent://public/default/t"+flags, restore)
	o.ok(restore)
	o.refused("topics restore other --region standalone", "`parallax admin topics deleted"+flags+"`")
}

func TestStatusAndDoctorAimTheirAdvice(t *testing.T) {
	const advised = "Run `parallax doctor`, then `parallax admin upgrade finalize --region east`"
	o := operateMock(t, func(w http.ResponseWriter, r *http.Request) {
		var answer any = doctor.Report{Findings: []doctor.Finding{{Severity: doctor.Problem, Remedy: advised}}}
		if r.URL.Path == statusPath {
			answer = status.Report{Health: status.Degraded, Summary: advised}
		}
		_ = printJSON(w, answer)
	})
	for _, line := range []string{"status", "doctor"} {
		stdout, _ := o.command(exitDegraded, line)
		require.Contains(t, stdout, "Run `parallax doctor --admin-url "+o.url+"`, then `parallax admin upgrade finalize --region east --admin-url "+o.url+"`")
	}
}

func TestWrappingKeepsACommandWhole(t *testing.T) {
	s := screen{columns: 40, target: &target{region: "east"}}
	require.Equal(t, []string{"Start it, or else run", "`parallax doctor --region east` to check", "it"}, s.wrap("", "Start it, or else run `parallax doctor` to check it"))
}
