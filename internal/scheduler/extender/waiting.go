package extender

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

const retryInterval = time.Second

// waitingPods are those that were refused. A scheduler tries them again at any
// change to pods or nodes, but knows nothing of quotas or of choices that run
// out, and may ask again before our cache has seen what it saw. So a refusal
// that has gone out of date is followed by a change to the pod.
type waitingPods struct {
	// changes counts what may have made room.
	changes atomic.Uint64

	mu   sync.Mutex
	pods map[client.ObjectKey]waiter
}

// waiter is a refusal, which holds until something changes.
type waiter struct {
	// seen is the count of changes when it was decided.
	seen uint64
	// until is when a choice for another pod runs out, if there was one.
	until time.Time
}

func (w *waitingPods) add(pod *corev1.Pod, seen uint64, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pods[client.ObjectKeyFromObject(pod)] = waiter{seen, until}
}

// recall adds the pods that an earlier run may have refused, as out of date.
func (w *waitingPods) recall(ctx context.Context, cache client.Reader) error {
	var pods corev1.PodList
	err := cache.List(ctx, &pods, client.MatchingFields{byDialect: "true"})
	for i := range pods.Items {
		if slices.ContainsFunc(pods.Items[i].Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		}) {
			w.add(&pods.Items[i], w.changes.Load(), time.Now())
		}
	}
	return err
}

func (w *waitingPods) remove(pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.pods, client.ObjectKeyFromObject(pod))
}

// takeOutdated removes and returns the pods that deserve another attempt.
func (w *waitingPods) takeOutdated(now time.Time) (outdated []client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.pods, func(key client.ObjectKey, refused waiter) bool {
		due := refused.seen != w.changes.Load() || !refused.until.IsZero() && now.After(refused.until)
		if due {
			outdated = append(outdated, key)
		}
		return due
	})
	return outdated
}

func (w *waitingPods) retry(ctx context.Context, api client.Client) {
	now := time.Now()
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRetry, now.UTC().Format(time.RFC3339Nano)))
	for _, key := range w.takeOutdated(now) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if err := client.IgnoreNotFound(api.Patch(ctx, pod, patch)); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot prompt the scheduler, which tries the pod again within five minutes", "pod", key)
		}
	}
}
