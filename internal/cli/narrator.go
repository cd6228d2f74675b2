package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const progressInterval = 250 * time.Millisecond

// narrator prints news once, with the time since the command began.
type narrator struct {
	w     io.Writer
	began time.Time
	// last is the latest news, and since when it was first told.
	last  string
	since time.Time
}

func newNarrator(w io.Writer) *narrator { return &narrator{w: w, began: time.Now()} }

func (n *narrator) tell(format string, args ...any) {
	if news := fmt.Sprintf(format, args...); news != n.last {
		n.last, n.since = news, time.Now()
		fmt.Fprintf(n.w, "%5s  %s\n", time.Since(n.began).Round(time.Second), printableLines(news))
	}
}

// verdict is an error that ends a wait. Any other is taken for a passing fault of the cluster's.
type verdict struct{ error }

func (v verdict) Unwrap() error { return v.error }

// await repeats a look until it is done, resting at least as long as it took.
func (n *narrator) await(ctx context.Context, look func(context.Context) (done bool, _ error)) error {
	for {
		began := time.Now()
		done, err := look(ctx)
		if _, final := err.(verdict); final || done && err == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) { //nolint:errorlint // Only look itself gives one.
			return err
		} else if err != nil && ctx.Err() == nil {
			n.tell("Trying again: %v", err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the last news was: %s", context.Cause(ctx), n.last)
		case <-time.After(max(progressInterval, time.Since(began))):
		}
	}
}
