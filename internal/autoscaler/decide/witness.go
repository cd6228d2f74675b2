package decide

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// findWitnesses gives each offer its group's newest node, if that is idle and
// all that the template promises. A template knows nothing of static pods, or of
// what admission adds to daemons, so a pod that it takes and every real node
// refuses would otherwise buy one node after another.
func (g *grower) findWitnesses(queue []*asker) {
	busy := sets.New[string]()
	for _, pod := range g.world.Pods {
		if !LeftBehind(pod) {
			busy.Insert(pod.Spec.NodeName, pod.Status.NominatedNodeName)
		}
	}
	for _, a := range queue {
		busy.Insert(a.node)
	}
	for _, o := range g.offers {
		var newest machine
		for _, name := range o.Nodes {
			if m := g.machines[name]; m.Node != nil && (newest.Node == nil || !m.CreationTimestamp.Before(&newest.CreationTimestamp)) {
				newest = m
			}
		}
		if newest.Node != nil && !busy.Has(newest.Name) && !newest.closed() && newest.livesUpTo(o.Template) {
			o.witness = newest.Node
		}
	}
}

func (m machine) livesUpTo(template *v1alpha1.ResolvedNode) bool {
	if m.inventory != nil && request.DiscoveryFails(m.inventory) {
		return false
	}
	node := TemplateOf(m.Node, m.inventory)
	for name, amount := range template.Allocatable {
		if amount.Cmp(node.Allocatable[name]) > 0 {
			return false
		}
	}
	unforeseen := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(template.Taints, func(t corev1.Taint) bool {
			return t.MatchTaint(&taint) && t.Value == taint.Value
		})
	}
	alike := func(a, b v1alpha1.GPU) bool {
		return a.Model == b.Model && a.MemoryMiB == b.MemoryMiB && a.Healthy == b.Healthy && a.MIG == b.MIG
	}
	return labels.SelectorFromValidatedSet(template.Labels).Matches(labels.Set(node.Labels)) && !slices.ContainsFunc(node.Taints, unforeseen) &&
		slices.EqualFunc(template.GPUs, node.GPUs, alike) && equality.Semantic.DeepEqual(template.CPUPools, node.CPUPools)
}
