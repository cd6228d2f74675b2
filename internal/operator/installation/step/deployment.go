package step

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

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
