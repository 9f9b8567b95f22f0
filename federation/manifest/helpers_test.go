package manifest_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/manifest"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

// region is a real configuration, with a broker that only keeps a list of its calls.
type region struct {
	t      *testing.T
	config *federation.Config

	mu     sync.Mutex
	plain  map[names.Topic]bool
	calls  []string
	broken error
}

func newRegion(t *testing.T, name string) *region {
	store, err := topology.OpenEmbedded(vfs.NewMem(), "meta", nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	config, err := federation.Open(t.Context(), store, name, nil)
	require.NoError(t, err)
	t.Cleanup(config.Close)
	return &region{t: t, config: config, plain: map[names.Topic]bool{}}
}

func (r *region) try(text string, o manifest.Options) (manifest.Report, error) {
	f, err := manifest.Parse([]byte(text))
	if err != nil {
		return manifest.Report{}, err
	}
	return manifest.Region{Config: r.config, Broker: r, Bookies: 3}.Apply(r.t.Context(), f, o)
}

func (r *region) apply(text string, o manifest.Options) manifest.Report {
	r.t.Helper()
	report, err := r.try(text, o)
	require.NoError(r.t, err)
	return report
}

func (r *region) export() string {
	text, err := manifest.Export(r.config.View(), r.config.Local()).Marshal()
	require.NoError(r.t, err)
	return string(text)
}

func (r *region) call(format string, args ...any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprintf(format, args...))
	return r.broken
}

func (r *region) Spread(context.Context) {}

func (r *region) Partitions(_ context.Context, t names.Topic, _ bool) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.plain[t] {
		return 0, fault.New(fault.NotFound, "no such topic")
	}
	return 0, nil
}

func (r *region) CreateTopic(_ context.Context, t names.Topic) error {
	err := r.call("create %s", t.Local)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plain[t] = err == nil
	return err
}

func (r *region) CreatePartitioned(ctx context.Context, t names.Topic, n int, _ bool) error {
	if err := r.call("create %s with %d", t.Local, n); err != nil {
		return err
	}
	return errors.Join(r.config.ForgetTopic(ctx, t), r.config.CreatePartitioned(ctx, t, n))
}

func (r *region) GrowPartitioned(ctx context.Context, t names.Topic, n int, _ bool) error {
	if err := r.call("grow %s to %d", t.Local, n); err != nil {
		return err
	}
	return r.config.GrowPartitioned(ctx, t, n)
}

// requireMistakes takes the line of each that is expected, and a part of its message.
func requireMistakes(t *testing.T, err error, want ...manifest.Mistake) {
	t.Helper()
	got, ok := errors.AsType[manifest.Mistakes](err)
	require.True(t, ok, "%v", err)
	require.Len(t, got, len(want), "%v", err)
	for i, m := range want {
		require.Contains(t, got[i].Message, m.Message)
		require.Equal(t, m.Line, got[i].Line, got[i].Message)
	}
}

func at(line int, message string) manifest.Mistake {
	return manifest.Mistake{Line: line, Message: message}
}
