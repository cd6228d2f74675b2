package decide

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// budgets foresees what the Eviction API will answer. It is by namespace.
type budgets map[string][]*budget

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// left is what remains once the nodes found so far have gone.
	left int32
}

func budgetsOf(from []*policyv1.PodDisruptionBudget) budgets {
	all := budgets{}
	for _, pdb := range from {
		// The Eviction API too passes over a budget whose selector is invalid.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			all[pdb.Namespace] = append(all[pdb.Namespace], &budget{pdb, selector, pdb.Status.DisruptionsAllowed})
		}
	}
	return all
}

func (all budgets) over(pod *corev1.Pod) (over []*budget) {
	for _, b := range all[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			over = append(over, b)
		}
	}
	return over
}

// charges reports whether evicting the pod takes a disruption.
func (b *budget) charges(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodPending {
		return false
	}
	healthy := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return podutil.IsPodReady(pod) || !healthy && ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") != policyv1.AlwaysAllow
}

// forbid says why one node's pods cannot be evicted. One disruption is enough
// for several, since a drain waits for each replacement.
func (all budgets) forbid(pods []*corev1.Pod) string {
	for _, pod := range pods {
		switch over := all.over(pod); {
		case len(over) > 1 && pod.Status.Phase != corev1.PodPending:
			return nameOf(pod) + " has several disruption budgets, and so cannot be evicted"
		case len(over) == 1 && over[0].charges(pod) && over[0].left <= 0:
			return "the disruption budget " + over[0].Name + " has nothing left for " + nameOf(pod)
		}
	}
	return ""
}

func (all budgets) spend(pods []*corev1.Pod) {
	for _, pod := range pods {
		for _, b := range all.over(pod) {
			if b.charges(pod) {
				b.left--
			}
		}
	}
}
