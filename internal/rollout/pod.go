package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/room"
	"stowage.dev/stowage/internal/rollout/step"
)

// bookkeeping is the annotations that a template saved from a running pod must not pass on.
var bookkeeping = []string{
	v1alpha1.AnnotationRestarts, v1alpha1.AnnotationRoomOn, v1alpha1.AnnotationReplaces,
	v1alpha1.AnnotationResizingTo, v1alpha1.AnnotationResizedAt, v1alpha1.AnnotationResizeRefused,
}

func newPod(rollout *v1alpha1.Rollout, from *revision.Revision) *corev1.Pod {
	template := from.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: rollout.Namespace, GenerateName: rollout.Name + "-", OwnerReferences: []metav1.OwnerReference{revision.Owner(rollout)},
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	}
	pod.Spec.SchedulerName, pod.Spec.RestartPolicy = v1alpha1.SchedulerName, step.PodRestartPolicy(rollout.Spec.Restart)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelRevision, from.Name)
	if !metav1.HasLabel(pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey) {
		// Templates written for a Deployment name it in their matchLabelKeys.
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = from.Hash()
	}
	for _, key := range bookkeeping {
		delete(pod.Annotations, key)
	}
	return pod
}

// podOf returns nil if there is no such revision.
func (p *pass) podOf(name string) *corev1.Pod {
	if from := p.history.Named(name); from != nil {
		return newPod(p.rollout, from)
	}
	return nil
}

func (p *pass) plannedPod(planned step.NewPod) *corev1.Pod {
	pod := p.podOf(planned.Revision)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationInstance, strconv.Itoa(planned.Instance))
	if planned.Restarts > 0 {
		pod.Annotations[v1alpha1.AnnotationRestarts] = strconv.Itoa(int(planned.Restarts))
	}
	if planned.Hold == nil || pod.Spec.NodeName != "" {
		return pod
	}
	var replaces []string
	for _, uid := range planned.Hold.Replaces {
		replaces = append(replaces, string(uid))
	}
	slices.Sort(replaces)
	pod.Annotations[v1alpha1.AnnotationRoomOn], pod.Annotations[v1alpha1.AnnotationReplaces] = planned.Hold.Node, strings.Join(replaces, ",")
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.GateRoom})
	return pod
}

func isOurGate(gate corev1.PodSchedulingGate) bool { return gate.Name == v1alpha1.GateRoom }

// see reduces a pod to what a step needs to know.
func (p *pass) see(pod *corev1.Pod) *step.Pod {
	seen := &step.Pod{
		Name: pod.Name, UID: pod.UID, Revision: pod.Labels[v1alpha1.LabelRevision], Created: pod.CreationTimestamp.Time,
		Instance: int(number(pod, v1alpha1.AnnotationInstance)), Restarts: number(pod, v1alpha1.AnnotationRestarts),
		Node: pod.Spec.NodeName, Unschedulable: room.Unschedulable(pod), Resize: p.resizeOf(pod),
	}
	if ready := podutil.GetPodReadyCondition(pod.Status); ready != nil && ready.Status == corev1.ConditionTrue {
		if seen.ReadySince = ready.LastTransitionTime.Time; seen.ReadySince.IsZero() {
			seen.ReadySince = seen.Created
		}
	}
	if pod.DeletionTimestamp != nil {
		seen.GoneBy = pod.DeletionTimestamp.Time
	}
	if text := pod.Annotations[v1alpha1.AnnotationResizedAt]; text != "" {
		seen.ResizedAt, _ = time.Parse(time.RFC3339, text) // zero if it has been garbled
	}
	seen.End, seen.EndedAt = endOf(pod, p.rollout.Spec.Restart.Policy)

	seen.Gated = slices.ContainsFunc(pod.Spec.SchedulingGates, isOurGate)
	if node := pod.Annotations[v1alpha1.AnnotationRoomOn]; seen.Node == "" && (node != "" || seen.Gated) {
		seen.Hold, seen.Nominated = &step.Hold{Node: node}, node != "" && pod.Status.NominatedNodeName == node
		for uid := range strings.SplitSeq(pod.Annotations[v1alpha1.AnnotationReplaces], ",") {
			seen.Hold.Replaces = append(seen.Hold.Replaces, types.UID(uid))
		}
	}
	return seen
}

// number is 0 for an annotation that is absent or has been garbled.
func number(pod *corev1.Pod, annotation string) int32 {
	// Most are absent, and parsing "" would allocate an error for each pod at every step.
	n, err := strconv.ParseUint(cmp.Or(pod.Annotations[annotation], "0"), 10, 30)
	if err != nil {
		return 0
	}
	return int32(n)
}

func endOf(pod *corev1.Pod, policy corev1.RestartPolicy) (step.End, time.Time) {
	at, exited, crashed := pod.CreationTimestamp.Time, false, false
	for _, status := range pod.Status.ContainerStatuses {
		if ended := status.State.Terminated; ended != nil {
			exited, crashed = true, crashed || ended.ExitCode != 0
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && ended.FinishedAt.After(at) {
			at = ended.FinishedAt.Time
		}
	}
	_, disruption := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget)
	disrupted := disruption != nil && disruption.Status == corev1.ConditionTrue
	switch {
	case pod.Status.Phase == corev1.PodSucceeded && !disrupted:
		return step.Succeeded, at
	// Only the kubelet gives a reason, when it evicts or rejects a pod, or ends it at its own deadline.
	case request.Finished(pod) && (disrupted || pod.Status.Reason != "" && pod.Status.Reason != "DeadlineExceeded"):
		return step.Evicted, at
	case pod.Status.Phase == corev1.PodFailed:
		return step.Failed, at
	// With the kubelet's restarts off, a pod that has lost one container would linger as long as the others.
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever && policy != corev1.RestartPolicyNever && (crashed || exited && policy == corev1.RestartPolicyAlways):
		return step.Failed, at
	}
	return step.NotEnded, time.Time{}
}
