package simnode

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// nextStatus returns what a kubelet would now report of an admitted pod, and in
// how long that changes by itself; 0 is never.
func nextStatus(pod *corev1.Pod, now time.Time) (_ *corev1.PodStatus, due time.Duration) {
	if request.Finished(pod) {
		return &pod.Status, 0
	}
	status := pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = new(metav1.NewTime(now))
	}
	status.ObservedGeneration = pod.Generation

	end, ends := endOf(pod, status.StartTime.Time)
	switch {
	case pod.DeletionTimestamp != nil && pod.Status.Phase != corev1.PodRunning:
		status.Phase = corev1.PodFailed // it never started
	case ends && !now.Before(end):
		// A container that is told to stop has not finished its work.
		if status.Phase = corev1.PodSucceeded; pod.DeletionTimestamp != nil {
			status.Phase = corev1.PodFailed
		}
	default:
		if status.Phase = corev1.PodRunning; ends {
			due = end.Sub(now)
		}
	}
	describeContainers(status, pod, now)
	return status, due
}

// endOf returns when the pod's containers exit, if they do.
func endOf(pod *corev1.Pod, started time.Time) (end time.Time, ends bool) {
	if pod.DeletionTimestamp != nil {
		// The timestamp is the end of the grace period.
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		stopAfter, _ := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationSandboxStopAfter]) // 0 if not given
		return pod.DeletionTimestamp.Add(min(stopAfter, grace) - grace), true
	}
	runFor, err := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationSandboxRunFor])
	return started.Add(runFor), err == nil && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}

func describeContainers(status *corev1.PodStatus, pod *corev1.Pod, now time.Time) {
	running := status.Phase == corev1.PodRunning
	ready := running && pod.Annotations[v1alpha1.AnnotationSandboxReady] != "false"
	started := *status.StartTime

	lasting := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	if !running {
		lasting = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: metav1.NewTime(now)}}
		if status.Phase == corev1.PodFailed {
			lasting.Terminated.Reason, lasting.Terminated.ExitCode = "Error", 143 // SIGTERM
		}
	}
	describe := func(c *corev1.Container) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: lasting, Ready: ready, Started: &running}
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		described := describe(&container)
		if !podutil.IsRestartableInitContainer(&container) {
			described.Ready, described.Started = true, new(false)
			described.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: started}}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, described)
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, describe(&container))
	}

	gated := slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		_, condition := podutil.GetPodCondition(status, gate.ConditionType)
		return condition == nil || condition.Status != corev1.ConditionTrue
	})
	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready && !gated)
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := &corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	podutil.UpdatePodCondition(status, condition)
}

func rejectedStatus(pod *corev1.Pod, reason, message string) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	status.Phase, status.Reason, status.Message = corev1.PodFailed, reason, "Pod was rejected: "+message
	return status
}
