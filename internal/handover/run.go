package handover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	shortestPause = 50 * time.Millisecond
	longestPause  = 5 * time.Second
)

// Handover moves one node's cards.
type Handover struct {
	Options
	Client client.Client
	Node   string
	// ProbeNamespace is where probe pods go. Admission must leave its pods alone.
	ProbeNamespace string
	// Report is told of each step, and of what it waits for.
	Report func(string)

	begun, flushed, admitted bool
	probeDenial              error
	returns                  returns
}

// awaiting is an error that time may cure. It says what is missing, and the way out.
type awaiting string

func (a awaiting) Error() string { return string(a) }

// Plan returns what Run would do now. It changes nothing.
func (h *Handover) Plan(ctx context.Context) (*Plan, error) {
	s, err := observe(ctx, h.Client, h.Node)
	if err != nil {
		return nil, err
	}
	plan := newPlan(s, h.Options)
	if slices.ContainsFunc(plan.Steps, func(step Step) bool { return step.Action == ProbeKubelet }) {
		if err := h.checkProbe(ctx, s.Node); DeniedByOthers(err) {
			h.probeDenial, s.probeDenial = err, err
			plan = newPlan(s, h.Options)
		} else if err != nil {
			plan.Obstacles = append(plan.Obstacles, err.Error())
		}
	}
	return plan, nil
}

// Run takes the first step of a fresh plan until none is left. So it also deals
// with what happens meanwhile, such as a pod that was bound just before the cordon.
func (h *Handover) Run(ctx context.Context) error {
	reported := sets.New[string]()
	report := func(line string) {
		if !reported.Has(line) {
			reported.Insert(line)
			h.Report(line)
		}
	}
	var awaited error = awaiting("the API server has not answered")
	for pause, fewest := shortestPause, math.MaxInt; ; {
		remaining, err := h.advance(ctx, report)
		nearer := remaining < fewest
		if nearer {
			pause, fewest = shortestPause, remaining
		}
		_, isAwaited := errors.AsType[awaiting](err)
		switch {
		case err == nil && remaining == 0:
			return nil
		case ctx.Err() != nil && !isAwaited, apierrors.IsConflict(err):
		case isAwaited || isPassing(err):
			awaited = err
			report("  " + err.Error())
		case err != nil:
			return err
		case nearer:
			awaited = awaiting("steps remain")
			continue
		default:
			awaited = awaiting("steps have to be repeated, since something undoes them; see what else writes to the node")
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), awaited)
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		}
	}
}

// isPassing reports whether the API server may only be restarting, or busy.
func isPassing(err error) bool {
	return utilnet.IsConnectionRefused(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) || apierrors.IsTooManyRequests(err)
}

// advance tries one step, and returns how many there were before it.
func (h *Handover) advance(ctx context.Context, report func(string)) (remaining int, _ error) {
	s, err := observe(ctx, h.Client, h.Node)
	if err != nil {
		return math.MaxInt, err
	}
	h.flushed = h.flushed && len(s.leaving(Adopt)) == 0
	h.admitted = h.admitted && len(s.listed()) == 0
	s.flushed, s.admitted, s.probeDenial = h.flushed, h.admitted, h.probeDenial
	plan := newPlan(s, h.Options)
	switch remaining = len(plan.Steps); {
	case remaining == 0:
		return 0, nil
	case h.begun && s.underWay() != h.Direction:
		return remaining, errors.New("another command has taken the node over")
	case len(plan.Obstacles) > 0:
		return remaining, awaiting(strings.Join(plan.Obstacles, "; "))
	}
	step := plan.Steps[0]
	if len(step.pods) == 0 {
		report(step.Description)
	}
	err = h.take(ctx, s, step, report)
	h.begun = step.Action != Finish && (h.begun || step.Action != Cordon || err == nil)
	return remaining, err
}
