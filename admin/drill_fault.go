package admin

import (
	"context"
	"net/http"
	"time"

	"parallax/federation"
	"parallax/internal/fault"
)

// faultPatience is how long a change of a fault waits for other regions. The fault runs meanwhile.
const faultPatience = 3 * time.Second

func (h *handler) drillFaultRoutes() []route {
	const path = namespacePath + "/drill/fault"
	return []route{
		{http.MethodGet, path, http.StatusOK, h.getDrillFault, nil, superuser},
		{http.MethodPut, path, http.StatusOK, h.setDrillFault, nil, superuser},
		{http.MethodDelete, path, http.StatusOK, h.liftDrillFault, []string{"drill"}, superuser},
	}
}

func (h *handler) getDrillFault(c *call) (any, error) {
	view := h.config.View()
	if f, inForce := view.DrillFault(c.namespace); inForce {
		return f, nil
	}
	return unset{}, view.CheckNamespace(c.namespace)
}

func (h *handler) setDrillFault(c *call) (any, error) {
	var q federation.FaultRequest
	given := form{noun: "fields of a fault", into: map[string]any{
		"drill": &q.Drill, "kind": &q.Kind, "region": &q.Region, "seconds": &q.Seconds, "allowDrops": &q.AllowDrops,
	}}
	if err := c.readRequired(given); err != nil {
		return nil, err
	}
	if h.failover != nil && h.failover.CheckSynced() != nil {
		return nil, fault.New(fault.Precondition, "a drill's fault needs sync, and federationSyncEnabled is false in %s", h.config.Local())
	}
	f, err := h.config.SetDrillFault(c.ctx, c.namespace, q)
	if err != nil {
		return nil, err
	}
	h.log.Info("a drill's fault is set", "namespace", c.namespace, "drill", f.Drill, "kind", f.Kind, "region", f.Region, "until", f.Until)
	return h.spreadFault(c.ctx, f), nil
}

func (h *handler) liftDrillFault(c *call) (any, error) {
	f, err := h.config.LiftDrillFault(c.ctx, c.namespace, c.query.Get("drill"))
	if err != nil {
		return nil, err
	}
	if f.Drill != "" {
		h.log.Info("a drill's fault is lifted", "namespace", c.namespace, "drill", f.Drill)
	}
	return h.spreadFault(c.ctx, f), nil
}

// spreadFault returns once each region has put a change in force, or is known not to.
func (h *handler) spreadFault(ctx context.Context, f federation.DrillFault) federation.FaultChange {
	change := federation.FaultChange{DrillFault: f}
	h.broker.Spread(ctx)
	if h.sync == nil {
		return change
	}
	ctx, cancel := context.WithTimeout(ctx, faultPatience)
	defer cancel()
	for _, a := range h.sync.Await(ctx) {
		if !a.Applied && !a.Pulsar {
			change.Unaware = append(change.Unaware, federation.UnawareRegion{Region: a.Region, Reason: a.Reason})
		}
	}
	return change
}
