// Package leader elects one of a component's replicas, and keeps it from acting
// once another could have taken its place.
package leader

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// Fence ends a leader whose term has run out, before it sends another byte.
//
// Kubernetes' election starts its deadline when it tries to renew. A process
// that was frozen past its lease therefore goes on leading for a whole deadline
// after it wakes, beside its successor and from a stale cache. The fence counts
// from the last renewal instead, and is consulted on every write to a connection.
//
// The zero value lets everything pass.
type Fence struct {
	term atomic.Pointer[term]

	// Tests replace these.
	now  func() time.Time
	halt func()
}

// term is how long a renewal holds, from the moment before it was sent.
type term struct {
	began  time.Time
	length time.Duration
}

var errDeposed = errors.New("the lease was not renewed in time, and another replica may lead by now")

func (f *Fence) check() error {
	t := f.term.Load()
	if t == nil {
		return nil // a standby
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock may be set back.
	now := f.time()
	age := max(now.Sub(t.began), now.Round(0).Sub(t.began))
	if age < t.length {
		return nil
	}
	if f.halt != nil {
		f.halt()
	} else {
		klog.ErrorS(errDeposed, "Exiting", "sinceLastRenewal", age)
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	return errDeposed
}

func (f *Fence) time() time.Time {
	if f.now != nil {
		return f.now()
	}
	return time.Now()
}

// Dial opens a connection that is behind the fence. A check of each request
// would leave far more time to be frozen in between the check and the wire.
func (f *Fence) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second} // as client-go's
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return fencedConn{conn, f}, nil
}

type fencedConn struct {
	net.Conn
	fence *Fence
}

func (c fencedConn) Write(data []byte) (int, error) {
	if err := c.fence.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// Timings are those of an election.
type Timings struct{ LeaseDuration, RenewDeadline, RetryPeriod time.Duration }

// term is as long as a leader that is awake goes on without a renewal. The rest
// of the lease is for the requests that it has sent to land.
func (t Timings) term() time.Duration {
	return min(t.RetryPeriod+t.RenewDeadline, t.LeaseDuration.Truncate(time.Second)) // a Lease holds whole seconds
}

// Guard returns the lock for the election to use, whose renewals move the fence.
func (f *Fence) Guard(lock resourcelock.Interface, timings Timings) resourcelock.Interface {
	return &fencedLock{lock, f, timings.term()}
}

type fencedLock struct {
	resourcelock.Interface
	fence  *Fence
	length time.Duration
}

func (l *fencedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *fencedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

// write is fenced too. Others may have led and gone since, and the election would
// take the lease back as if nothing had happened, or release one that is theirs.
func (l *fencedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, store func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began := l.fence.time()
	if err := l.fence.check(); err != nil {
		return err
	}
	if err := store(ctx, record); err != nil {
		return err
	}
	if record.HolderIdentity == l.Identity() {
		l.fence.term.Store(&term{began, l.length})
	}
	return nil
}
