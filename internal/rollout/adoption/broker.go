// Package adoption moves running pods from a Deployment or a ReplicaSet to a
// Rollout, and back. Each pass works out from the cluster how far things have
// come, so any step may be the last before a crash. The old controller always
// lets go before the new one takes hold.
package adoption

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"stowage.dev/stowage/api/v1alpha1"
)

// Nothing watches Deployments and ReplicaSets, so a handover polls.
const (
	shortestPoll = 100 * time.Millisecond
	longestPoll  = 30 * time.Second
)

// uncached keeps a write from starting an informer for its kind.
const uncached = client.DisableReadYourWritesConsistency

// Broker carries out adoptions and releases.
type Broker struct {
	cached client.Client
	live   client.Reader
	events events.EventRecorder

	// beginning keeps two Rollouts from both finding a workload free.
	beginning sync.Mutex
}

// New returns a Broker. The cached client must wait for its own writes.
func New(cached client.Client, live client.Reader, recorder events.EventRecorder) *Broker {
	return &Broker{cached: cached, live: live, events: recorder}
}

// Reconcile takes a handover as far as it can go for now. While it reports
// busy, the Rollout's pods and status are the Broker's alone. It makes no API
// call for a Rollout that has none.
func (b *Broker) Reconcile(ctx context.Context, rollout *v1alpha1.Rollout) (busy bool, _ reconcile.Result, err error) {
	h := &handover{Broker: b, rollout: rollout, written: rollout.Status.DeepCopy()}
	var advance func(context.Context) error
	switch {
	case adopting(rollout):
		advance, h.going, h.refused = h.adopt, v1alpha1.ReasonAdopting, v1alpha1.ReasonCannotAdopt
	case Releasing(rollout):
		advance, h.going, h.refused = h.release, v1alpha1.ReasonReleasing, v1alpha1.ReasonCannotRelease
	default:
		return false, reconcile.Result{}, nil
	}

	// The garbage collector would delete a pod that is given to a Rollout which has gone.
	latest := &v1alpha1.Rollout{}
	if err := b.live.Get(ctx, client.ObjectKeyFromObject(rollout), latest); err != nil {
		return true, reconcile.Result{}, client.IgnoreNotFound(err)
	} else if latest.ResourceVersion != rollout.ResourceVersion {
		return true, reconcile.Result{RequeueAfter: shortestPoll}, nil
	}

	err = advance(ctx)
	if refusal, ok := asRefusal(err); ok {
		err = h.refuse(ctx, refusal)
	}
	switch {
	case apierrors.IsConflict(err):
		return true, reconcile.Result{RequeueAfter: shortestPoll}, nil
	case err != nil:
		return true, reconcile.Result{}, err
	}
	return true, reconcile.Result{RequeueAfter: h.poll()}, nil
}

// handover is one pass over one Rollout.
type handover struct {
	*Broker
	rollout *v1alpha1.Rollout
	// written is the status as it is stored.
	written *v1alpha1.RolloutStatus
	// going and refused are the reasons of this direction.
	going, refused string
}

// poll is a quarter of the time for which the Rollout has been stalled, or under way.
func (h *handover) poll() time.Duration {
	stalled := meta.FindStatusCondition(h.rollout.Status.Conditions, v1alpha1.ConditionStalled)
	if stalled == nil || stalled.Reason == v1alpha1.ReasonProgressing {
		return shortestPoll
	}
	longest := longestPoll
	if stalled.Status != metav1.ConditionTrue {
		longest = time.Second
	}
	return min(max(time.Since(stalled.LastTransitionTime.Time)/4, shortestPoll), longest)
}

// report stores the status, with what the handover is doing or waiting for.
func (h *handover) report(ctx context.Context, format string, args ...any) error {
	return h.store(ctx, h.going, fmt.Sprintf(format, args...))
}

// handBack leaves the Rollout to its reconciler.
func (h *handover) handBack(ctx context.Context, event, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if err := h.store(ctx, v1alpha1.ReasonProgressing, message); err != nil {
		return err
	}
	h.record(corev1.EventTypeNormal, event, message)
	return nil
}

func (h *handover) refuse(ctx context.Context, refusal Refusal) error {
	message := cannotAdopt + string(refusal)
	if h.going == v1alpha1.ReasonReleasing {
		message = cannotRelease + string(refusal) + standsStill
	}
	isNews := message != h.written.Message
	if err := h.store(ctx, h.refused, message); err != nil || !isNews {
		return err
	}
	h.record(corev1.EventTypeWarning, h.refused, message)
	return nil
}

func (h *handover) record(kind, reason, message string) {
	h.events.Eventf(h.rollout, nil, kind, reason, h.going, "%.1000s", message)
}

func (h *handover) store(ctx context.Context, reason, message string) error {
	status, stalled := &h.rollout.Status, metav1.ConditionFalse
	switch {
	case reason == h.refused:
		status.Phase, stalled = v1alpha1.PhaseBlocked, metav1.ConditionTrue
	case h.going == v1alpha1.ReasonAdopting || !status.Progress.Deployed:
		status.Phase = v1alpha1.PhaseDeploying
	default:
		status.Phase = v1alpha1.PhaseRunning
	}
	status.ObservedGeneration, status.Message, status.NeededStrategy = h.rollout.Generation, message, nil
	for _, condition := range []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse}, {Type: v1alpha1.ConditionStalled, Status: stalled}} {
		condition.Reason, condition.Message, condition.ObservedGeneration = reason, message, h.rollout.Generation
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	if equality.Semantic.DeepEqual(status, h.written) {
		return nil
	}
	if err := h.cached.Status().Update(ctx, h.rollout); err != nil {
		return err
	}
	h.written = h.rollout.Status.DeepCopy()
	return nil
}

// orphan deletes a Deployment or a ReplicaSet as it was read, and leaves what it controls running.
func (h *handover) orphan(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	return client.IgnoreNotFound(h.cached.Delete(ctx, obj, append(options, uncached, client.PropagationPolicy(metav1.DeletePropagationOrphan),
		client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})...))
}
