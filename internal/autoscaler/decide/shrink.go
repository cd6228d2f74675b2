package decide

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

// Rules say which pods may be moved.
type Rules struct {
	Budgets []*policyv1.PodDisruptionBudget
	// The three skips are cluster-autoscaler's flags of the same names.
	SkipSystemPods, SkipLocalStorage, SkipCustomControllerPods bool
	// Pods of a priority below ExpendableBelow keep no node, and need no room elsewhere.
	ExpendableBelow int32
	// A node that is used to these fractions or more is kept without a look. A
	// node with cards goes by MaxGPUUse alone. Above 1, every node is looked at.
	MaxUse, MaxGPUUse float64
}

// DefaultRules are the autoscaler's unless its flags say otherwise.
var DefaultRules = Rules{SkipSystemPods: true, SkipLocalStorage: true, SkipCustomControllerPods: true, ExpendableBelow: -10, MaxUse: 2, MaxGPUUse: 2}

// Shrinkage is the verdict on the candidates. Each is in Unneeded or in Kept.
type Shrinkage struct {
	// Unneeded nodes can go, all together or any of them. The dearest is first.
	Unneeded []Removal
	Kept     []Kept
}

// Removal is a node that the cluster can do without.
type Removal struct {
	Node, Group string
	// Moves are the pods that have to be evicted first, in the order in which they were shown to fit.
	Moves []*corev1.Pod
}

// Kept is a node that has to stay.
type Kept struct {
	Node, Group string
	// Why completes "the node stays because ...".
	Why string
}

// Shrink finds the candidates, which are nodes of the groups, whose pods all
// fit on the nodes that stay once the snapshot's pending pods have their room.
// It keeps to the groups' and the cluster's minimums.
func Shrink(ctx context.Context, world World, candidates []string, rules Rules) (*Shrinkage, error) {
	s := newShrinker(&world, rules)
	defer func() { s.proof.close() }()
	all := s.candidates(candidates)
	for _, c := range all {
		if c.why == "" {
			c.why = s.obstacle(c)
		}
		if c.why == "" {
			s.proof.undecided[c.name] = c
		}
	}
	if len(s.proof.undecided) > 0 {
		s.proof.seatOthers(ctx, all)
		s.proof.keepStuck(ctx, all)
	}
	for _, c := range all {
		if c.why == "" && ctx.Err() == nil {
			s.decide(ctx, c)
		}
	}
	if err := cmp.Or(ctx.Err(), s.proof.err); err != nil {
		return nil, err
	}

	shrinkage := &Shrinkage{}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(b.cost, a.cost) })
	for _, c := range all {
		if c.why == "" {
			shrinkage.Unneeded = append(shrinkage.Unneeded, Removal{c.name, c.group.Name, c.moves})
		} else {
			shrinkage.Kept = append(shrinkage.Kept, Kept{c.name, c.group.Name, c.why})
		}
	}
	return shrinkage, nil
}

// shrinker is the state of one call of [Shrink].
type shrinker struct {
	world   *World
	rules   Rules
	proof   *proof
	budgets budgets
	// nominees has a pod that was promised each node.
	nominees map[string]*corev1.Pod
	// What is left above the minimums once the nodes found so far have gone.
	limits limits
	spare  map[*Group]int
}

// candidate is a node that might go.
type candidate struct {
	machine
	name  string
	group *Group
	size  size
	cost  float64
	use   float64
	// marked nodes were unneeded at the last scan, and have been so since that time.
	marked bool
	since  time.Time
	moves  []*corev1.Pod
	// why is set once the node is known to stay.
	why string
}

func newShrinker(world *World, rules Rules) *shrinker {
	s := &shrinker{
		world: world, rules: rules, proof: newProof(world, rules.ExpendableBelow),
		budgets:  budgetsOf(rules.Budgets),
		nominees: map[string]*corev1.Pod{}, spare: map[*Group]int{},
	}
	for _, pod := range world.Pods {
		if node := pod.Status.NominatedNodeName; node != "" && pod.Spec.NodeName == "" && !LeftBehind(pod) {
			s.nominees[node] = pod
		}
	}
	for i := range world.Groups {
		group := &world.Groups[i]
		// A server that will never be a node is no reason to let a node go.
		s.spare[group] = min(group.Size, len(group.Nodes)+group.Coming) - group.Min
	}
	return s
}

