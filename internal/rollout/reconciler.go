// Package rollout is the Rollout controller. It observes a Rollout's pods, has
// package step decide, and carries out the plan.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/rollout/adoption"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/room"
	"stowage.dev/stowage/internal/rollout/step"
)

// soon is when to look again at what has changed under a write.
const soon = 50 * time.Millisecond

type reconciler struct {
	// Client reads from the cache, once that shows all its own writes.
	client.Client
	live     client.Reader
	events   events.EventRecorder
	handover *adoption.Broker
	// confirmed has the versions of specs whose pods have just been checked against the API server.
	confirmed *utilcache.Expiring
	// turn is held from a look at the nodes until the room that was found is held.
	turn sync.Mutex
}

// pass is one look at one Rollout.
type pass struct {
	*reconciler
	rollout  *v1alpha1.Rollout
	now      time.Time
	selector labels.Selector
	history  revision.History
	pods     map[types.UID]*corev1.Pod
}

// invalidSpec is a fault that only an edit can cure.
type invalidSpec string

func (i invalidSpec) Error() string { return string(i) }

func (r *reconciler) Reconcile(ctx context.Context, rollout *v1alpha1.Rollout) (reconcile.Result, error) {
	if rollout.DeletionTimestamp != nil {
		return reconcile.Result{}, nil // the garbage collector has the pods
	}
	p := &pass{reconciler: r, rollout: rollout, now: time.Now()}
	result, err := p.run(ctx)
	if fault, ok := errors.AsType[invalidSpec](err); ok {
		status := rollout.Status.DeepCopy()
		step.Verdict{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonInvalidSpec, Message: fault.Error() + "; no pod is created or removed until that is mended"}.
			Record(status, rollout.Generation, p.now)
		err = errors.Join(p.writeStatus(ctx, status), p.ungateAll(ctx))
	}
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: soon}, nil
	case errors.Is(err, errBehind):
		return reconcile.Result{RequeueAfter: time.Second}, nil // or sooner, when the news comes
	}
	return result, err
}

func (p *pass) run(ctx context.Context) (result reconcile.Result, err error) {
	if p.rollout.Unreadable != "" {
		return result, invalidSpec("the Rollout cannot be read: " + p.rollout.Unreadable)
	}
	if busy, result, err := p.handover.Reconcile(ctx, p.rollout); busy || err != nil {
		return result, err
	}
	update, err := p.observe(ctx)
	if err != nil {
		return result, err
	}
	plan, err := p.planAndAct(ctx, update)
	if err != nil {
		return result, err
	}
	if !plan.WakeAt.IsZero() {
		result.RequeueAfter = max(time.Until(plan.WakeAt), time.Millisecond)
	}
	return result, p.tidyHistory(ctx)
}

// observe gathers the Rollout's revisions and pods, and returns the revision of its spec.
func (p *pass) observe(ctx context.Context) (update *revision.Revision, err error) {
	if p.selector, err = metav1.LabelSelectorAsSelector(p.rollout.Spec.Selector); err != nil {
		return nil, invalidSpec(fmt.Sprintf("spec.selector: %v", err))
	} else if p.rollout.Spec.Selector == nil || p.selector.Empty() {
		return nil, invalidSpec("spec.selector is empty")
	}
	if err := p.fillInReplicas(ctx); err != nil {
		return nil, err
	}
	if p.history, err = revision.List(ctx, p, p.rollout); err != nil {
		return nil, err
	}
	if update, err = p.updateRevision(ctx); err != nil {
		return nil, err
	}
	return update, p.claimPods(ctx)
}

// fillInReplicas is not a default in the schema, which would hide from an adoption that none was given.
func (p *pass) fillInReplicas(ctx context.Context) error {
	if p.rollout.Spec.Replicas != nil {
		return nil
	}
	before, replicas := p.rollout.DeepCopy(), int32(1)
	if progress := p.rollout.Status.Progress; progress.Revision != "" {
		replicas = progress.Replicas // the field was left to an autoscaler
	}
	p.rollout.Spec.Replicas = &replicas
	return p.Patch(ctx, p.rollout, kube.LockedPatch(before))
}

func (p *pass) planAndAct(ctx context.Context, update *revision.Revision) (step.Plan, error) {
	state := step.State{Now: p.now, Rollout: p.rollout, Update: update.Name, Resizable: p.resizability()}
	for _, r := range p.history {
		state.Revisions = append(state.Revisions, step.Revision{Name: r.Name, Number: r.Revision})
	}
	asked := room.Request{
		Namespace: p.rollout.Namespace, Pods: p.pods, NewPod: p.podOf,
		Revisions: []string{update.Name, p.rollout.Status.CurrentRevision},
	}
	for _, pod := range p.pods {
		seen := p.see(pod)
		if state.Pods = append(state.Pods, seen); seen.Leaving(p.now) {
			asked.Leaving = append(asked.Leaving, seen)
		}
		asked.Busy = asked.Busy || seen.Leaving(p.now) || seen.Starting()
	}
	space := room.New(ctx, p.Client, &p.turn, asked)
	defer space.Close()

	plan := step.Next(state, space)
	if err := space.Err(); err != nil {
		return plan, err
	}
	if !slices.ContainsFunc(plan.Create, holdsRoom) {
		space.Close()
	}
	// The status goes first: it is refused if a cancel or a pause has overtaken the plan.
	plan.Status.Selector = p.selector.String()
	if err := p.writeStatus(ctx, &plan.Status); err != nil {
		return plan, err
	}
	return plan, p.act(ctx, &plan)
}

func (p *pass) writeStatus(ctx context.Context, status *v1alpha1.RolloutStatus) error {
	before := p.rollout.Status
	if equality.Semantic.DeepEqual(&before, status) {
		return nil
	}
	// Without the spec, which the server ignores here, and which may be large.
	written := &v1alpha1.Rollout{ObjectMeta: p.rollout.ObjectMeta, Status: *status}
	if err := p.Status().Update(ctx, written); err != nil {
		return err
	}
	p.rollout.Status = *status

	was, is := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionStalled), meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
	if was == nil || was.Reason != is.Reason || before.Phase != status.Phase {
		kind := corev1.EventTypeNormal
		if is.Status == metav1.ConditionTrue {
			kind = corev1.EventTypeWarning
		}
		p.events.Eventf(written, nil, kind, is.Reason, string(status.Phase), "%.1000s", status.Message)
	}
	return nil
}
