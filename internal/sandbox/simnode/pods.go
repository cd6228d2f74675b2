package simnode

import (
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
		if status.Phase == corev1.PodRunning && !k.isAdmitted(pod) {
			if reason, message := admit(pod, node, k.admittedAmong(pods)); reason != "" {
				status, due = rejectedStatus(pod, reason, message), 0
			} else {
				k.admitted.Store(pod.UID, true)
			}
		}
		err = errors.Join(err, k.report(ctx, pod, status))
		if due > 0 && (again == 0 || due < again) {
			again = due
		}
	}
	return again, err
}

func (k *kubelets) isAdmitted(pod *corev1.Pod) bool {
	_, admitted := k.admitted.Load(pod.UID)
	return admitted || pod.Status.Phase == corev1.PodRunning
}

func (k *kubelets) admittedAmong(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return request.Finished(pod) || !k.isAdmitted(pod) })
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
	case request.Finished(pod) && pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0:
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	return client.IgnoreNotFound(err)
}
