package room

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// likelyPod stands in where a dry run returns no pod. It repeats what admission did to the newest of the Rollout's pods.
func (r *Room) likelyPod(revision string) *corev1.Pod {
	pod := r.NewPod(revision)
	coredefaults.SetObjectDefaults_Pod(pod)
	var sibling *corev1.Pod
	for _, other := range r.Pods {
		if sibling == nil || other.CreationTimestamp.After(sibling.CreationTimestamp.Time) {
			sibling = other
		}
	}
	if sibling == nil {
		return pod
	}
	if asked := r.NewPod(sibling.Labels[v1alpha1.LabelRevision]); asked != nil {
		coredefaults.SetObjectDefaults_Pod(asked)
		repeatAdmission(&pod.Spec, &asked.Spec, &sibling.Spec)
	}
	return pod
}

// repeatAdmission gives a spec what admission added to asked to make got.
func repeatAdmission(spec, asked, got *corev1.PodSpec) {
	if spec.PriorityClassName == asked.PriorityClassName {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = got.PriorityClassName, got.Priority, got.PreemptionPolicy
	}
	if spec.RuntimeClassName != nil && got.RuntimeClassName != nil && *spec.RuntimeClassName == *got.RuntimeClassName {
		spec.Overhead = got.Overhead
	}
	for key, value := range got.NodeSelector {
		if _, own := asked.NodeSelector[key]; !own && spec.NodeSelector[key] == "" {
			spec.NodeSelector = with(spec.NodeSelector, key, value)
		}
	}
	spec.Tolerations = append(spec.Tolerations, got.Tolerations[min(len(asked.Tolerations), len(got.Tolerations)):]...)
	spec.Containers = repeatOnContainers(spec.Containers, asked.Containers, got.Containers)
	spec.InitContainers = repeatOnContainers(spec.InitContainers, asked.InitContainers, got.InitContainers)
}

func repeatOnContainers(containers, asked, got []corev1.Container) []corev1.Container {
	for _, admitted := range got {
		named := func(c corev1.Container) bool { return c.Name == admitted.Name }
		was, is := slices.IndexFunc(asked, named), slices.IndexFunc(containers, named)
		switch {
		case was < 0 && is < 0:
			containers = append(containers, admitted)
		case was >= 0 && is >= 0:
			own := &containers[is].Resources
			own.Requests = withDefaults(own.Requests, asked[was].Resources.Requests, admitted.Resources.Requests)
			own.Limits = withDefaults(own.Limits, asked[was].Resources.Limits, admitted.Resources.Limits)
		}
	}
	return containers
}

func withDefaults(own, asked, got corev1.ResourceList) corev1.ResourceList {
	for name, amount := range got {
		_, wasAsked := asked[name]
		if _, isAsked := own[name]; !wasAsked && !isAsked {
			own = with(own, name, amount)
		}
	}
	return own
}

func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}
