package decide

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"stowage.dev/stowage/api/v1alpha1"
)

// tie is a hard rule by which a pod's node depends on where other pods are.
type tie struct {
	// selector is nil if any pod of the namespace may count.
	selector *metav1.LabelSelector
	// ownKeys are labels whose values the rule takes from the pod itself.
	ownKeys      []string
	anyNamespace bool
	// local rules look at nothing but the node in question.
	local bool
}

func tiesOf(pod *corev1.Pod) (ties []tie) {
	addTerms := func(terms []corev1.PodAffinityTerm, repels bool) {
		for _, t := range terms {
			ties = append(ties, tie{
				selector: t.LabelSelector, ownKeys: slices.Concat(t.MatchLabelKeys, t.MismatchLabelKeys),
				anyNamespace: len(t.Namespaces) > 0 || t.NamespaceSelector != nil,
				local:        repels && t.TopologyKey == corev1.LabelHostname,
			})
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		addTerms(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, false)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		addTerms(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, true)
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if isHard(c) {
			ties = append(ties, tie{selector: c.LabelSelector, ownKeys: c.MatchLabelKeys})
		}
	}
	if _, ok := pod.Annotations[v1alpha1.AnnotationConstraints]; ok {
		ties = append(ties, tie{})
	}
	return ties
}

func isHard(c corev1.TopologySpreadConstraint) bool {
	return c.WhenUnsatisfiable != corev1.ScheduleAnyway
}

// watcher is a pod's rule that looks beyond the pod's own node.
type watcher struct {
	namespace string // empty for all
	selector  labels.Selector
}

func watchersOf(pod *corev1.Pod) (watchers []watcher) {
	for _, t := range tiesOf(pod) {
		if t.local {
			continue
		}
		w := watcher{pod.Namespace, labels.Everything()}
		if selector, err := metav1.LabelSelectorAsSelector(t.selector); err == nil && t.selector != nil {
			w.selector = selector
		}
		if t.anyNamespace {
			w.namespace = ""
		}
		watchers = append(watchers, w)
	}
	return watchers
}

func (w watcher) sees(pod *corev1.Pod) bool {
	return (w.namespace == "" || w.namespace == pod.Namespace) && w.selector.Matches(labels.Set(pod.Labels))
}
