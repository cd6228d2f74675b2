package why

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// explainAlone covers the states that need no look at the cluster. It returns "" for the others.
func explainAlone(pod *corev1.Pod) (State, string) {
	demand, invalid := request.Demand(pod)
	ours := pod.Spec.SchedulerName == v1alpha1.SchedulerName
	switch {
	case request.Finished(pod):
		return Finished, strings.TrimSpace(fmt.Sprintf("has ended (%s) and holds nothing. %s", pod.Status.Phase, pod.Status.Message))
	case pod.Spec.NodeName != "":
		return Placed, "is on " + pod.Spec.NodeName + describeGrant(pod, demand)
	case invalid != nil && (ours || request.UsesOwnNames(pod)):
		return Invalid, "can never be placed: " + invalid.Error()
	case !ours && (!request.UsesOwnNames(pod) || pod.Spec.SchedulerName != corev1.DefaultSchedulerName):
		message := "is waiting for " + pod.Spec.SchedulerName
		if _, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); scheduled != nil && scheduled.Message != "" {
			message += ", which says: " + scheduled.Message
		}
		if pod.Spec.SchedulerName == corev1.DefaultSchedulerName && (request.Asks(pod, request.ForeignResources()...) || request.PoolNames(nil).AskedBy(pod)) {
			message += " If it is meant for Stowage's nodes and not a device plugin's, create it in a namespace labelled " + v1alpha1.LabelManaged + "=true."
		}
		return OtherScheduler, message
	case !ours:
		return OtherScheduler, "asks " + pod.Spec.SchedulerName + " for a share, which it cannot place; set spec.schedulerName to " + v1alpha1.SchedulerName
	case len(pod.Spec.SchedulingGates) > 0:
		return explainGates(pod)
	}
	return "", ""
}

func explainGates(pod *corev1.Pod) (State, string) {
	var others []string
	for _, gate := range pod.Spec.SchedulingGates {
		if gate.Name != v1alpha1.GateRoom {
			others = append(others, gate.Name)
		}
	}
	gated := "is not considered until its scheduling gates are removed: " + strings.Join(others, ", ")
	if len(others) == len(pod.Spec.SchedulingGates) {
		return Gated, gated
	}
	message := "is waiting while room is made for it"
	if node := roomOf(pod); node != "" {
		message += " on " + node
	}
	message += "; the room is held for it until the pods that it replaces have stopped"
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Rollout" {
		message += fmt.Sprintf(" (see `stowage rollout status %s -n %s`)", owner.Name, pod.Namespace)
	}
	if len(others) > 0 {
		message += ". Even then it " + gated
	}
	return AwaitingRoom, message
}

func roomOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Status.NominatedNodeName, pod.Annotations[v1alpha1.AnnotationRoomOn])
}

func describeGrant(pod *corev1.Pod, demand *placement.Demand) string {
	grant, err := request.Grant(pod)
	if err != nil {
		return ", but " + err.Error()
	}
	var text strings.Builder
	ungranted := len(request.HoldingOf(pod).Ungranted) > 0
	switch {
	case len(grant) > 0 && ungranted:
		text.WriteString("; its cards are up to the node's device plugin")
	case len(grant) > 0, demand == nil && !ungranted:
	case ungranted:
		return " without a grant; its cards are up to the node's device plugin"
	case demand.WantsCards():
		return " without a grant, so it holds no card; " + v1alpha1.SchedulerName + " did not place it"
	case request.PoolNames(nil).AskedBy(pod):
		return " without a grant; its CPUs are up to CPU-Pooler, if the node runs it"
	}
	for _, container := range grant {
		for _, card := range container.Cards {
			fmt.Fprintf(&text, "; %s has %d%% and %s of #%d (%s)", container.Name, card.Percent, placement.FormatMiB(card.MemoryMiB), card.Index, card.Model)
		}
		for _, cores := range container.Cores {
			fmt.Fprintf(&text, "; %s runs on the CPUs %s of the exclusive pool %s", container.Name, cores.CPUs, cores.Pool)
		}
		if shared := container.Shared; shared != nil {
			fmt.Fprintf(&text, "; %s has %s of the shared pool %s", container.Name, placement.SharedPool.Format(shared.MilliCPU), shared.Pool)
		}
		if container.NUMA != nil {
			fmt.Fprintf(&text, "; %s is aligned to NUMA node %d", container.Name, *container.NUMA)
		}
	}
	return text.String()
}
