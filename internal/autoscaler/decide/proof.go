package decide

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// proof moves pods in a what-if. A node that receives one stays, so no removal
// rests on another.
type proof struct {
	fault
	world           *World
	expendableBelow int32
	machines        map[string]machine
	podsOn          map[string][]*corev1.Pod
	demands         map[string][]*placement.Demand
	// closed nodes receive nothing.
	closed sets.Set[string]
	// undecided are the candidates that may yet go, and those whose trial failed.
	// The next scan tries those after the marked ones, and has to find the same seats.
	undecided map[string]*candidate
	// The pods of the nodes that go, and their rules about other pods.
	moved    []*corev1.Pod
	watchers []watcher

	// cluster is nil until a pod needs a seat, as none does in most scans.
	cluster *whatif.Cluster
	close   func()
	kinds   *kinds
}

func newProof(world *World, expendableBelow int32) *proof {
	p := &proof{
		world: world, expendableBelow: expendableBelow, machines: world.machines(), podsOn: map[string][]*corev1.Pod{}, demands: map[string][]*placement.Demand{},
		closed: sets.New[string](), undecided: map[string]*candidate{}, close: func() {},
	}
	for _, pod := range world.Pods {
		if !request.Finished(pod) {
			p.podsOn[pod.Spec.NodeName] = append(p.podsOn[pod.Spec.NodeName], pod)
		}
	}
	for _, pods := range p.podsOn {
		slices.SortFunc(pods, func(a, b *corev1.Pod) int {
			return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
		})
	}
	for name, m := range p.machines {
		if m.closed() {
			p.closed.Insert(name)
		}
	}
	return p
}

func (p *proof) open(ctx context.Context) bool {
	if p.cluster == nil && p.err == nil {
		cluster, done, err := p.world.open(ctx)
		if p.check(err); err == nil {
			p.cluster, p.close, p.kinds = cluster, done, newKinds(nil, nil)
		}
	}
	return p.err == nil
}

// demandsOn returns those of a node's pods, in their order. One that cannot be read is nil.
func (p *proof) demandsOn(node string) []*placement.Demand {
	if p.demands[node] == nil {
		for _, pod := range p.podsOn[node] {
			demand, _ := request.Demand(pod)
			p.demands[node] = append(p.demands[node], demand)
		}
	}
	return p.demands[node]
}

// needsRoom reports whether a pod's going makes another. Most controllers
// replace a pod as soon as it is deleted, but a StatefulSet waits until it has gone.
func (p *proof) needsRoom(pod *corev1.Pod) bool {
	return !LeftBehind(pod) && corev1helpers.PodPriority(pod) >= p.expendableBelow &&
		(pod.DeletionTimestamp == nil || pod.Spec.NodeName != "" && controllerOf(pod) == statefulSet)
}

// seatOthers gives room to the pending pods, and to those of the nodes that are being removed already.
func (p *proof) seatOthers(ctx context.Context, candidates []*candidate) {
	asked := sets.New[string]()
	for _, c := range candidates {
		asked.Insert(c.name)
	}
	var pods, leaving []*corev1.Pod
	for _, pod := range p.podsOn[""] {
		// The scheduler holds a nominee's room itself.
		if p.needsRoom(pod) && len(pod.Spec.SchedulingGates) == 0 && p.machines[pod.Status.NominatedNodeName].Node == nil {
			pods = append(pods, pod)
		}
	}
	for _, name := range sets.List(p.closed) {
		for _, pod := range p.podsOn[name] {
			if p.machines[name].removing() && !asked.Has(name) && p.needsRoom(pod) {
				pods, leaving = append(pods, replacementOf(pod)), append(leaving, pod)
			}
		}
	}
	if len(pods) == 0 || !p.open(ctx) {
		return
	}
	for _, pod := range leaving {
		p.check(p.cluster.Unbind(pod))
	}
	sweep(ctx, queueOf(p.world.Snapshot, pods), func(a *asker) bool {
		bound := p.seat(ctx, a, nil)
		if bound == nil {
			// A drain is better called off than followed by a purchase.
			bound = p.reopen(ctx, a, candidates)
		}
		if bound != nil {
			a.node = bound.Spec.NodeName
			p.keep(a.node, nameOf(a.pod)+" needs its room")
		}
		return bound != nil
	})
}

// reopen seats a pod on a candidate that is being drained, as if it were not.
func (p *proof) reopen(ctx context.Context, a *asker, candidates []*candidate) *corev1.Pod {
	var draining []string
	for _, c := range candidates {
		if c.Node != nil && c.removing() && !c.Spec.Unschedulable && !unready(c.Node) && a.kind.servedBy(c.Node) {
			draining = append(draining, c.name)
		}
	}
	if len(draining) == 0 {
		return nil
	}
	pod := *a.pod
	pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration{Key: v1alpha1.TaintRemoving, Operator: corev1.TolerationOpExists})
	bound, _ := p.cluster.FitOn(ctx, &pod, draining...)
	return bound
}

func (p *proof) keep(node, why string) {
	if c := p.undecided[node]; c != nil {
		c.why = cmp.Or(c.why, why)
		delete(p.undecided, node)
	}
}

// seat binds a pod where it keeps least from going: on a node that stays or is
// taken already, else on one that is not marked, else on any. A pod that makes
// the scheduler fail has no seat.
func (p *proof) seat(ctx context.Context, a *asker, taken sets.Set[string]) *corev1.Pod {
	for _, spares := range []func(*candidate) bool{
		func(*candidate) bool { return true },
		func(c *candidate) bool { return c.marked },
		func(*candidate) bool { return false },
	} {
		open := func(name string) bool {
			c := p.undecided[name]
			return p.takes(name, a) && (c == nil || taken.Has(name) || !spares(c))
		}
		room, err := p.cluster.HasRoom(a.kind.demand, open)
		if p.check(err); !room {
			continue
		}
		if bound, _ := p.cluster.Fit(ctx, a.pod, open); bound != nil {
			return bound
		}
	}
	return nil
}

