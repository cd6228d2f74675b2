package step

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

func (c *Cluster) podsOf(workload string) (pods []*corev1.Pod) {
	for i := range c.Pods {
		// An agent that its kubelet has refused, as under disk pressure, stands for its node until the DaemonSet tries again.
		if pod := &c.Pods[i]; pod.Labels[manifests.LabelName] == workload && (workload == string(manifests.Agent) || !request.Finished(pod)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func revisionOf(template *corev1.PodTemplateSpec) string {
	return template.Annotations[manifests.AnnotationRevision]
}

func isOf(pod *corev1.Pod, revision string) bool {
	return pod.Annotations[manifests.AnnotationRevision] == revision
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	ready := conditionOf(pod, corev1.PodReady)
	return ready.LastTransitionTime.Time, ready.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
}

type tally struct {
	v1alpha1.ComponentStatus
	updatedAndReady int32
}

func newTally(workload string, desired int32) tally {
	return tally{ComponentStatus: v1alpha1.ComponentStatus{Name: shortName(workload), Desired: desired}}
}

func shortName(workload string) string { return strings.TrimPrefix(workload, "stowage-") }

func (t *tally) add(updated, ready bool) {
	if updated {
		t.Updated++
	}
	if ready {
		t.Ready++
	}
	if updated && ready {
		t.updatedAndReady++
	}
}
