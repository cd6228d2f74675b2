package autoscaler

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/kube"
)

const (
	// editsPerPass keeps a thousand nodes to be labelled from holding up a waiting pod.
	editsPerPass = 100
	writesAtOnce = 8
	// evictionTimeout cuts short the client's own retries of an eviction that a budget refuses.
	evictionTimeout = 2 * time.Second
)

// write fails if the NodeGroup has changed since it was read, so no step is taken on a stale record.
func (r *reconciler) write(ctx context.Context, update step.Update) error {
	if err := r.Status().Update(ctx, update.NodeGroup); err != nil {
		return err
	}
	r.herald.announce(ctx, update)
	return nil
}

// send stops at a request that is left in doubt.
func (r *reconciler) send(ctx context.Context, groups []*v1alpha1.NodeGroup) (settledAny bool, _ error) {
	for _, group := range groups {
		r.reading = reading{} // whatever comes of it, the cloud is read before anything more is decided
		request := step.Request(group)
		answer := r.provider.Resize(ctx, request)
		if answer != nil {
			cloudErrors.WithLabelValues(string(cloud.KindOf(answer))).Inc()
			log.FromContext(ctx).Error(answer, "Resizing", "group", request.Group, "from", request.From, "to", request.To)
		}
		update, changed := step.Outcome(r.Config, group, answer, time.Now())
		if changed {
			if err := r.write(ctx, update); err != nil {
				return settledAny, err
			}
		}
		if update.Status.Resize != nil {
			if cloud.KindOf(answer) != cloud.Changed {
				r.resendAt = time.Now().Add(r.scanInterval)
			}
			break
		}
		settledAny = true
	}
	return settledAny, nil
}

// inParallel does not stop at an error, and returns the first. An object that has gone is none.
func inParallel[T any](items []T, write func(T) error) error {
	var writes errgroup.Group
	writes.SetLimit(writesAtOnce)
	for _, item := range items {
		writes.Go(func() error { return client.IgnoreNotFound(write(item)) })
	}
	return writes.Wait()
}

func (r *reconciler) editNodes(ctx context.Context, edits []step.Edit) error {
	return inParallel(edits, func(edit step.Edit) error {
		return r.Patch(ctx, edit.After.DeepCopy(), kube.LockedPatch(edit.Before))
	})
}

func (r *reconciler) deleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return inParallel(nodes, func(node *corev1.Node) error {
		return r.Delete(ctx, node.DeepCopy(), client.Preconditions{UID: &node.UID})
	})
}

func (r *reconciler) evict(ctx context.Context, pods []*corev1.Pod) error {
	return inParallel(pods, func(pod *corev1.Pod) error {
		attempt, cancel := context.WithTimeout(ctx, evictionTimeout)
		defer cancel()
		grace := min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), int64(r.terminationSeconds))
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: &grace, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}
		switch err := r.SubResource("eviction").Create(attempt, pod.DeepCopy(), eviction); {
		case err == nil:
			r.herald.evicted(pod)
		case !apierrors.IsNotFound(err):
			log.FromContext(ctx).V(1).Info("An eviction was refused", "pod", client.ObjectKeyFromObject(pod), "cause", err.Error())
		}
		return ctx.Err()
	})
}
