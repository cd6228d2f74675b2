package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// waitReason is why a pod has no node: the name of a [placement.Reason], or one of these.
type waitReason string

const (
	waitGated   waitReason = "Gated"
	waitInvalid waitReason = "Invalid"
	waitUntried waitReason = "Untried"
	waitNoNodes waitReason = "NoNodes"
	// waitOtherFilter is for a pod that no node refused for lack of room, but for a taint, say.
	waitOtherFilter waitReason = "OtherFilter"
	waitError       waitReason = "SchedulerError"
)

func waitReasons() []waitReason {
	all := []waitReason{waitGated, waitInvalid, waitUntried, waitNoNodes, waitOtherFilter, waitError}
	for _, reason := range placement.Reasons() {
		all = append(all, waitReason(reason.Name()))
	}
	return all
}

// waitlist remembers how each waiting pod's last attempt ended. A what-if has none.
type waitlist struct {
	pods corelisters.PodLister

	mu       sync.Mutex
	verdicts map[types.UID]waitReason
}

func newWaitlist(pods corelisters.PodLister) *waitlist {
	return &waitlist{pods: pods, verdicts: map[types.UID]waitReason{}}
}

// refused takes the nearest miss, which may be nil.
func (w *waitlist) refused(pod *corev1.Pod, nearest *placement.Refusal) {
	if nearest == nil {
		w.note(pod, waitOtherFilter)
	} else {
		w.note(pod, waitReason(nearest.Reason.Name()))
	}
}

// notingFailures covers the attempts that do not reach PostFilter.
func (w *waitlist) notingFailures(stock kubescheduler.FailureHandlerFn) kubescheduler.FailureHandlerFn {
	return func(ctx context.Context, f framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		switch {
		case errors.Is(status.AsError(), kubescheduler.ErrNoNodesAvailable):
			w.note(queued.Pod, waitNoNodes)
		case !status.IsRejected():
			w.note(queued.Pod, waitError)
		case w.verdictOn(queued.Pod) == waitUntried:
			w.note(queued.Pod, waitOtherFilter)
		}
		stock(ctx, f, queued, status, nominating, start)
	}
}

func (w *waitlist) note(pod *corev1.Pod, reason waitReason) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A pod that was bound or deleted during its attempt may have been dropped already, and would stay for ever.
	if now, err := w.pods.Pods(pod.Namespace).Get(pod.Name); err == nil && now.UID == pod.UID && now.Spec.NodeName == "" {
		w.verdicts[pod.UID] = reason
	}
}

func (w *waitlist) drop(pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.verdicts, pod.UID)
}

func (w *waitlist) verdictOn(pod *corev1.Pod) waitReason {
	w.mu.Lock()
	defer w.mu.Unlock()
	if reason, tried := w.verdicts[pod.UID]; tried {
		return reason
	}
	return waitUntried
}

func (w *waitlist) reasonOf(pod *corev1.Pod) waitReason {
	if len(pod.Spec.SchedulingGates) > 0 {
		return waitGated
	}
	if _, err := request.Demand(pod); err != nil {
		return waitInvalid
	}
	return w.verdictOn(pod)
}
