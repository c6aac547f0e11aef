package proxy

import (
	"sync"
	"time"
)

// inspectionInterval keeps inspections to about a hundredth of the time. One reads much of /proc,
// and costs several times as much as a validation.
const inspectionInterval = 250 * time.Millisecond

// inspector looks for side effects in the shared blank backends that one session calls: at
// its first call to each, now and then while the calls go on, and when the session ends.
type inspector struct {
	mu        sync.Mutex
	inspected map[*backend]time.Time
	// owed holds a lease on each backend that has been called since it was inspected.
	owed   map[*backend]*lease
	closed bool
}

func newInspector() *inspector {
	return &inspector{inspected: map[*backend]time.Time{}, owed: map[*backend]*lease{}}
}

// retires is retireIfItHasSideEffects, unless the session has inspected the backend lately.
func (i *inspector) retires(on *lease) bool {
	b := on.Process()
	i.mu.Lock()
	due := i.closed || time.Since(i.inspected[b]) >= inspectionInterval
	if due {
		i.inspected[b] = time.Now()
		delete(i.owed, b)
	} else {
		i.owed[b] = on
	}
	i.mu.Unlock()
	return due && retireIfItHasSideEffects(on)
}

func (i *inspector) close() {
	i.mu.Lock()
	owed := i.owed
	i.owed, i.closed = nil, true
	i.mu.Unlock()
	for b, on := range owed {
		select {
		case <-b.Done(): // its pid may be another's by now
		default:
			retireIfItHasSideEffects(on)
		}
	}
}
