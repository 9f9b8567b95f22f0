package cli

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/porttest"
)

// startUntil runs a command until the test ends. It returns
// the groups of the first line on standard error that matches pattern.
func startUntil(t *testing.T, pattern string, args ...string) (groups []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	stderr, w := io.Pipe()
	go func() {
		run(ctx, args, io.Discard, w)
		_ = w.Close()
	}()
	drained := make(chan struct{})
	t.Cleanup(func() { cancel(); <-drained })
	want := regexp.MustCompile(pattern)
	for lines := bufio.NewScanner(stderr); groups == nil && lines.Scan(); {
		groups = want.FindStringSubmatch(lines.Text())
	}
	go func() {
		defer close(drained)
		_, _ = io.Copy(io.Discard, stderr)
	}()
	require.NotNil(t, groups, "%v never printed %s", args, pattern)
	return groups
}

func startRegion(t *testing.T) (brokerAddr, webAddr string) {
	t.Helper()
	at := startUntil(t, `is ready.*pulsar://(\S+) webServiceUrl=http://(\S+)`, "standalone", "--port=0", "--web-port=0", "--data", t.TempDir())
	return at[1], at[2]
}

func TestConsumeExplainsThatEarliestMovesNoSubscription(t *testing.T) {
	_, web := startRegion(t)
	consume := []string{"client", "consume", "t", "-s", "s", "-t", "Shared", "--admin-url", "http://" + web}
	startUntil(t, `Created subscription "s".* another subscription name`, consume...)
	startUntil(t, `Subscription "s" already existed.*reset-cursor`, append(consume, "-p", "Earliest")...)
	startUntil(t, `non-persistent topic has only .* from now on`, "client", "consume", "non-persistent://public/default/t", "-s", "s", "--admin-url", "http://"+web)
}

func TestUnreachableRegionNamesWhatToCorrect(t *testing.T) {
	broker, web := startRegion(t)
	goneBroker, goneWeb := porttest.Address(t), porttest.Address(t)
	t.Setenv(envAdminURL, "http://"+web)
	t.Setenv(envServiceURL, "")
	register := "admin clusters create east --url http://" + goneWeb + " --broker-url pulsar://" + goneBroker
	require.Zero(t, run(t.Context(), strings.Fields(register), io.Discard, io.Discard))

	for line, want := range map[string]string{
		"admin tenants list --region east":                   `start region east, .* clusters update east`,
		"client produce t -m x --region east":                `start region east, .* clusters update east`,
		"admin tenants list --admin-url http://" + goneWeb:   `start a region .* or a broker with .* with --admin-url`,
		"failover --from east --admin-url http://" + goneWeb: `any live region .* with --admin-url`,
		"admin tenants list --admin-url http://" + broker:    `still starting, or is --admin-url right\? It must name the web port`,
		"client produce t -m x --admin-url http://" + broker: `is --admin-url right\? It must name the web port`,
		"client produce t -m x --url http://" + broker:       `is --url right\? It must name the web port`,
	} {
		var stderr bytes.Buffer
		require.Equal(t, 1, run(t.Context(), strings.Fields(line), io.Discard, &stderr), line)
		require.Regexp(t, want, stderr.String(), line)
	}
}

func TestConsumeReplicatesItsSubscription(t *testing.T) {
	_, web := startRegion(t)
	o := operator{t, "http://" + web}
	startUntil(t, `Created subscription "s"`, "client", "consume", "t", "-s", "s", "-rs", "--admin-url", o.url)
	require.JSONEq(t, `{"persistent://public/default/t":true}`, o.ok("topics get-replicated-subscription-status t -s s"))
	_, stderr := o.command(1, "client consume t -s other --replicated -m NonDurable")
	require.Contains(t, stderr, "--replicated needs a Durable subscription")
}
