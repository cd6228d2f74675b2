package audit

import (
	"iter"
	"slices"
	"time"
)

// No controller can take account of a write before it has heard of it. These are how long that may take.
const (
	// raceWindow is from a read of the API server to the write that rests on it.
	raceWindow = 5 * time.Second
	// watchLag is for a watch to come back after an outage. Its client waits up to a minute between tries.
	watchLag = 90 * time.Second
)

// longestTick is above the time between two renewals while the cluster is up.
const longestTick = 2 * time.Second

// clock tells the time of a revision by the renewals of Leases before it, however late it is read.
// It stands still during an outage, when a request can be under way for long.
type clock struct {
	now    time.Duration
	latest time.Time
	// outages are the gaps between renewals that a watch may not have recovered from.
	outages []time.Duration
}

func (c *clock) see(renewal time.Time) {
	gap := renewal.Sub(c.latest)
	if gap <= 0 {
		return
	}
	if gap > longestTick && !c.latest.IsZero() {
		c.outages = append(c.outages, c.now)
	}
	c.now, c.latest = c.now+min(gap, longestTick), renewal
	c.outages = slices.DeleteFunc(c.outages, func(began time.Duration) bool { return c.now-began > watchLag })
}

// lag is how far behind a watch may be by now.
func (c *clock) lag() time.Duration {
	if len(c.outages) == 0 {
		return raceWindow
	}
	return raceWindow + c.now - c.outages[0]
}

// timeline is the values that something has had, oldest first.
type timeline[T any] []period[T]

type period[T any] struct {
	since time.Duration
	value T
}

// recent yields the present value and those that ended within the window, newest first, each with how long ago it ended.
func (t timeline[T]) recent(now, window time.Duration) iter.Seq2[T, time.Duration] {
	return func(yield func(T, time.Duration) bool) {
		var ended time.Duration
		for i := len(t) - 1; i >= 0 && ended <= window && yield(t[i].value, ended); i-- {
			ended = now - t[i].since
		}
	}
}
