package federation

import "context"

// Batch makes many changes as one: none is stored unless all are accepted.
//
// change gets a Config whose writes go to a draft, and whose View shows them. It
// runs again whenever another write comes first, so it must decide from that
// View what is left to do. It must not write through c, or keep the draft.
//
// The store takes about thirty records in one commit. If it fails between two,
// the earlier ones stay, parents before their children, and the error says so.
func (c *Config) Batch(ctx context.Context, change func(draft *Config) error) error {
	return c.transact(ctx, func(d *draft) error { return change(d.asConfig()) })
}

// DryRun is Batch, except that it stores nothing.
func (c *Config) DryRun(ctx context.Context, change func(draft *Config) error) error {
	return c.transact(ctx, func(d *draft) error {
		defer clear(d.staged)
		return change(d.asConfig())
	})
}

func (d *draft) asConfig() *Config {
	c := &Config{local: d.config.local, log: d.config.log, draft: d}
	c.view.Store(d.view())
	return c
}
