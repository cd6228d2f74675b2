package autoscaler

import (
	"sync"
	"time"
)

// batch is the pods that have begun to wait since the last pass.
type batch struct {
	mu          sync.Mutex
	first, last time.Time
}

func (b *batch) add(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last = now; b.first.IsZero() {
		b.first = now
	}
}

// close returns how much longer the batch stays open. If that is 0, the next pod begins another.
func (b *batch) close(now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := max(0, min(b.last.Add(batchPause).Sub(now), b.first.Add(longestBatch).Sub(now)))
	if left == 0 {
		b.first = time.Time{}
	}
	return left
}
