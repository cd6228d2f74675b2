package simnode

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/request"
)

// syncPods moves each of the node's pods one step on, the oldest first.
func (k *kubelets) syncPods(ctx context.Context, node *corev1.Node) (again time.Duration, err error) {
	objects, err := k.pods.ByIndex(byNode, node.Name)
	if err != nil {
		return 0, err
	}
	pods := make([]*corev1.Pod, len(objects))
	for i, obj := range objects {
		pods[i] = obj.(*corev1.Pod)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })

	now := time.Now()
	for _, pod := range pods {
		status, due := nextStatus(pod, now)
		if !request.Finished(pod) {
			status = k.allocate(pod, status, node, pods)
		}
		err = errors.Join(err, k.report(ctx, pod, status))
		if due > 0 && (again == 0 || due < again) {
			again = due
		}
	}
	return again, err
}

// allocate admits a pod that is to start, or its resize, and adds the outcome to its next status.
func (k *kubelets) allocate(pod *corev1.Pod, status *corev1.PodStatus, node *corev1.Node, pods []*corev1.Pod) *corev1.PodStatus {
	held := k.heldBy(pod)
	var pending *corev1.PodCondition
	switch {
	case status.Phase != corev1.PodRunning:
	case held == nil:
		if reason, message := admit(pod, node, k.heldBeside(pod, pods)); reason != "" {
			return rejectedStatus(pod, reason, message)
		}
		held = k.hold(asSpecified(pod))
	case pod.DeletionTimestamp == nil && !sameSize(pod, held):
		if pending = admitResize(pod, node, k.heldBeside(pod, pods)); pending == nil {
			held = k.hold(asSpecified(pod))
		}
	}
	describeSize(status, pod, cmp.Or(held, pod), pending)
	return status
}

func (k *kubelets) hold(pod *corev1.Pod) *corev1.Pod {
	k.held.Store(pod.UID, pod)
	return pod
}

// heldBy returns the pod at the size that was last admitted, or nil if it has not started.
func (k *kubelets) heldBy(pod *corev1.Pod) *corev1.Pod {
	if held, ok := k.held.Load(pod.UID); ok {
		return held.(*corev1.Pod)
	}
	if pod.Status.Phase == corev1.PodRunning { // since before this process
		return k.hold(asReported(pod))
	}
	return nil
}

func (k *kubelets) heldBeside(pod *corev1.Pod, pods []*corev1.Pod) (others []*corev1.Pod) {
	for _, other := range pods {
		if held := k.heldBy(other); held != nil && other != pod && !request.Finished(other) {
			others = append(others, held)
		}
	}
	return others
}

// report writes a pod's status, or completes the deletion of one that has ended.
func (k *kubelets) report(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	var err error
	switch {
	case !equality.Semantic.DeepEqual(status, &pod.Status):
		updated := *pod
		updated.Status = *status
		_, err = pods.UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	// A deletion is two writes, and an outage can leave a pod between them with no grace and no finalizer.
	case request.Finished(pod) && pod.DeletionTimestamp != nil && (ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 || len(pod.Finalizers) == 0):
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	return client.IgnoreNotFound(err)
}
