package step

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
)

func (p *pass) indexCluster() {
	p.nodes, p.inventories, p.podsOn = map[string]*corev1.Node{}, map[string]*v1alpha1.NodeInventory{}, map[string][]*corev1.Pod{}
	for _, node := range p.Nodes {
		p.nodes[node.Name] = node
	}
	for _, inventory := range p.Inventories {
		p.inventories[inventory.Name] = inventory
	}
	for _, pod := range p.Pods {
		p.podsOn[pod.Spec.NodeName] = append(p.podsOn[pod.Spec.NodeName], pod)
	}
}

// edit returns the node, to be changed. It shares its status with the observed one.
func (p *pass) edit(name string) *corev1.Node {
	node := *p.nodes[name]
	node.ObjectMeta, node.Spec.Taints = *node.ObjectMeta.DeepCopy(), slices.Clone(node.Spec.Taints)
	p.nodes[name] = &node
	return &node
}

// edits puts first those that close or open a node, since a pass may not get to all.
func (p *pass) edits() (edits []Edit) {
	for _, before := range p.Nodes {
		after, same := p.nodes[before.Name], equality.Semantic.DeepEqual
		if after != before && (!same(before.ObjectMeta, after.ObjectMeta) || !same(before.Spec, after.Spec)) {
			edits = append(edits, Edit{before, after})
		}
	}
	urgency := func(e Edit) int {
		if (removingTaint(e.Before) == nil) != (removingTaint(e.After) == nil) {
			return 0
		}
		return 1
	}
	slices.SortFunc(edits, func(a, b Edit) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.Before.Name, b.Before.Name))
	})
	return edits
}

func isRemoving(taint corev1.Taint) bool {
	return taint.Key == v1alpha1.TaintRemoving && taint.Value == v1alpha1.TaintRemovingValue
}

func removingTaint(node *corev1.Node) *corev1.Taint {
	if i := slices.IndexFunc(node.Spec.Taints, isRemoving); i >= 0 {
		return &node.Spec.Taints[i]
	}
	return nil
}

// applyTaints closes the nodes that are listed for removal, and opens all others.
func (p *pass) applyTaints() {
	listed := map[string]bool{}
	for _, g := range slices.Concat(p.groups, p.others) {
		for _, removal := range g.Status.Removals {
			listed[removal.Node] = true
		}
	}
	for name, node := range p.nodes {
		switch closed := removingTaint(node) != nil; {
		case listed[name] && !closed:
			// An earlier autoscaler may have left a taint of this key, and a node can have only one.
			p.untaint(name, v1alpha1.TaintRemoving)
			spec, taint := &p.edit(name).Spec, decide.RemovingTaint()
			taint.TimeAdded = new(metav1.NewTime(p.Now))
			spec.Taints = append(spec.Taints, taint)
		case closed && !listed[name]:
			p.untaint(name, v1alpha1.TaintRemoving)
			p.untaint(name, v1alpha1.TaintUnneeded) // it has to prove unneeded afresh
		}
	}
}

// markUnneeded marks these nodes, and no others. A mark that is there keeps its time.
func (p *pass) markUnneeded(unneeded []decide.Removal) {
	wanted := map[string]bool{}
	for _, removal := range unneeded {
		wanted[removal.Node] = true
	}
	for name, node := range p.nodes {
		if _, marked := decide.MarkedSince(node); wanted[name] && marked {
			continue
		}
		if p.untaint(name, v1alpha1.TaintUnneeded); wanted[name] {
			spec := &p.edit(name).Spec
			spec.Taints = append(spec.Taints, decide.Mark(p.Now))
		}
	}
}

func (p *pass) untaint(name, key string) {
	hasKey := func(taint corev1.Taint) bool { return taint.Key == key }
	if slices.ContainsFunc(p.nodes[name].Spec.Taints, hasKey) {
		spec := &p.edit(name).Spec
		spec.Taints = slices.DeleteFunc(spec.Taints, hasKey)
	}
}
