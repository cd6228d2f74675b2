package step

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/template"
)

// survey sorts a group's nodes into those that have arrived and those that are
// starting, and works out from them what its next one will be like.
func (p *pass) survey(g *group) {
	p.resolveTemplate(g)
	var models []*v1alpha1.ResolvedNode
	for _, name := range g.members {
		if removal := g.removal(name); removal != nil && removal.Phase == v1alpha1.RemovalConfirmed {
			continue
		}
		p.furnish(g, name)
		node, inventory := p.nodes[name], p.inventories[name]
		young := !p.past(node.CreationTimestamp, p.Provision)
		works, sound := template.Arrived(node, inventory, g.template, p.Cloud.GPULabel), template.Sound(node, inventory)
		// If a node that came broken filled its order, the same pods would buy one like it after each boot.
		awaited := slices.ContainsFunc(g.Status.Orders, func(o v1alpha1.NodeOrder) bool { return !node.CreationTimestamp.Before(&o.Since) })
		if young && (!works || !sound && awaited) && g.removal(name) == nil {
			g.starting = append(g.starting, name)
			continue
		}
		g.arrived = append(g.arrived, name)
		// An old node may have been changed by hand, in ways that the next will not be.
		if works && sound && (young || g.Status.Seen == nil) {
			models = append(models, template.Learn(node, inventory))
		}
	}
	if len(models) > 0 {
		g.Status.Seen = template.Typical(models)
		p.resolveTemplate(g)
	}
	if g.template != nil {
		g.daemons = template.Daemons(g.template, g.Name, p.DaemonSets)
	}
	p.countSurplus(g)
}

// countSurplus remembers through a purchase how many Nodes were without a server before it.
func (p *pass) countSurplus(g *group) {
	nodes := slices.Concat(g.arrived, g.starting)
	surplus := len(nodes) - g.cloud.Size
	if g.Status.Resize == nil && len(g.Status.Orders) == 0 {
		if g.Status.Surplus = nil; surplus > 0 {
			g.Status.Surplus = &v1alpha1.NodeSurplus{Until: p.nodes[g.members[len(g.members)-1]].CreationTimestamp, Servers: int32(g.cloud.Size)}
		}
	}
	if known := g.Status.Surplus; known != nil {
		older := slices.DeleteFunc(nodes, func(name string) bool { return known.Until.Before(&p.nodes[name].CreationTimestamp) })
		surplus = max(surplus, len(older)-int(known.Servers))
	}
	g.surplus = max(0, surplus)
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
