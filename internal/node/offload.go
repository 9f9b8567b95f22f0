package node

import (
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/admin"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/config"
	"parallax/internal/names"
	"parallax/ledger/offload"
	"parallax/ledger/topiclog"
	"parallax/ledger/upkeep"
	"parallax/topology"
	"parallax/topology/consul"
)

// objectStore returns the store that the settings name, or nil. It does no I/O.
func objectStore(c config.Offload) (offload.Store, error) {
	switch c.Driver {
	case "":
		return nil, nil
	case config.FileSystemDriver:
		return offload.NewDirectory(vfs.Default, c.Directory), nil
	}
	store, err := offload.NewS3(offload.S3Options{
		Endpoint: c.Endpoint, Region: c.Region, Bucket: c.Bucket, Prefix: c.Prefix, PartBytes: int(c.PartBytes),
		AccessKey: c.AccessKey, SecretKey: string(c.SecretKey), SessionToken: string(c.SessionToken),
	})
	if err != nil {
		return nil, err
	}
	return store, nil
}

// newTier takes the region with the identity that it was founded with.
func newTier(store offload.Store, c config.Offload, region topology.Region) *offload.Tier {
	const none = -1
	return offload.New(store, offload.Options{
		Region: region, CacheBytes: c.CacheBytes, Timeout: c.Timeout,
		BlockBytes: int(c.ReadBytes), ReadAheadBytes: cmp.Or(int64(c.PrefetchRounds)*c.ReadBytes, none),
	})
}

// openTier starts tiered storage, if the settings have it. Unless the store has
// changed, that does not wait for it, so a broker starts while it is down.
func (r *Region) openTier(ctx context.Context) (o topiclog.OffloadOptions, err error) {
	c := r.options.Config.Offload
	store, err := objectStore(c)
	if err != nil {
		return o, err
	}
	if store == nil {
		return o, r.settleLocation(ctx, nil)
	}
	current := &whileCurrent{Store: store}
	tier := newTier(current, c, r.founded())
	r.onStop(func() error { tier.Close(); return nil })
	if err := r.settleLocation(ctx, tier); err != nil {
		return o, err
	}
	r.spawn(ctx, func(ctx context.Context) { current.follow(ctx, r.meta) })
	collector := upkeep.NewObjectCollector(r.meta, tier, r.log)
	r.objects = collector
	if _, shared := r.meta.(*consul.Store); shared { // a region in one process has asked its bookie at the start
		collector.Bookies = r.bookies
	}
	r.spawn(ctx, func(ctx context.Context) { collector.Run(ctx, c.CollectInterval) })
	r.log.Info("tiered storage is on", "location", tier.Location())
	return topiclog.OffloadOptions{Tier: tier, Policy: r.offloadPolicy, Workers: c.Threads, Released: collector.Kick}, nil
}

func (r *Region) offloadPolicy(t names.Topic) topiclog.OffloadPolicy {
	rules := r.View().Rules(federation.OfTopic(t), r.options.Config.Rules).Offload
	return topiclog.OffloadPolicy{Bytes: rules.Bytes, Age: rules.Age, Lag: rules.DeletionLag, BookiesFirst: rules.ReadPriority == policy.BookiesFirst}
}

// describeStore leaves out the keys.
func describeStore(c config.Offload) admin.ObjectStore {
	return admin.ObjectStore{
		Driver: c.Driver, FileSystemURI: c.FileSystemURI, Bucket: c.Bucket, Region: c.Region, Endpoint: c.Endpoint, EndpointAliases: c.EndpointAliases,
		Threads: c.Threads, PrefetchRounds: c.PrefetchRounds, BlockBytes: c.PartBytes, ReadBufferBytes: c.ReadBytes,
	}
}
