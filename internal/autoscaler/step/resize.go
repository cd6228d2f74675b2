package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
)

const (
	// growPatience is how long a purchase is sent again before the next best group is tried.
	growPatience = 2 * time.Minute
	// turnLength is how long a request of unknown outcome holds back those of other groups.
	turnLength = time.Minute
)

// Request is the group's status.resize in the cloud's terms.
func Request(object *v1alpha1.NodeGroup) cloud.Resize {
	resize := object.Status.Resize
	return cloud.Resize{Group: object.Status.Cloud.Name, From: int(resize.From), To: int(resize.To), Remove: resize.Remove}
}

// Outcome returns the status that follows from the cloud's answer to [Request].
// If it still has the request, that may yet take effect.
func Outcome(config Config, object *v1alpha1.NodeGroup, answer error, now time.Time) (_ Update, changed bool) {
	r := newRecord(object, now)
	resize := r.Status.Resize
	firstTry := resize.LastError == "" && now.Sub(resize.Since.Time) < turnLength
	switch kind := cloud.KindOf(answer); {
	case answer == nil:
		r.confirmResize()
	case kind.InDoubt() || kind == cloud.Changed || kind == cloud.Unauthorized && !firstTry:
		// This try or an earlier one may have arrived, which the next reading of the cloud tells.
		resize.LastError = clip(answer.Error())
	default:
		r.failResize(config.Backoff, answer.Error())
	}
	return r.update()
}

func (r *record) requestResize(from, to int, remove []string) {
	r.Status.Resize = &v1alpha1.GroupResize{From: int32(from), To: int32(to), Remove: remove, Since: r.now}
}

func (r *record) confirmResize() {
	resize := r.Status.Resize
	r.Status.Resize, r.Status.Size = nil, resize.To
	switch nodes := r.nodesIn(v1alpha1.RemovalRequested); {
	case resize.To > resize.From:
		r.Status.Orders = append(r.Status.Orders, v1alpha1.NodeOrder{Servers: resize.To - resize.From, Since: r.now})
	case len(nodes) > 0:
		r.advance(v1alpha1.RemovalRequested, v1alpha1.RemovalConfirmed)
		r.note(v1alpha1.ActionScaleDown, "Shrunk from %d to %d, by removing %s", resize.From, resize.To, list(nodes))
	default:
		r.Status.Orders = withoutServers(r.Status.Orders, len(resize.Remove), true)
	}
}

func (r *record) failResize(backoff Backoff, cause string) {
	switch resize := r.Status.Resize; {
	case resize.To > resize.From:
		r.backOff(backoff, cause)
	case len(r.nodesIn(v1alpha1.RemovalRequested)) > 0:
		r.note(v1alpha1.ActionScaleDownFailed, "Could not shrink from %d to %d: %s", resize.From, resize.To, cause)
	default:
		r.note(v1alpha1.ActionCleanUpFailed, "Could not remove %s: %s", list(resize.Remove), cause)
	}
	r.dropResize()
}

func (r *record) dropResize() {
	r.Status.Size, r.Status.Resize = r.Status.Resize.From, nil
	r.unlist(r.nodesIn(v1alpha1.RemovalRequested)...)
}

// followResize settles a request whose outcome was not known, if it is by now.
func (p *pass) followResize(g *group) {
	resize := g.Status.Resize
	if resize == nil {
		return
	}
	p.listLatecomers(g)
	// A node stays closed for long, since a removal that arrives late would take its new pods with it.
	patience := p.Provision
	if resize.To > resize.From {
		patience = min(patience, growPatience)
	}
	switch size := int32(g.cloud.Size); {
	case size == resize.To:
		g.confirmResize()
	case size != resize.From && resize.To > resize.From:
		g.dropResize() // the waiting pods are looked at afresh
	case size != resize.From:
		// The request may have come before the other one, so the nodes are watched as if it had.
		g.Status.Resize = nil
		g.advance(v1alpha1.RemovalRequested, v1alpha1.RemovalConfirmed)
		g.note(v1alpha1.ActionScaleDownFailed, "Somebody else has resized the group to %d while it was to go from %d to %d", size, resize.From, resize.To)
	case p.past(resize.Since, patience):
		g.failResize(p.Backoff, strings.TrimSuffix(fmt.Sprintf("the cloud has not confirmed the resize in %s: %s", patience, resize.LastError), ": "))
	}
}

// listLatecomers closes the nodes of servers that have joined since they were given up on.
func (p *pass) listLatecomers(g *group) {
	for _, node := range p.nodesOf(g.Status.Resize.Remove) {
		if g.removal(node.Name) == nil {
			g.Status.Removals = append(g.Status.Removals, v1alpha1.NodeRemoval{
				Node: node.Name, Instance: p.Cloud.Members[node.Name].Instance, Phase: v1alpha1.RemovalRequested, Since: g.now,
			})
		}
	}
}

// chooseSends has the cloud work on one request at a time, the oldest first.
func (p *pass) chooseSends() {
	if p.hold != nil {
		return
	}
	for _, g := range p.groups {
		if g.Status.Resize == nil {
			continue
		}
		nodes := p.nodesOf(g.Status.Resize.Remove)
		if pods := p.podsStillOn(nodes); len(pods) > 0 {
			g.Status.Resize.LastError = clip("it is held back, since it would remove " + podList(pods))
		} else if !slices.ContainsFunc(nodes, isOpen) { // otherwise this pass closes it
			p.plan.Sends = append(p.plan.Sends, g.NodeGroup)
		}
	}
	// One that has had its turn goes last, so that a group that the cloud chokes on does not stop the rest.
	slices.SortStableFunc(p.plan.Sends, func(a, b *v1alpha1.NodeGroup) int {
		first, second := a.Status.Resize, b.Status.Resize
		if p.past(first.Since, turnLength) || p.past(second.Since, turnLength) {
			first, second = second, first
		}
		// Times are stored to the second. Of two that are as old, the one that has been tried may be with the cloud.
		return cmp.Or(first.Since.Compare(second.Since.Time), min(1, len(second.LastError))-min(1, len(first.LastError)))
	})
}

func isOpen(node *corev1.Node) bool { return removingTaint(node) == nil }

// nodesOf returns the servers' nodes as they were observed.
func (p *pass) nodesOf(instances []string) (nodes []*corev1.Node) {
	if len(instances) == 0 {
		return nil
	}
	for _, node := range p.Nodes {
		if slices.Contains(instances, p.Cloud.Members[node.Name].Instance) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// podsStillOn finds those that have come since a removal was decided on: a pod
// may tolerate the taint, and a server that was given up on may have joined.
func (p *pass) podsStillOn(nodes []*corev1.Node) (pods []*corev1.Pod) {
	for _, node := range nodes {
		for _, pod := range p.podsOn[node.Name] {
			if !decide.LeftBehind(pod) && (pod.DeletionTimestamp == nil || template.Ready(node)) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}
