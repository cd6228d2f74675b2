package decide

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/whatif"
)

// Growth is what to buy for the waiting pods. Each of them is in Seats or in Refusals.
type Growth struct {
	// Purchases has at most one entry for each group.
	Purchases []Purchase
	Seats     []Seat
	Refusals  []Refusal
}

// Purchase is the nodes to add to one group.
type Purchase struct {
	Group string
	Nodes int
}

// Seat is where a waiting pod will run.
type Seat struct {
	Pod   *corev1.Pod
	Where Where
	// Node is a made-up name unless the node exists.
	Node string
	// Group is empty for a node outside any group.
	Group string
}

// Where is how far a pod's node is from existing.
type Where uint8

// The kinds of node.
const (
	OnPresentNode Where = iota
	OnComingNode
	OnBoughtNode
)

// Refusal is why nothing is bought for a pod.
type Refusal struct {
	Pod   *corev1.Pod
	Cause Cause
	// Message gives the numbers, and the nearest groups' reasons.
	Message string
}

// Cause is the kind of a [Refusal].
type Cause string

// The causes.
const (
	// Gated pods have a scheduling gate.
	Gated Cause = "Gated"
	// OverQuota pods are held back by a GPUQuota, whatever the nodes.
	OverQuota Cause = "OverQuota"
	// FitsNoGroup pods would not fit a new node of any group.
	FitsNoGroup Cause = "FitsNoGroup"
	// AtLimit pods fit only groups that have reached their own limit, or the cluster's.
	AtLimit Cause = "AtLimit"
	// Delayed pods fit a group that cannot grow now.
	Delayed Cause = "Delayed"
)

// Grow seats the waiting pods on the nodes that are there or coming, and buys
// the cheapest mix of groups that serves the rest. The pods need UIDs, and may
// or may not be in the snapshot.
func Grow(ctx context.Context, world World, waiting []*corev1.Pod) (*Growth, error) {
	if len(waiting) == 0 {
		return &Growth{}, nil
	}
	world.Snapshot = awaitingDrivers(world.Snapshot)
	cluster, done, err := world.open(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	g := &grower{world: &world, cluster: cluster, machines: world.machines(), offers: offersOf(&world)}
	g.limits = limitsOf(&world, g.machines)

	queue := queueOf(world.Snapshot, waiting)
	g.seatOnPresent(ctx, queue)
	g.findWitnesses(queue)
	g.settle(ctx)
	growth := g.report(ctx, queue)
	if g.check(ctx.Err()); g.err != nil {
		return nil, g.err
	}
	return growth, nil
}

// grower is the state of one call of [Grow].
type grower struct {
	fault
	world    *World
	cluster  *whatif.Cluster
	machines map[string]machine
	offers   []*offer
	limits   limits
	// homeless are the pods that fit no present node, in the queue's order.
	homeless []*asker
	// added are the nodes in the cluster that do not exist yet.
	added []*addition
}

// fault keeps the first failure of the what-if itself. A pod that cannot be placed is never one.
type fault struct{ err error }

func (f *fault) check(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (g *grower) seatOnPresent(ctx context.Context, queue []*asker) {
	for _, a := range queue {
		g.check(g.cluster.AddPod(a.pod))
	}
	preempting := map[string]bool{}
	for _, pod := range g.world.Pods {
		if pod.DeletionTimestamp != nil && pod.Spec.NodeName != "" {
			preempting[pod.Spec.NodeName] = true
		}
	}
	sweep(ctx, queue, func(a *asker) bool {
		// An error here is the pod's own, and comes up again when the groups are asked.
		bound, _ := g.cluster.Fit(ctx, a.pod, func(name string) bool {
			m := g.machines[name]
			return !m.removing() && a.kind.servedBy(m.Node)
		})
		if bound != nil {
			a.node = bound.Spec.NodeName
		}
		return bound != nil
	})
	for _, a := range queue {
		switch nominated := a.pod.Status.NominatedNodeName; {
		case !a.seeks():
		case preempting[nominated]:
			a.node = nominated // its room is being cleared
		default:
			g.homeless = append(g.homeless, a)
		}
	}
}

func (g *grower) report(ctx context.Context, queue []*asker) *Growth {
	growth := &Growth{}
	seats := map[string]Seat{}
	for _, group := range g.world.Groups {
		for _, node := range group.Nodes {
			seats[node] = Seat{Group: group.Name}
		}
	}
	used := make([]int, len(g.offers))
	for _, node := range g.added {
		seat := Seat{Where: OnComingNode, Group: node.offer.Name}
		if used[node.offer.index]++; used[node.offer.index] > node.offer.Coming {
			seat.Where = OnBoughtNode
		}
		seats[node.name] = seat
	}
	for i, o := range g.offers {
		if used[i] > o.Coming {
			growth.Purchases = append(growth.Purchases, Purchase{o.Name, used[i] - o.Coming})
		}
	}
	refusals := g.explain(ctx)
	for _, a := range queue {
		switch {
		case a.node != "":
			seat := seats[a.node]
			seat.Pod, seat.Node = a.original, a.node
			growth.Seats = append(growth.Seats, seat)
		case a.kind == nil:
			growth.Refusals = append(growth.Refusals, a.unfit)
		default:
			refusal := refusals[a.kind]
			refusal.Pod = a.original
			growth.Refusals = append(growth.Refusals, refusal)
		}
	}
	return growth
}
