package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/names"
	"parallax/internal/prose"
)

type tenant struct {
	Roles   []string `json:"adminRoles"`
	Allowed []string `json:"allowedClusters"`
}

// keepCanaries is the topic's retention: its logs are read at the end, after all has been acknowledged.
var keepCanaries = struct {
	Minutes   int `json:"retentionTimeInMinutes"`
	Megabytes int `json:"retentionSizeInMB"`
}{24 * 60, -1}

// setUp makes the canaries' topic in every region, and first the namespace if that is the drill's own.
func (d *Drill) setUp(ctx context.Context) error {
	d.made = true
	ns, home := d.topic.Namespace, d.atlas.regions[d.home()]
	type write struct {
		what, method, path string
		body               any
	}
	apply := func(at api, writes ...write) error {
		for _, w := range writes {
			d.diary.doing("creating the " + w.what)
			err := at.call(ctx, w.method, w.path, w.body, nil)
			if w.method == http.MethodPut { // replication may have been first, or a call to another broker
				err = unless(http.StatusConflict, err)
			}
			if err != nil {
				return fmt.Errorf("creating the drill's %s: %w", w.what, err)
			}
		}
		return nil
	}
	if d.o.own() {
		clusters := struct {
			Clusters []string `json:"replication_clusters"`
		}{d.regions}
		// The tenant allows every region, so that any gateway may carry the canaries.
		if err := apply(home.api,
			write{"tenant", http.MethodPut, tenantsPath + "/" + ns.Tenant, tenant{[]string{}, d.atlas.names}},
			write{"namespace", http.MethodPut, namespacePath(ns), clusters},
			write{"failover policy", http.MethodPost, namespacePath(ns) + "/failover", policy.Failover{Regions: d.regions, Automatic: d.automatic}},
		); err != nil {
			return err
		}
		state, err := d.stateAt(ctx, home.api)
		if err != nil {
			return err
		}
		d.active, d.automatic = state.Move, d.automatic && state.Warning == ""
	}
	if err := d.await(ctx, "every region to know the namespace", d.allKnowActive); err != nil {
		return err
	}
	path := topicPath(d.topic)
	if err := d.atlas.each(d.regions, func(_ string, r region) error { return apply(r.api, write{"topic", http.MethodPut, path, nil}) }); err != nil {
		return err
	}
	if err := apply(home.api,
		write{"topic's retention", http.MethodPost, path + "/retention", keepCanaries},
		write{"subscription", http.MethodPut, path + "/subscription/" + subscription, nil},
	); err != nil {
		return err
	}
	d.diary.say("created the topic %s in %s; %s is active", d.topic.Local, prose.List(d.regions), d.home())
	return nil
}

// cleanUp undoes all that the drill did, as far as it can. Its context does not end.
func (d *Drill) cleanUp(ctx context.Context) {
	if !d.made {
		return
	}
	fail := func(err error) {
		if err != nil {
			d.diary.fail(err)
		}
	}
	fail(d.endFault(ctx))
	d.diary.enter(stageCleanUp)
	d.canaries.close()
	what := "the topic " + d.topic.String()
	if d.o.own() {
		what = "the namespace " + d.topic.Namespace.String()
	}
	if err := d.await(ctx, "the removal of "+what, func(ctx context.Context) error { return d.remove(ctx, d.topic, d.o.own(), d.regions) }); err != nil {
		fail(fmt.Errorf("%w; a later drill removes it", err))
	} else {
		d.diary.say("removed %s from every region", what)
	}
	if !d.o.own() {
		fail(d.restore(ctx))
	}
}

// remove deletes a canary topic in its regions, and with own the namespace and
// tenant too. It returns nil once all is gone, and is to be repeated until then.
func (d *Drill) remove(ctx context.Context, topic names.Topic, own bool, regions []string) error {
	ns, at := topic.Namespace, d.anyRegion().within(d.o.Patience)
	lacksTopic := func(_ string, r region) error {
		var topics []string
		if err := unless(http.StatusNotFound, r.get(ctx, topicsPath(ns), &topics)); err != nil {
			return err
		} else if slices.Contains(topics, topic.String()) {
			return errors.New("the topic is still there")
		}
		return nil
	}
	if d.atlas.each(regions, lacksTopic) != nil {
		force := struct {
			Force bool `json:"force"`
		}{true}
		if err := unless(http.StatusNotFound, at.call(ctx, http.MethodPost, topicPath(topic)+"/deleteEverywhere", force, nil)); err != nil {
			return err
		}
		// A region that still has the topic would keep the namespace, as a conflict.
		if err := d.atlas.each(regions, lacksTopic); err != nil {
			return err
		}
	}
	if !own {
		return nil
	}
	tenantPath := tenantsPath + "/" + ns.Tenant
	for _, name := range regions { // the first deletes, and the rest have mostly heard by the time they are asked
		r := d.atlas.regions[name].within(d.o.Patience)
		err := r.get(ctx, tenantPath, nil)
		if err == nil {
			if err = unless(http.StatusNotFound, r.call(ctx, http.MethodDelete, namespacePath(ns), nil, nil)); err == nil {
				err = r.call(ctx, http.MethodDelete, tenantPath, nil, nil)
			}
			if err == nil {
				err = r.call(ctx, http.MethodPost, federationPath+"/sync/await", nil, nil)
			}
		}
		if err = unless(http.StatusNotFound, err); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
