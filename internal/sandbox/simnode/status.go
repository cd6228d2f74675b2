package simnode

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// stoppedCode is the exit code of a process that SIGTERM ends.
const stoppedCode = 143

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

	status.Phase = corev1.PodRunning
	var exitCode int32
	for _, end := range endingsOf(pod, status.StartTime.Time) {
		if left := end.at.Sub(now); left <= 0 {
			status.Phase, status.Reason, exitCode, due = end.phase(), end.reason, end.exitCode, 0
			break
		} else if due == 0 || left < due {
			due = left
		}
	}
	if status.Phase == corev1.PodRunning && pod.Status.Phase != corev1.PodRunning && slices.ContainsFunc(pod.Spec.Containers, unpullable) {
		describePulling(status, pod)
	} else {
		describeContainers(status, pod, exitCode, now)
	}
	return status, due
}

func unpullable(c corev1.Container) bool {
	return strings.HasSuffix(c.Image, v1alpha1.SandboxUnpullable)
}

func describePulling(status *corev1.PodStatus, pod *corev1.Pod) {
	status.Phase, status.ContainerStatuses = corev1.PodPending, nil
	for _, c := range pod.Spec.Containers {
		waiting := &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		if unpullable(c) {
			waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image " + strconv.Quote(c.Image)}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: waiting}})
	}
	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodReady, false)
}

// ending is a time at which a pod's containers exit, unless they have already.
type ending struct {
	at       time.Time
	exitCode int32
	reason   string
}

func (e ending) phase() corev1.PodPhase {
	if e.exitCode == 0 {
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

func endingsOf(pod *corev1.Pod, started time.Time) (endings []ending) {
	if pod.DeletionTimestamp != nil {
		// The timestamp is the end of the grace period.
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		stopAfter, _ := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationSandboxStopAfter]) // 0 if not given
		end := ending{at: pod.DeletionTimestamp.Add(min(stopAfter, grace) - grace), exitCode: stoppedCode}
		if pod.Status.Phase != corev1.PodRunning {
			end.at = time.Time{} // there is nothing to stop
		}
		endings = append(endings, end)
	}
	runFor, err := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationSandboxRunFor])
	code, policy := exitCodeOf(pod), pod.Spec.RestartPolicy
	if err == nil && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && code == 0) {
		endings = append(endings, ending{at: started.Add(runFor), exitCode: code})
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		endings = append(endings, ending{started.Add(time.Duration(*seconds) * time.Second), stoppedCode, "DeadlineExceeded"})
	}
	return endings
}

func exitCodeOf(pod *corev1.Pod) int32 {
	code, err := strconv.ParseUint(pod.Annotations[v1alpha1.AnnotationSandboxExitCode], 10, 8)
	if err != nil {
		return 0
	}
	return int32(code)
}

func describeContainers(status *corev1.PodStatus, pod *corev1.Pod, exitCode int32, now time.Time) {
	running := status.Phase == corev1.PodRunning
	ready := running && pod.Annotations[v1alpha1.AnnotationSandboxReady] != "false"
	started := *status.StartTime

	lasting := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	if !running {
		lasting = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: metav1.NewTime(now)}}
		if exitCode != 0 {
			lasting.Terminated.Reason, lasting.Terminated.ExitCode = "Error", exitCode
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