func (p *proof) takes(node string, a *asker) bool {
	return !p.closed.Has(node) && a.kind.servedBy(p.machines[node].Node)
}

// vacate moves a candidate's pods to other nodes and closes it, or says why it cannot and changes nothing.
func (p *proof) vacate(ctx context.Context, c *candidate) (why string) {
	if !p.closed.Has(c.name) {
		p.closed.Insert(c.name)
		defer func() {
			if why != "" {
				p.closed.Delete(c.name)
			}
		}()
	}
	movers, why := p.movers(ctx, c)
	if why != "" || len(movers) == 0 {
		return why
	}
	if why = p.entangled(movers); why != "" {
		return why
	}

	// The node is there until its pods run again, and counts as a place to spread to unless they heed its taint.
	if slices.ContainsFunc(movers, func(a *asker) bool { return slices.ContainsFunc(a.pod.Spec.TopologySpreadConstraints, isHard) }) {
		draining := *c.Node
		draining.Spec.Taints = append(slices.Clip(c.Spec.Taints), RemovingTaint())
		p.cluster.AddNode(&draining, c.inventory)
		defer p.cluster.AddNode(c.Node, c.inventory)
	}
	for _, pod := range p.podsOn[c.name] {
		p.check(p.cluster.Unbind(pod))
	}
	taken := sets.New[string]()
	for i, a := range movers {
		bound := p.seat(ctx, a, taken)
		if bound == nil {
			p.undo(c, movers[:i])
			return fitsNowhere(a.pod)
		}
		taken.Insert(bound.Spec.NodeName)
	}

	for node := range taken {
		p.keep(node, "it has the room for the pods of "+c.name)
	}
	rank := map[*corev1.Pod]int{}
	for i, a := range movers {
		rank[a.original] = i - len(movers)
		p.moved, p.watchers = append(p.moved, a.pod), append(p.watchers, watchersOf(a.pod)...)
	}
	slices.SortStableFunc(c.moves, func(a, b *corev1.Pod) int { return rank[a] - rank[b] })
	return ""
}

// movers returns the replacements of a node's pods, the largest first.
func (p *proof) movers(ctx context.Context, c *candidate) (movers []*asker, why string) {
	for _, pod := range p.podsOn[c.name] {
		if !p.needsRoom(pod) {
			continue
		}
		if !p.open(ctx) {
			return nil, p.err.Error()
		}
		a := &asker{original: pod, pod: replacementOf(pod)}
		var err error
		if a.kind, err = p.kinds.of(a.pod); err != nil {
			return nil, bounded(nameOf(pod) + " could not be scheduled again: " + err.Error())
		}
		movers = append(movers, a)
	}
	slices.SortStableFunc(movers, func(x, y *asker) int {
		a, b := x.kind.demand, y.kind.demand
		return cmp.Or(cmp.Compare(b.Size(0), a.Size(0)), cmp.Compare(b.MilliCPU, a.MilliCPU), cmp.Compare(b.MemoryBytes, a.MemoryBytes))
	})
	return movers, ""
}

// keepStuck keeps the nodes with a pod that no other node has room for. That
// spares most of a busy cluster the trial, and has the rest's pods go to them first.
func (p *proof) keepStuck(ctx context.Context, candidates []*candidate) {
	for _, c := range candidates {
		for i, pod := range p.podsOn[c.name] {
			if c.why != "" {
				break
			}
			if demand := p.demandsOn(c.name)[i]; demand != nil && p.needsRoom(pod) && p.open(ctx) {
				room, err := p.cluster.HasRoom(demand, func(name string) bool { return name != c.name && !p.closed.Has(name) })
				if p.check(err); !room {
					p.keep(c.name, fitsNowhere(pod))
				}
			}
		}
	}
}

func fitsNowhere(pod *corev1.Pod) string { return nameOf(pod) + " fits on no node that stays" }

// entangled keeps a node whose pods go by where those of another unneeded node
// are, or the other way round. Either proof would hold only if both nodes went.
func (p *proof) entangled(movers []*asker) string {
	for _, a := range movers {
		watched := slices.ContainsFunc(p.watchers, func(w watcher) bool { return w.sees(a.pod) })
		if watched || slices.ContainsFunc(watchersOf(a.pod), func(w watcher) bool { return slices.ContainsFunc(p.moved, w.sees) }) {
			return "the place of " + nameOf(a.pod) + " depends on pods that are to move first"
		}
	}
	return ""
}

func (p *proof) undo(c *candidate, seated []*asker) {
	for _, a := range seated {
		p.check(p.cluster.Unbind(a.pod))
	}
	for _, pod := range p.podsOn[c.name] {
		p.check(p.cluster.AddPod(pod))
	}
}

// replacementOf returns a bound pod as its controller would make it again.
func replacementOf(pod *corev1.Pod) *corev1.Pod {
	again := *pod
	again.Spec.NodeName, again.DeletionTimestamp = "", nil
	again.Status = corev1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	again.Annotations = maps.Clone(pod.Annotations)
	delete(again.Annotations, v1alpha1.AnnotationGrant)
	// It gets new ones, wherever it goes.
	again.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Ephemeral != nil })
	return &again
}