// candidates returns the named nodes in the order in which they are tried. The
// marked ones keep the order of the scans that found them, so that their proofs repeat.
func (s *shrinker) candidates(names []string) []*candidate {
	groups := map[string]*Group{}
	for i := range s.world.Groups {
		for _, node := range s.world.Groups[i].Nodes {
			groups[node] = &s.world.Groups[i]
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	s.limits = newLimits(s.world.Limits)
	for name, m := range s.proof.machines {
		if _, asked := slices.BinarySearch(names, name); len(s.limits) > 0 && (asked || !m.removing()) {
			s.limits.add(sizeOf(m), 1)
		}
	}

	tariff := tariffOf(s.world, s.proof.machines)
	var all []*candidate
	for _, name := range names {
		c := &candidate{machine: s.proof.machines[name], name: name, group: cmp.Or(groups[name], &Group{})}
		if all = append(all, c); c.Node == nil || groups[name] == nil {
			c.why = "it is in no node group"
			continue
		}
		c.size = sizeOf(c.machine)
		c.cost, c.use = tariff.cost(c.group, c.size), useOf(c.machine, c.size, s.proof.demandsOn(name))
		c.since, c.marked = MarkedSince(c.Node)
		c.marked = c.marked || c.removing()
	}
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(trueFirst(a.marked, b.marked), a.since.Compare(b.since), cmp.Compare(b.cost, a.cost), cmp.Compare(a.use, b.use))
	})
	return all
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// obstacle says what keeps a node whatever room there is elsewhere, and lists its moves if nothing does.
func (s *shrinker) obstacle(c *candidate) string {
	limit := s.rules.MaxUse
	if c.size.cards > 0 {
		limit = s.rules.MaxGPUUse
	}
	switch {
	case c.Annotations[AnnotationScaleDownDisabled] == "true":
		return "it is annotated " + AnnotationScaleDownDisabled
	case c.Annotations[v1alpha1.AnnotationHandover] != "":
		return "its cards are being handed over"
	case s.nominees[c.name] != nil:
		return "it holds room for " + nameOf(s.nominees[c.name])
	case limit <= 1 && c.use >= limit && c.use > 0 && !c.removing() && !unready(c.Node):
		return fmt.Sprintf("it is at least %.0f%% used", 100*limit)
	}
	for _, pod := range s.proof.podsOn[c.name] {
		if LeftBehind(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		// A drain that has begun is checked without the budgets, which its own evictions use up.
		if why := s.rules.pin(pod, c.removing() || len(s.budgets.over(pod)) > 0); why != "" {
			return nameOf(pod) + " " + why
		}
		c.moves = append(c.moves, pod)
	}
	return s.shortage(c)
}

// shortage says which minimum or budget the node's going would break, beside those that go already.
func (s *shrinker) shortage(c *candidate) string {
	if s.spare[c.group] <= 0 {
		return "its group needs it for its minimum of " + words.Count(c.group.Min, "node")
	}
	if l := s.limits.neededFor(c.size); l != nil {
		return "the cluster needs it for its minimum of " + l.describe(l.Min)
	}
	return s.budgets.forbid(c.moves)
}

func (s *shrinker) decide(ctx context.Context, c *candidate) {
	if c.why = s.shortage(c); c.why == "" {
		c.why = s.proof.vacate(ctx, c)
	}
	if c.why == "" {
		delete(s.proof.undecided, c.name)
		s.spare[c.group]--
		s.limits.add(c.size, -1)
		s.budgets.spend(c.moves)
	}
}

// useOf is the part of a node's cards that its pods hold, or without cards the larger of CPU and memory.
func useOf(m machine, whole size, demands []*placement.Demand) float64 {
	var cpu, memory, percent int64
	var cardMiB int64
	if m.inventory != nil && len(m.inventory.Status.GPUs) > 0 {
		cardMiB = m.inventory.Status.GPUs[0].MemoryMiB
	}
	for _, demand := range demands {
		if demand != nil {
			cpu, memory, percent = cpu+demand.MilliCPU, memory+demand.MemoryBytes, percent+demand.Size(cardMiB)
		}
	}
	if whole.cards > 0 {
		return float64(percent) / float64(100*whole.cards)
	}
	all := request.Resources(m.Status.Allocatable)
	return max(float64(cpu)/float64(max(1, all.MilliCPU)), float64(memory)/float64(max(1, all.MemoryBytes)))
}
