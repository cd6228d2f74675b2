package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// patience is generous for a busy machine, yet well under the five minutes after
// which the scheduler retries a pod by itself. A missing queueing hint fails a test.
const patience = 90 * time.Second

const shortestPause = 25 * time.Millisecond

// eventually waits until check returns nil. It asks less often as time passes,
// or the API server would spend on the questions what it needs for the work.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	poll(t, 10*shortestPause, check)
}

// repeat is eventually at a steady pace, for a check that does the work, or has to catch a moment.
func repeat(t *testing.T, check func() error) {
	t.Helper()
	poll(t, shortestPause, check)
}

func poll(t *testing.T, longestPause time.Duration, check func() error) {
	t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		waited := time.Since(began)
		if waited > patience {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(min(max(waited/4, shortestPause), longestPause))
	}
}

func unless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
