package step

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/request"
)

const annotationEvictDaemon = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"

// followRemovals ends the removals that are done, and those that cannot be.
func (p *pass) followRemovals(g *group) {
	if draining, cause := g.nodesIn(v1alpha1.RemovalDraining), cmp.Or(p.hold, p.switchedOff()); cause != nil && len(draining) > 0 {
		g.unlist(draining...)
		g.note(v1alpha1.ActionDrainCancelled, "Keeping %s, since %s", list(draining), cause.message)
	}
	for _, removal := range slices.Clone(g.Status.Removals) {
		// A later node may have taken the name.
		member, there := p.Cloud.Members[removal.Node]
		if (!there || cmp.Or(member.Instance, removal.Instance) != removal.Instance) && removal.Phase != v1alpha1.RemovalRequested {
			g.unlist(removal.Node)
		}
	}
	confirmed := g.nodesIn(v1alpha1.RemovalConfirmed)
	awaited := ordered(g.Status.Orders, true) + ordered(g.Status.Orders, false)
	if len(confirmed) > 0 && g.cloud.State == cloud.GroupFailed && g.cloud.Size >= len(g.members)+awaited {
		g.unlist(confirmed...)
		g.note(v1alpha1.ActionScaleDownFailed, "The cloud has taken back the removal of %s: %s", list(confirmed), g.cloud.Failure)
		return
	}
	for _, name := range confirmed {
		switch node, overdue := p.nodes[name], p.past(g.removal(name).Since, p.Provision); {
		case !template.Ready(node):
			// It is never opened again: a Node without a server would hide a server without a Node.
			if (overdue || !g.changing()) && !p.standsBack() { // where a cloud controller runs, it does this too
				p.plan.Remains = append(p.plan.Remains, node)
			}
		case overdue && !g.changing():
			g.unlist(name)
			g.note(v1alpha1.ActionScaleDownFailed, "%s is still there %s after the cloud was told to remove it; check which server has gone instead", name, p.Provision)
		}
	}
}

// changing reports whether the cloud is at work on the group. A server that never boots would have it say so for good.
func (g *group) changing() bool {
	return g.cloud.State == cloud.GroupChanging && ordered(g.Status.Orders, true) == 0
}

// shrinking reports whether the cloud is still removing servers, which a request to grow could stop.
func (g *group) shrinking() bool {
	return len(g.nodesIn(v1alpha1.RemovalConfirmed)) > 0 && g.changing()
}

// shrinkPatience is how long pods wait for a group to finish shrinking before the next best is tried.
const shrinkPatience = 3 * time.Minute

func (p *pass) shrinksSlowly(g *group) bool {
	if resize := g.Status.Resize; resize != nil {
		return resize.To < resize.From && p.past(resize.Since, shrinkPatience)
	}
	return g.shrinking() && slices.ContainsFunc(g.Status.Removals, func(r v1alpha1.NodeRemoval) bool { return p.past(r.Since, shrinkPatience) })
}

// settled reports whether each of the group's servers is a node, and each node a
// server. Named a server that has gone, Heat removes another. Beside one that has
// no id, Cluster API's driver fails halfway, and its marks decide a later removal.
func (g *group) settled() bool {
	return g.Status.Resize == nil && g.coming()+g.absent()+g.surplus == 0 && g.cloud.State != cloud.GroupUnusable && !g.changing()
}

// drain empties the nodes that are listed, and asks for each group's together once all are empty.
func (p *pass) drain() {
	for _, g := range p.groups {
		var empty []string
		for _, name := range g.nodesIn(v1alpha1.RemovalDraining) {
			if p.drainNode(g, *g.removal(name)) {
				empty = append(empty, g.removal(name).Instance)
			}
		}
		if len(empty) > 0 && len(empty) == len(g.nodesIn(v1alpha1.RemovalDraining)) && g.settled() {
			g.advance(v1alpha1.RemovalDraining, v1alpha1.RemovalRequested)
			g.requestResize(g.cloud.Size, g.cloud.Size-len(empty), empty)
		}
	}
}

