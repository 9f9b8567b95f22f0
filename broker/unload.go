package broker

import (
	"context"

	"parallax/internal/names"
)

// Unload closes a topic, or all its partitions, and loads it again. Its clients reconnect.
func (b *Broker) Unload(ctx context.Context, name names.Topic) error {
	_, err := b.onParts(ctx, name, call{Op: opUnload}, noExcuse)
	return err
}

func (b *Broker) unload(ctx context.Context, s *slot) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	defer b.keepLoaded(s.bundle, s.name)
	return s.unload(ctx)
}
