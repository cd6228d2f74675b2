package leader

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

var defaults = Timings{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// slowLock takes its time over each write.
type slowLock struct {
	resourcelock.Interface
	write func() error
}

func (slowLock) Identity() string { return "us" }

func (l slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error { return l.write() }

func TestNothingLeavesALeaderWhoseTermHasRunOut(t *testing.T) {
	type renewal struct {
		holder string
		takes  time.Duration
		err    error
	}
	const second = time.Second
	for name, c := range map[string]struct {
		renewals []renewal
		silence  time.Duration
		deposed  bool
	}{
		"a standby":                    {nil, time.Hour, false},
		"a standby that lost the race": {[]renewal{{"us", 0, errors.New("conflict")}}, time.Hour, false},
		"within the term":              {[]renewal{{"us", 0, nil}}, 11 * second, false},
		"frozen past it":               {[]renewal{{"us", 0, nil}}, 12 * second, true},
		"renewed":                      {[]renewal{{"us", 8 * second, nil}, {"us", 0, nil}}, 11 * second, false},
		"frozen during a renewal":      {[]renewal{{"us", 12 * second, nil}}, 0, true},
		"a renewal that failed":        {[]renewal{{"us", 8 * second, nil}, {"us", 0, errors.New("timeout")}}, 4 * second, true},
		"a release is no renewal":      {[]renewal{{"us", 8 * second, nil}, {"", 0, nil}}, 4 * second, true},
	} {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			var halted atomic.Bool
			clock := clocktesting.NewFakeClock(time.Now())
			fence := &Fence{now: clock.Now, halt: func() { halted.Store(true) }}
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
			defer server.Close()
			client := &http.Client{Transport: &http.Transport{DialContext: fence.Dial}}
			send := func() {
				if response, err := client.Post(server.URL, "", http.NoBody); err == nil {
					_ = response.Body.Close()
				}
			}
			renew := func(holder string, write func() error) {
				_ = fence.Guard(slowLock{write: write}, defaults).Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder})
			}

			send() // the connection is open before the term ends
			for _, r := range c.renewals {
				renew(r.holder, func() error { clock.Step(r.takes); return r.err })
			}
			clock.Step(c.silence)
			send()
			renew("us", func() error { arrived.Add(1); return nil })

			want := int32(3)
			if c.deposed {
				want = 1
			}
			if arrived.Load() != want || halted.Load() != c.deposed {
				t.Errorf("%d writes arrived, want %d; halted: %t", arrived.Load(), want, halted.Load())
			}
		})
	}
}

func TestATermNeverOutlastsItsLease(t *testing.T) {
	timings := Timings{LeaseDuration: 4900 * time.Millisecond, RenewDeadline: 3500 * time.Millisecond, RetryPeriod: 2 * time.Second}
	if got := timings.term(); timings.check() != nil || got != 4*time.Second {
		t.Errorf("the term is %s, and the Lease says 4s; %v", got, timings.check())
	}
	timings.RenewDeadline = 4 * time.Second
	if timings.check() == nil {
		t.Error("a deadline as long as the lease is accepted")
	}
}
