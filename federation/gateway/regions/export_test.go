package regions

import "parallax/internal/names"

// Carries is MayCarry from memory alone, so that a test sees what the watchers have learned.
// It is false until they have, which asking sets off.
func (d *Directory) Carries(tenant string) bool {
	if names.CheckTenant(tenant) != nil {
		return false
	}
	about := subject{Tenant: tenant}
	d.mu.Lock()
	defer d.mu.Unlock()
	if own := d.own.record(about); !own.found || d.own.health.state() == down {
		for _, r := range d.regions {
			r.record(about)
		}
	}
	v, err := d.sight(about).residency()
	return err == nil && v.carry
}
