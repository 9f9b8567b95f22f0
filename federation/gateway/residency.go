package gateway

import (
	"context"
	"maps"
	"slices"

	"parallax/internal/fault"
	"parallax/internal/names"
)

// use is a namespace in which a connection has producers, or consumers.
type use struct {
	namespace names.Namespace
	side      side
}

// beginUse counts a handle that has become live. conn.mu is held.
func (c *conn) beginUse(h *handle) {
	u := use{h.topic.Namespace, h.side}
	if c.uses[u]++; c.uses[u] == 1 {
		select {
		case c.newUse <- struct{}{}: // Its tenant may have changed while it was being created.
		default:
		}
	}
}

// endUse undoes beginUse. conn.mu is held.
func (c *conn) endUse(h *handle) {
	u := use{h.topic.Namespace, h.side}
	if c.uses[u]--; c.uses[u] == 0 {
		delete(c.uses, u)
	}
}

// guardResidency ends the connection when a tenant that it uses no longer allows
// this region. The client's next lookup sends it elsewhere. Asking also keeps the
// directory's records of those tenants fresh, and of their namespaces' moves. It
// returns when the connection stops.
func (c *conn) guardResidency() {
	var behind strays
	for c.ctx.Err() == nil {
		changed := c.directory.Changed()
		behind.look(c)
		c.mu.Lock()
		uses := slices.Collect(maps.Keys(c.uses))
		c.mu.Unlock()
		for _, u := range uses {
			if c.forbidden(u) {
				c.muted.Store(true)
				c.stop(violation{c.errResidency(u.namespace.Tenant)})
			}
		}
		select {
		case <-changed:
		case <-c.newUse:
		case <-behind.overdue:
			behind.cut(c)
		case <-c.ctx.Done():
		}
	}
}

// forbidden reports whether a use is known to be so. A region that is down is no reason to cut one.
func (c *conn) forbidden(u use) bool {
	ctx, cancel := context.WithTimeout(c.ctx, attemptTimeout)
	defer cancel()
	if route, err := c.route(ctx, names.Topic{Namespace: u.namespace}, u.side.purpose()); err == nil {
		return !route.Carry
	}
	may, err := c.directory.MayCarry(ctx, u.namespace.Tenant)
	return err == nil && !may
}

func (g *Gateway) errResidency(tenant string) error {
	return fault.New(fault.Forbidden, "tenant %s does not allow cluster %s, so its gateway carries none of the tenant's messages",
		tenant, g.opts.Regions.Local)
}
