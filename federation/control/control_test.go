package control_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/internal/fault"
	"parallax/internal/porttest"
	"parallax/topology"
)

var (
	echo    = control.Method[string, string]("Echo")
	welcome = control.Method[string, string]("Welcome")
)

type region struct {
	*control.Endpoint
	config *federation.Config
	url    string
	hung   chan struct{} // gets a token for each call that waits for its caller to give up
}

func start(t *testing.T, name string) *region {
	identity, config := controltest.NewRegion(t, name)
	r := &region{config: config, hung: make(chan struct{}, 1)}
	r.Endpoint = control.New(control.Options{Region: identity, Federation: r.config})
	answer := func(ctx context.Context, from topology.Region, text string) (string, error) {
		switch text {
		case "refuse":
			return "", fault.New(fault.Conflict, "%s will not", name)
		case "hang":
			r.hung <- struct{}{}
			<-ctx.Done()
		}
		return from.Name + " to " + name + ": " + text, nil
	}
	echo.Serve(r.Endpoint, answer)
	welcome.ServeStrangers(r.Endpoint, answer)
	server := httptest.NewUnstartedServer(r.Before(http.NotFoundHandler()))
	server.Config.Protocols = control.Protocols()
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(r.Close)
	r.url = server.URL
	return r
}

func (r *region) register(t *testing.T, name, url string) {
	require.NoError(t, r.config.CreateCluster(t.Context(), federation.Cluster{Name: name, ServiceURL: url}))
}

func pair(t *testing.T) (west, east *region) {
	west, east = start(t, "west"), start(t, "east")
	west.register(t, "east", east.url)
	east.register(t, "west", west.url)
	return west, east
}

func TestCallsCarryAnswersAndKindsOfError(t *testing.T) {
	west, east := pair(t)
	require.Zero(t, east.LastHeard("west"))
	require.Equal(t, map[string]control.Outcome[string]{
		"west": {Answer: "west to west: hi", From: west.Region()},
		"east": {Answer: "west to east: hi", From: east.Region()},
	}, echo.Each(t.Context(), west.Endpoint, []string{"west", "east"}, "hi"))
	require.NotZero(t, east.LastHeard("west"))

	_, err := echo.Call(t.Context(), west.Endpoint, "east", "refuse")
	require.EqualError(t, err, "east will not")
	require.Equal(t, fault.Conflict, fault.KindOf(err))

	_, err = control.Method[string, string]("Newer").Call(t.Context(), west.Endpoint, "east", "")
	require.Equal(t, fault.Unsupported, fault.KindOf(err))
	_, err = echo.Call(t.Context(), west.Endpoint, "east", strings.Repeat("x", control.MaxMessageSize))
	require.Equal(t, fault.TooLarge, fault.KindOf(err))
}

func TestOnlyTheRegionMeantAnswers(t *testing.T) {
	west, east := pair(t)
	west.register(t, "alias", east.url)
	west.register(t, "mirror", west.url)
	for name, why := range map[string]string{"alias": "belongs to cluster east", "mirror": "leads back to west itself"} {
		_, err := echo.Call(t.Context(), west.Endpoint, name, "hi")
		require.ErrorIs(t, err, control.ErrMisaddressed)
		require.ErrorContains(t, err, why)
	}
	require.ErrorContains(t, welcome.AskAt(t.Context(), start(t, "east").Endpoint, control.Address{URL: east.url}, "hi").Err, "both named east")

	stranger := start(t, "north")
	require.ErrorIs(t, echo.AskAt(t.Context(), stranger.Endpoint, control.Address{URL: east.url}, "hi").Err, control.ErrStranger)
	require.Equal(t, "north to east: hi", welcome.AskAt(t.Context(), stranger.Endpoint, control.Address{URL: east.url}, "hi").Answer)
}

func TestCallsPassDeadHostsAndFollowTheRecord(t *testing.T) {
	west, east := pair(t)
	dead := "http://" + porttest.Address(t)
	require.NoError(t, west.config.UpdateCluster(t.Context(), federation.Cluster{Name: "east", ServiceURL: dead}))
	_, err := echo.Call(t.Context(), west.Endpoint, "east", "hi")
	require.ErrorIs(t, err, control.ErrUnreachable)

	both := dead + "," + strings.TrimPrefix(east.url, "http://")
	require.NoError(t, west.config.UpdateCluster(t.Context(), federation.Cluster{Name: "east", ServiceURL: both}))
	_, err = echo.Call(t.Context(), west.Endpoint, "east", "hi")
	require.NoError(t, err)
}

func TestAnAbandonedCallEndsItsHandlerAndNoOtherCall(t *testing.T) {
	west, east := pair(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-east.hung; cancel() }()
	_, err := echo.Call(ctx, west.Endpoint, "east", "hang")
	require.ErrorIs(t, err, control.ErrUnreachable)
	_, err = echo.Call(t.Context(), west.Endpoint, "east", "hi")
	require.NoError(t, err)
}
