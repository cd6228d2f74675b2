package step

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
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

// survey sorts a group's nodes into those that have arrived and those that are
// starting, and works out from them what its next one will be like.
func (p *pass) survey(g *group) {
	p.resolveTemplate(g)
	var model string
	for _, name := range g.members {
		if removal := g.removal(name); removal != nil && removal.Phase == v1alpha1.RemovalConfirmed {
			continue
		}
		p.furnish(g, name)
		node := p.nodes[name]
		young := !p.past(node.CreationTimestamp, p.Provision)
		works := template.Arrived(node, p.inventories[name], g.template, p.Cloud.GPULabel)
		if young && !works && g.removal(name) == nil {
			g.starting = append(g.starting, name)
			continue
		}
		g.arrived = append(g.arrived, name)
		// An old node may have been changed by hand, in ways that the next will not be.
		if works && !node.Spec.Unschedulable && (young || g.Status.Seen == nil) {
			model = name
		}
	}
	if model != "" {
		g.Status.Seen = template.Learn(p.nodes[model], p.inventories[model])
		p.resolveTemplate(g)
	}
	if g.template != nil {
		g.daemons = template.Daemons(g.template, g.Name, p.DaemonSets)
	}
}

func (p *pass) resolveTemplate(g *group) {
	from := template.Sources{Group: g.Name, Seen: g.Status.Seen, CloudLabels: g.cloud.NodeLabels, Spec: g.Spec.Template, Profiles: p.Profiles}
	if machine, known := p.Cloud.Machines[g.cloud.Name]; known {
		from.Machine = &machine
	}
	g.template, g.gap = template.Resolve(from)
}

// furnish leaves the nodes that are older than the NodeGroup as they are, but for its name.
func (p *pass) furnish(g *group, name string) {
	if p.standsBack() {
		return
	}
	node := p.nodes[name]
	if !metav1.HasLabel(node.ObjectMeta, v1alpha1.LabelNodeGroup) {
		metav1.SetMetaDataLabel(&p.edit(name).ObjectMeta, v1alpha1.LabelNodeGroup, g.Name)
	}
	if !node.CreationTimestamp.Before(&g.CreationTimestamp) && !metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationFromTemplate) {
		template.Furnish(p.edit(name), g.Spec.Template)
	}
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
			spec := &p.edit(name).Spec
			spec.Taints = append(spec.Taints, corev1.Taint{
				Key: v1alpha1.TaintRemoving, Value: v1alpha1.TaintRemovingValue, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(p.Now)),
			})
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
