package rollout

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/rollout/step"
)

// writers is how many of one Rollout's pods are written at a time.
const writers = 16

func holdsRoom(pod step.NewPod) bool { return pod.Hold != nil }

// act stops at the first error, so that no pod is removed for a replacement that could not be created.
func (p *pass) act(ctx context.Context, plan *step.Plan) error {
	first, last := plan.Creations()
	if err := errors.Join(each(ctx, plan.Nominate, p.resumeHold), each(ctx, first, p.create)); err != nil {
		return err
	}
	if err := p.removeAll(ctx, plan.Remove); err != nil {
		return err
	}
	// From here on one pod's trouble need not hold up another.
	return errors.Join(
		each(ctx, plan.Ungate, p.ungate),
		each(ctx, last, p.create),
		each(ctx, plan.Relabel, p.relabel),
		each(ctx, plan.Resize, p.resize),
	)
}

// each starts no more writes after one has failed. It lets those under way finish, or the cache could not wait for them.
func each[T any](ctx context.Context, items []T, write func(context.Context, T) error) error {
	group, untilFailure := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error {
			if err := untilFailure.Err(); err != nil {
				return err
			}
			return write(ctx, item)
		})
	}
	return group.Wait()
}

func (p *pass) create(ctx context.Context, planned step.NewPod) error {
	pod := p.plannedPod(planned)
	if err := p.Create(ctx, pod); err != nil {
		if !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			p.events.Eventf(p.rollout, nil, corev1.EventTypeWarning, "FailedCreate", "CreatePod", "%.1000s", err.Error())
		}
		return err
	}
	if !slices.ContainsFunc(pod.Spec.SchedulingGates, isOurGate) {
		return nil
	}
	return p.nominate(ctx, pod, planned.Hold.Node)
}

func (p *pass) resumeHold(ctx context.Context, seen *step.Pod) error {
	return p.nominate(ctx, p.pods[seen.UID].DeepCopy(), seen.Hold.Node)
}

// nominate has the scheduler keep other pods of the same priority out of the pod's room.
func (p *pass) nominate(ctx context.Context, pod *corev1.Pod, node string) error {
	before := client.MergeFrom(pod.DeepCopy())
	pod.Status.NominatedNodeName = node
	return p.Status().Patch(ctx, pod, before)
}

func (p *pass) remove(ctx context.Context, removal step.Removal) error {
	pod := p.pods[removal.Pod.UID]
	if err := p.Delete(ctx, pod.DeepCopy(), client.Preconditions{UID: &pod.UID}); err != nil {
		return client.IgnoreNotFound(err)
	}
	// The others are routine, and come by the hundred.
	if removal.Why == step.MakesRoom || removal.Why == step.HasEnded {
		p.events.Eventf(p.rollout, pod, corev1.EventTypeNormal, "RemovedPod", "DeletePod", "Removed pod %s, since %s", pod.Name, removal.Why)
	}
	return nil
}

func (p *pass) ungate(ctx context.Context, seen *step.Pod) error {
	return p.editPod(ctx, seen, liftGate)
}

func liftGate(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, isOurGate)
}

// ungateAll is for a Rollout that cannot be planned for. The pods that hold room can still have it.
func (p *pass) ungateAll(ctx context.Context) error {
	var own corev1.PodList
	if err := p.List(ctx, &own, client.InNamespace(p.rollout.Namespace), client.MatchingFields{byRollout: string(p.rollout.UID)}); err != nil {
		return err
	}
	return each(ctx, own.Items, func(ctx context.Context, pod corev1.Pod) error { return p.patchPod(ctx, &pod, liftGate) })
}

func (p *pass) editPod(ctx context.Context, seen *step.Pod, change func(*corev1.Pod)) error {
	return p.patchPod(ctx, p.pods[seen.UID], change)
}

func (p *pass) patchPod(ctx context.Context, before *corev1.Pod, change func(*corev1.Pod)) error {
	pod := before.DeepCopy()
	if change(pod); equality.Semantic.DeepEqual(before, pod) {
		return nil
	}
	return client.IgnoreNotFound(p.Patch(ctx, pod, client.StrategicMergeFrom(before)))
}
