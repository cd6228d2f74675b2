package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// horizonYears keeps every time within reach of a [time.Duration].
const horizonYears = 100

// run is one replay. Its clock jumps from event to event.
type run struct {
	*scenario
	Outcome
	scaler  autoscaler
	movable bool
	ended   func()
	// cluster is the scheduler, and scratch is lent to the autoscaler.
	cluster, scratch *whatif.Cluster

	// end is when a pod last ended or a node was last removed.
	start, now, end time.Time
	// future are the tasks that have not come yet. Pods and nodes are oldest first.
	future []*task
	pods   []*pod
	nodes  []*node
	serial int
	waits  []time.Duration
	// leases stays empty unless the run is recorded.
	leases []lease

	// roomGrew is set if the pods that were refused might now fit.
	roomGrew bool
	scaling
}

// pod is a task between its creation and its end.
type pod struct {
	// pending is its manifest, and bound is nil while it waits.
	pending, bound *corev1.Pod
	// since is when it last began to wait or to run, and left how long it had yet to run then.
	since        time.Time
	left, waited time.Duration
	refused      bool
}

func (s *scenario) play(ctx context.Context, scaler autoscaler, movable bool, ended func()) (_ Outcome, err error) {
	r := &run{scenario: s, scaler: scaler, movable: movable, ended: ended, future: s.tasks}
	if len(s.tasks) == 0 {
		return r.Outcome, nil
	}
	for _, cluster := range []**whatif.Cluster{&r.cluster, &r.scratch} {
		if *cluster, err = whatif.New(ctx, &whatif.Snapshot{}, placement.Stowage); err != nil {
			return r.Outcome, err
		}
		defer (*cluster).Close()
	}
	r.start = s.tasks[0].pod.CreationTimestamp.Time
	r.now = r.start
	r.openAccounts()
	for more := true; more; more = r.advance() {
		if r.now.After(r.start.AddDate(horizonYears, 0, 0)) {
			return r.Outcome, fmt.Errorf("pods are still waiting or running after %d years; raise the groups' max, or check that the times are in seconds", horizonYears)
		}
		r.bootNodes()
		r.createPods()
		if err := errors.Join(ctx.Err(), r.endPods(), r.schedule(ctx), r.autoscale(ctx)); err != nil {
			return r.Outcome, err
		}
	}
	if len(r.pods) > 0 {
		return r.Outcome, fmt.Errorf("pod %s fits a group, and yet never got a node", r.pods[0].pending.Name)
	}
	r.now = r.end // the scans since then changed nothing
	for _, n := range r.nodes {
		r.pay(n)
	}
	r.WaitSeconds, r.Timeline = summarize(r.waits), timelineOf(r.leases)
	return r.Outcome, nil
}

// advance moves the clock to the next event, and reports whether there is one.
func (r *run) advance() (found bool) {
	var next time.Time
	consider := func(at time.Time) {
		if !found || at.Before(next) {
			next, found = at, true
		}
	}
	if len(r.future) > 0 {
		consider(r.future[0].pod.CreationTimestamp.Time)
	}
	for _, p := range r.pods {
		if p.bound != nil {
			consider(p.since.Add(p.left))
		}
	}
	for _, n := range r.nodes {
		if !n.up {
			consider(n.ready)
		}
	}
	if r.stale || len(r.unneeded) > 0 {
		consider(r.nextScan())
	}
	if found {
		r.now = next
	}
	return found
}

func (r *run) createPods() {
	for ; len(r.future) > 0 && !r.future[0].pod.CreationTimestamp.After(r.now); r.future = r.future[1:] {
		pending := *r.future[0].pod
		pending.Annotations = labels.Merge(pending.Annotations, labels.Set{decide.AnnotationSafeToEvict: strconv.FormatBool(r.movable)})
		r.pods = append(r.pods, &pod{pending: &pending, since: r.now, left: r.future[0].lifetime})
	}
}

func (r *run) endPods() (err error) {
	r.pods = slices.DeleteFunc(r.pods, func(p *pod) bool {
		if p.bound == nil || p.since.Add(p.left).After(r.now) {
			return false
		}
		err = errors.Join(err, r.cluster.RemovePod(p.bound))
		r.waits, r.end = append(r.waits, p.waited), r.now
		r.roomGrew, r.stale = true, true
		r.ended()
		return true
	})
	return err
}

// schedule tries the pods that are new, and if there is more room than before, all that wait.
func (r *run) schedule(ctx context.Context) error {
	retry := r.roomGrew
	r.roomGrew = false
	for _, p := range r.pods {
		if p.bound == nil && (retry || !p.refused) {
			if err := r.place(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) place(ctx context.Context, p *pod) (err error) {
	p.bound, _, err = r.cluster.Place(ctx, p.pending)
	if p.bound != nil {
		p.waited, p.since = p.waited+r.now.Sub(p.since), r.now
	} else if !p.refused {
		r.newlyRefused = true
	}
	p.refused, r.stale = p.bound == nil, true
	return err
}

// evict replaces a pod with one that carries on where it stopped.
func (r *run) evict(bound *corev1.Pod) (*pod, error) {
	p := r.pods[slices.IndexFunc(r.pods, func(p *pod) bool { return p.bound == bound })]
	p.bound, p.left, p.since = nil, p.left-r.now.Sub(p.since), r.now
	r.Evictions++
	return p, r.cluster.Unbind(bound)
}
