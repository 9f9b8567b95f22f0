package crashfs

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// HoldSyncs counts the syncs that which passes, or with nil all, and makes them
// wait until release is called. It takes the place of Intercept's hook.
func (fs *FS) HoldSyncs(which func(errorfs.Op) bool) (syncs *atomic.Int32, release func()) {
	syncs, gate := new(atomic.Int32), make(chan struct{})
	fs.Intercept(func(op errorfs.Op) error {
		if IsSync(op) && (which == nil || which(op)) {
			syncs.Add(1)
			<-gate
		}
		return nil
	})
	return syncs, sync.OnceFunc(func() { close(gate) })
}