// proveAgain cancels the drains whose nodes a waiting pod needs, and those whose
// pods have lost their room elsewhere, or may no longer be moved. Disruption budgets are left to the Eviction API, since
// the drain's own evictions use them up for a while.
func (p *pass) proveAgain(ctx context.Context) error {
	var draining []string
	for _, g := range p.groups {
		draining = append(draining, g.nodesIn(v1alpha1.RemovalDraining)...)
	}
	if len(draining) == 0 {
		return nil
	}
	world := p.world()
	for i, g := range p.groups {
		nodes := g.nodesIn(v1alpha1.RemovalDraining)
		world.Groups[i].Nodes, world.Groups[i].Size = append(world.Groups[i].Nodes, nodes...), world.Groups[i].Size+len(nodes)
	}
	rules := p.Rules
	rules.SkipSystemPods = false // it was their budgets that let them move
	found, err := decide.Shrink(ctx, world, draining, rules)
	if err != nil {
		return err
	}
	for _, kept := range found.Kept {
		g := p.groupNamed(kept.Group)
		g.unlist(kept.Node)
		g.note(v1alpha1.ActionDrainCancelled, "%s stays because %s", kept.Node, kept.Why)
	}
	p.applyTaints()
	return nil
}

// drainNode reports whether the node is empty, and will stay so.
func (p *pass) drainNode(g *group, removal v1alpha1.NodeRemoval) (empty bool) {
	staying, leaving := p.occupants(removal)
	switch {
	case len(staying) > 0 && !decide.LeftBehind(staying[0]) && p.past(removal.Since, p.Eviction):
		g.unlist(removal.Node)
		g.note(v1alpha1.ActionScaleDownFailed, "%s stays, since %s could not be evicted in %s; see the disruption budgets", removal.Node, podList(staying), p.Eviction)
		return false
	case p.past(removal.Since, p.Eviction+p.Termination):
		g.unlist(removal.Node)
		cause := "the group has not settled"
		if left := slices.Concat(staying, leaving); len(left) > 0 {
			cause = podList(left) + " did not end"
		}
		g.note(v1alpha1.ActionScaleDownFailed, "%s stays, since %s in %s", removal.Node, cause, p.Eviction+p.Termination)
		return false
	}
	// Until the scheduler has seen the taint, it may bind pods here, the evicted ones' successors too.
	observed := p.Nodes[slices.IndexFunc(p.Nodes, func(n *corev1.Node) bool { return n.Name == removal.Node })]
	if taint := removingTaint(observed); taint == nil || taint.TimeAdded == nil || !p.past(*taint.TimeAdded, p.AfterTaint) {
		return false
	}
	p.plan.Evictions = append(p.plan.Evictions, staying...)
	// No kubelet ends the pods of a node that is down.
	return len(staying) == 0 && (len(leaving) == 0 || !template.Ready(observed))
}

// occupants returns the pods that are yet to be evicted, and those that have been and still run.
func (p *pass) occupants(removal v1alpha1.NodeRemoval) (staying, leaving []*corev1.Pod) {
	var daemons []*corev1.Pod
	for _, pod := range p.podsOn[removal.Node] {
		// A DaemonSet that tolerates the taint replaces its pod, and that one is left.
		asks := pod.Annotations[annotationEvictDaemon] == "true" && pod.CreationTimestamp.Before(&removal.Since)
		switch daemon := decide.LeftBehind(pod); {
		case request.Finished(pod) || daemon && !asks:
		case pod.DeletionTimestamp != nil:
			leaving = append(leaving, pod)
		case daemon:
			daemons = append(daemons, pod)
		default:
			staying = append(staying, pod)
		}
	}
	if len(staying)+len(leaving) == 0 { // the others may need the daemons to the last
		staying = daemons
	}
	return staying, leaving
}
