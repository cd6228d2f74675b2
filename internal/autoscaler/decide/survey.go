package decide

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// offer is a group whose new nodes are known.
type offer struct {
	*Group
	index int
	size  size
	// cost is that of a node, and perStranded what each card that it strands adds.
	cost, perStranded float64
	// sample is a new node, empty what it has left beside its daemons, and slots
	// how many more pods it takes. The first survey sets them.
	sample *corev1.Node
	empty  *placement.Node
	slots  int
	// witness is an idle node of the group, if it has one. No new node takes an older pod that it refuses.
	witness *corev1.Node
	// serial numbers the nodes that have been added.
	serial int
}

// offersOf returns them in order of name.
func offersOf(world *World) (offers []*offer) {
	tariff := tariffOf(world, world.machines())
	for i := range world.Groups {
		if group := &world.Groups[i]; group.Template != nil {
			size := group.nodeSize(nil)
			offers = append(offers, &offer{
				Group: group, size: size, cost: tariff.cost(group, size), perStranded: tariff.perBulk(group) * coresPerCard,
			})
		}
	}
	slices.SortFunc(offers, func(a, b *offer) int { return cmp.Compare(a.Name, b.Name) })
	for i, o := range offers {
		o.index = i
	}
	return offers
}

// nodeName is one that no real node can have.
func (o *offer) nodeName(serial int) string { return o.Name + "/new-" + strconv.Itoa(serial) }

// addNode puts a new node into the cluster, with its daemons.
func (g *grower) addNode(ctx context.Context, o *offer, name string) machine {
	m := o.newNode(name)
	g.cluster.AddNode(m.Node, m.inventory)
	for i, daemon := range o.Daemons {
		pod := *daemon
		pod.UID = types.UID(name + "/daemon-" + strconv.Itoa(i))
		if request.MayWantGrant(&pod) {
			if bound, _ := g.cluster.FitOn(ctx, &pod, name); bound != nil {
				continue
			}
		}
		pod.Spec.NodeName = name
		g.check(g.cluster.AddPod(&pod))
	}
	return m
}

func (g *grower) removeNode(name string) {
	_, err := g.cluster.RemoveNode(name)
	g.check(err)
}

// need is the pods of one kind that have no seat, and what each group could do for them.
type need struct {
	*kind
	askers    []*asker
	allowance *placement.Allowance
	// verdicts are by offer.
	verdicts []verdict
}

// verdict is how many pods of a kind one new node takes, or why it takes none.
type verdict struct {
	copies int
	why    string
	// refusal is set if it was the engine that refused.
	refusal *placement.Refusal
}

// survey tries the pods that have no seat on one new node of each of the groups. The others take none.
func (g *grower) survey(ctx context.Context, offers []*offer) (needs []*need) {
	byKind := map[*kind]*need{}
	for _, a := range g.homeless {
		if !a.seeks() {
			continue
		}
		if byKind[a.kind] == nil {
			allowance, err := g.cluster.Allowance(a.pod, a.kind.demand)
			g.check(err)
			byKind[a.kind] = &need{kind: a.kind, allowance: allowance, verdicts: make([]verdict, len(g.offers))}
			needs = append(needs, byKind[a.kind])
		}
		byKind[a.kind].askers = append(byKind[a.kind].askers, a)
	}
	for _, o := range offers {
		if len(needs) == 0 || ctx.Err() != nil {
			break
		}
		// One at a time, or each would count as a place that pods have to spread to.
		var sample machine
		add := func() machine {
			if sample.Node == nil {
				sample = g.addNode(ctx, o, o.nodeName(0))
			}
			return sample
		}
		if o.empty == nil {
			empty, err := g.cluster.Node(add().Name)
			g.check(err)
			o.sample, o.empty, o.slots = sample.Node, &empty, int(sample.Status.Allocatable.Pods().Value())-len(o.Daemons)
		}
		for _, n := range needs {
			n.verdicts[o.index] = g.try(ctx, n, o, add)
		}
		if sample.Node != nil {
			g.removeNode(sample.Name)
		}
	}
	return needs
}

func (g *grower) try(ctx context.Context, n *need, o *offer, sample func() machine) verdict {
	demand := *n.demand
	demand.Allowance = n.allowance
	if refusal := placement.Check(o.empty, &demand); refusal != nil {
		return verdict{why: refusal.OnNewNode(), refusal: refusal}
	}
	node := sample()
	if name := n.unlisted(node.Node); name != "" {
		return verdict{why: "a node has too little " + string(name) + " for a pod that is not Stowage's to schedule"}
	}
	first := n.askers[0].pod
	if why := g.whyNotOn(ctx, first, node.Name); why != "" {
		return verdict{why: why}
	}
	// A node from before the pod was not bought for it, and the pod may well shun it by name.
	if o.witness != nil && !o.witness.CreationTimestamp.Before(&first.CreationTimestamp) {
		if why := g.whyNotOn(ctx, first, o.witness.Name); why != "" {
			return verdict{why: "its idle node " + o.witness.Name + " refuses it: " + why}
		}
	}
	copies := o.copiesOf(n)
	if n.plain || len(n.askers) == 1 {
		return verdict{copies: copies}
	}
	// Only the profile knows how many of these can share a node.
	for i, a := range n.askers[:min(copies, len(n.askers))] {
		bound, _ := g.cluster.FitOn(ctx, withoutWideSpread(a.pod), node.Name)
		if bound == nil {
			return verdict{copies: max(1, i)}
		}
		defer func() { g.check(g.cluster.Unbind(bound)) }()
	}
	return verdict{copies: copies}
}

// whyNotOn takes a pod that makes the scheduler fail for one that does not fit.
func (g *grower) whyNotOn(ctx context.Context, pod *corev1.Pod, node string) string {
	why, err := g.cluster.Check(ctx, pod, node)
	if err != nil {
		return err.Error()
	}
	return why
}

// withoutWideSpread drops the spreading that nodes in other zones will satisfy.
func withoutWideSpread(pod *corev1.Pod) *corev1.Pod {
	pod = new(*pod)
	pod.Spec.TopologySpreadConstraints = slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints),
		func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey != corev1.LabelHostname })
	return pod
}

// copiesOf is how many pods of the kind an empty node takes, by the engine and the quota. One is known to fit.
func (o *offer) copiesOf(n *need) int {
	node := o.empty.Clone()
	copies := stow(&node, n.demand, o.slots)
	if n.allowance != nil {
		left, charge := cloneAllowance(n.allowance), placement.ExpectedCharge(o.empty, n.demand)
		for i := range copies {
			if !spend(left, o.empty.Pool, charge) {
				return max(1, i)
			}
		}
	}
	return max(1, copies)
}

func cloneAllowance(a *placement.Allowance) *placement.Allowance {
	return &placement.Allowance{Quotas: a.Quotas, Used: slices.Clone(a.Used)}
}

// spend adds the charge if the quotas allow it.
func spend(a *placement.Allowance, pool string, charge placement.Usage) bool {
	if a.Check(pool, charge) != nil {
		return false
	}
	for _, c := range charge {
		a.Used.Add(c.Model, c.Cards)
	}
	return true
}

// worth is the least that one pod of the kind costs, on a node full of its like.
func (n *need) worth(offers []*offer) float64 {
	least := math.Inf(1)
	for _, o := range offers {
		least = min(least, n.costOn(o))
	}
	return least
}

// costOn is infinite for a group that refuses the kind.
func (n *need) costOn(o *offer) float64 { return o.cost / float64(n.verdicts[o.index].copies) }
