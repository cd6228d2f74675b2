package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/words"
)

// Backoff is how long a group is passed over after it has failed to grow. It
// doubles from Initial to Max, and starts afresh after Reset without a failure.
type Backoff struct{ Initial, Max, Reset time.Duration }

func (r *record) backOff(config Backoff, cause string) {
	failures := int32(1)
	if last := r.Status.Backoff; last != nil {
		if failures = last.Failures; !r.now.Before(&last.Until) { // what was ordered before the backoff may fail during it
			failures++
		}
	}
	pause := config.Initial
	for i := int32(1); i < failures && pause < config.Max; i++ {
		pause *= 2
	}
	pause = min(pause, config.Max)
	r.Status.Backoff = &v1alpha1.GroupBackoff{Failures: failures, Since: r.now, Until: metav1.NewTime(r.now.Add(pause)), Message: clip(cause)}
	r.note(v1alpha1.ActionScaleUpFailed, "Backed off for %s: %s", pause, cause)
}

// ordered counts the servers of the orders that have failed, or of those that have not.
func ordered(orders []v1alpha1.NodeOrder, failed bool) (servers int) {
	for _, order := range orders {
		if order.Failed == failed {
			servers += int(order.Servers)
		}
	}
	return servers
}

// withoutServers takes up to that many off the failed orders or off the others, the oldest first.
func withoutServers(orders []v1alpha1.NodeOrder, servers int, failed bool) (left []v1alpha1.NodeOrder) {
	for _, order := range orders {
		if order.Failed == failed {
			taken := min(int32(max(0, servers)), order.Servers)
			order.Servers, servers = order.Servers-taken, servers-int(taken)
		}
		if order.Servers > 0 {
			left = append(left, order)
		}
	}
	return left
}

// followOrders keeps the orders equal to the servers that have not arrived, and gives up on those that never will.
func (p *pass) followOrders(g *group) {
	if backoff := g.Status.Backoff; backoff != nil && p.past(backoff.Since, p.Backoff.Reset) && p.past(backoff.Until, 0) {
		g.Status.Backoff = nil
	}
	p.failByCloud(g)
	g.balanceOrders()
	for i := range g.Status.Orders {
		if order := &g.Status.Orders[i]; !order.Failed && p.past(order.Since, p.Provision) {
			order.Failed = true
			g.backOff(p.Backoff, fmt.Sprintf("%s did not become ready for pods in %s", words.Count(int(order.Servers), "server"), p.Provision))
		}
	}
	p.removeStillborn(g)
}

// failByCloud comes before the orders are balanced, which would hide a size that the cloud has taken back.
func (p *pass) failByCloud(g *group) {
	lost, cause := 0, g.cloud.Failure
	for _, instance := range p.withoutNodes(g) {
		if instance.Failure != nil {
			lost, cause = lost+1, instance.Failure
		}
	}
	if lost == 0 && g.cloud.State == cloud.GroupFailed && g.orderedSinceFailure() {
		lost = g.absent() + max(0, int(g.Status.Size)-g.asked()-g.cloud.Size)
	}
	orders := g.Status.Orders
	if lost = min(lost-ordered(orders, true), ordered(orders, false)); lost > 0 {
		g.Status.Orders = append(withoutServers(orders, lost, false), v1alpha1.NodeOrder{Servers: int32(lost), Since: g.now, Failed: true})
		g.backOff(p.Backoff, cause.Message)
	}
}

// orderedSinceFailure is false if the group's state may be that of a request that was refused, beside which earlier servers still boot.
func (g *group) orderedSinceFailure() bool {
	backoff := g.Status.Backoff
	return g.asked() == 0 &&
		(backoff == nil || slices.ContainsFunc(g.Status.Orders, func(o v1alpha1.NodeOrder) bool { return !o.Failed && backoff.Since.Before(&o.Since) }))
}

func (g *group) balanceOrders() {
	orders, absent := g.Status.Orders, g.absent()
	excess := func() int { return ordered(orders, true) + ordered(orders, false) - absent - len(g.starting) }
	// Servers that the cloud has dropped were probably the failed ones; those that have arrived, the others.
	orders = withoutServers(orders, min(excess(), int(g.Status.Size)-g.asked()-g.cloud.Size), true)
	orders = withoutServers(orders, excess(), false)
	orders = withoutServers(orders, excess(), true)
	if unordered := -excess() - len(g.starting); unordered > 0 { // somebody else has grown the group, or deleted a Node
		orders = append(orders, v1alpha1.NodeOrder{Servers: int32(unordered), Since: g.now})
	}
	g.Status.Orders = orders
}

// withoutNodes returns the group's servers that no node claims. It looks at all
// nodes and by every name, since a node may still lack its group's label or its server's id.
func (p *pass) withoutNodes(g *group) []cloud.Instance {
	instances := p.Cloud.Instances[g.cloud.Name]
	if len(instances) == 0 {
		return nil
	}
	claimed := map[string]bool{}
	for _, node := range p.Nodes {
		host, _, _ := strings.Cut(node.Name, ".")
		id := node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
		for _, name := range []string{node.Name, host, id, node.Status.NodeInfo.SystemUUID, p.Cloud.Members[node.Name].Instance} {
			claimed[strings.ToLower(name)] = name != ""
		}
	}
	return slices.DeleteFunc(slices.Clone(instances), func(instance cloud.Instance) bool {
		return claimed[strings.ToLower(instance.ID)] || claimed[strings.ToLower(instance.Name)]
	})
}

// removeStillborn removes the servers that have failed, and those that have had
// all their time. Nothing says which order a server is of, so it is that of the last.
func (p *pass) removeStillborn(g *group) {
	if p.hold != nil || g.Status.Resize != nil || len(g.Status.Removals) > 0 || g.cloud.State == cloud.GroupUnusable ||
		!p.past(g.last(v1alpha1.ActionCleanUpFailed).Time, p.Backoff.Initial) {
		return
	}
	overdue := !slices.ContainsFunc(g.Status.Orders, func(o v1alpha1.NodeOrder) bool { return !p.past(o.Since, p.Provision) })
	most := min(g.stillborn(), g.cloud.Size-g.cloud.Min)
	var ids, names []string
	for _, instance := range p.withoutNodes(g) {
		if len(ids) < most && (instance.Failure != nil || overdue) {
			ids, names = append(ids, instance.ID), append(names, cmp.Or(instance.Name, instance.ID))
		}
	}
	if len(ids) > 0 {
		g.requestResize(g.cloud.Size, g.cloud.Size-len(ids), ids)
		g.note(v1alpha1.ActionCleanUp, "Removing %s that never joined the cluster: %s", words.Count(len(ids), "server"), list(names))
	}
}
