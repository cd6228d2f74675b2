package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// nodeOf also knows the node of a DaemonSet's pod that is not bound yet.
func nodeOf(pod *corev1.Pod) string {
	if affinity := pod.Spec.Affinity; pod.Spec.NodeName == "" && affinity != nil && affinity.NodeAffinity != nil {
		for _, term := range cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{}).NodeSelectorTerms {
			for _, field := range term.MatchFields {
				if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return pod.Spec.NodeName
}

// ailment says why a pod is not ready.
func ailment(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "is stopping"
	}
	if pod.Status.Phase == corev1.PodFailed {
		return "has failed: " + cmp.Or(pod.Status.Message, pod.Status.Reason)
	}
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return "is not scheduled: " + scheduled.Message
	}
	for _, c := range pod.Status.ContainerStatuses {
		if last := c.LastTerminationState.Terminated; last != nil && c.State.Running == nil {
			log := strings.TrimSpace(last.Message)
			return fmt.Sprintf("keeps exiting with code %d: %s", last.ExitCode, cmp.Or(causeIn(log), last.Reason))
		}
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			return fmt.Sprintf("cannot start (%s): %s", waiting.Reason, waiting.Message)
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "is not ready"
	}
	return "is starting"
}

// causeIn returns the error that a program has exited with, or else its last words.
func causeIn(log string) string {
	if i := strings.LastIndex(log, "Error: "); i >= 0 {
		line, _, _ := strings.Cut(log[i:], "\n")
		return line
	}
	return log[strings.LastIndex(log, "\n")+1:]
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

// deployment is one component beside the agent. Live is nil if it does not exist.
type deployment struct {
	wanted, live *appsv1.Deployment
	pods         []*corev1.Pod
}

func (d deployment) applied() bool {
	return d.live != nil && revisionOf(&d.live.Spec.Template) == revisionOf(&d.wanted.Spec.Template)
}

func (d deployment) rolledOut() bool {
	replicas := *d.wanted.Spec.Replicas
	return d.applied() && d.live.Status.ObservedGeneration >= d.live.Generation &&
		d.live.Status.Replicas == replicas && d.status().updatedAndReady == replicas
}

func (d deployment) updatedPods() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(d.pods), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !isOf(pod, revisionOf(&d.wanted.Spec.Template))
	})
}

func (d deployment) status() tally {
	t := newTally(d.wanted.Name, *d.wanted.Spec.Replicas)
	for _, pod := range d.pods {
		if _, ready := readySince(pod); pod.DeletionTimestamp == nil {
			t.add(isOf(pod, revisionOf(&d.wanted.Spec.Template)), ready)
		}
	}
	return t
}
