package rollout

import (
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
)

// resizability remembers its answers, which a step asks for once for each pod.
func (p *pass) resizability() func(from, to string) bool {
	answers := map[[2]string]bool{}
	return func(from, to string) bool {
		answer, known := answers[[2]string{from, to}]
		if !known {
			a, b := p.history.Named(from), p.history.Named(to)
			answer = a != nil && b != nil && resizable(a.Template, b.Template)
			answers[[2]string{from, to}] = answer
		}
		return answer
	}
}

// resizable reports whether resizing a pod of one template gives a pod of the other, without a restart.
func resizable(from, to *corev1.PodTemplateSpec) bool {
	resized, wanted := asPod(from), asPod(to)
	setSizes(&resized.Spec, &wanted.Spec)
	return equality.Semantic.DeepEqual(resized, wanted) && !placedByRevision(&wanted.Spec)
}

// placedByRevision reports whether a pod's selectors take in its revision as it is created. They cannot follow it to the next.
func placedByRevision(spec *corev1.PodSpec) bool {
	var keys []string
	note := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range required {
			keys = slices.Concat(keys, term.MatchLabelKeys, term.MismatchLabelKeys)
		}
		for _, weighted := range preferred {
			keys = slices.Concat(keys, weighted.PodAffinityTerm.MatchLabelKeys, weighted.PodAffinityTerm.MismatchLabelKeys)
		}
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		note(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		note(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.Contains(keys, appsv1.DefaultDeploymentUniqueLabelKey) || slices.Contains(keys, v1alpha1.LabelRevision)
}

// asPod fills in the requests that limits imply.
func asPod(template *corev1.PodTemplateSpec) *corev1.Pod {
	canonical := revision.Canonical(template)
	pod := &corev1.Pod{ObjectMeta: canonical.ObjectMeta, Spec: canonical.Spec}
	coredefaults.SetDefaults_Pod(pod)
	return pod
}

// setSizes copies the CPU and memory that a running container can be given. It removes none: a pod cannot shed a limit.
func setSizes(spec, wanted *corev1.PodSpec) {
	for c := range lasting(spec) {
		for model := range lasting(wanted) {
			if model.Name != c.Name {
				continue
			}
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
				if revision.CheckLiveResize(c, name) == nil {
					copyAmount(&c.Resources.Requests, model.Resources.Requests, name)
					copyAmount(&c.Resources.Limits, model.Resources.Limits, name)
				}
			}
		}
	}
}

func copyAmount(to *corev1.ResourceList, from corev1.ResourceList, name corev1.ResourceName) {
	if amount, ok := from[name]; ok {
		if *to == nil {
			*to = corev1.ResourceList{}
		}
		(*to)[name] = amount
	}
}

// lasting yields the containers that run for as long as the pod.
func lasting(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for c, kind := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
			if (kind == podutil.Containers || podutil.IsRestartableInitContainer(c)) && !yield(c) {
				return
			}
		}
	}
}
