package decide_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

type tester interface {
	fataler
	Context() context.Context
	Cleanup(func())
}

func open(t tester, snapshot *whatif.Snapshot) *whatif.Cluster {
	cluster, err := whatif.New(t.Context(), snapshot, placement.Stowage)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawGroups(t *rapid.T, mostNodes int) (groups []group) {
	for i := range rapid.IntRange(1, 4).Draw(t, "groups") {
		g := gpuGroup(fmt.Sprint("g", i), oneOf(t, "cards", 2, 0, 1, 4), oneOf(t, "model", "T4", "V100")).
			has(corev1.ResourceCPU, oneOf(t, "cores", 16, 8, 32)).label(zone, oneOf(t, "zone", "a", "b")).
			nodes(rapid.IntRange(0, mostNodes).Draw(t, "nodes")).coming(oneOf(t, "coming", 0, 0, 1, 2))
		if price := oneOf(t, "price", 0, 1, 2.5, 7); price > 0 {
			g = g.price(price)
		}
		groups = append(groups, g.limits(oneOf(t, "min", 0, 0, 1), g.Size+oneOf(t, "headroom", 50, 50, 0, 1, 3)))
	}
	return groups
}

func drawPods(t *rapid.T) (pods []pod) {
	for i := range rapid.IntRange(1, 7).Draw(t, "kinds") {
		p := cores(fmt.Sprint("k", i), oneOf(t, "cpu", 1, 3, 7, 12)).priority(oneOf[int32](t, "priority", 0, 0, 1))
		switch percent := oneOf(t, "percent", 30, 0, 20, 45, 70, 100, 200); {
		case percent > 100:
			p.asks(v1alpha1.ResourceGPU, percent/100)
		case percent > 0:
			p.asks(v1alpha1.ResourceGPUPercent, percent)
		}
		switch oneOf(t, "trait", "", "", "", "model", "port", "apart", "spread", "zone") {
		case "model":
			p.only("V100")
		case "port":
			p.onPort80()
		case "apart":
			p.apart(corev1.LabelHostname)
		case "spread":
			p.spread(zone)
		case "zone":
			p.selects(zone, "a")
		}
		pods = append(pods, p.times(rapid.IntRange(1, 9).Draw(t, "replicas"))...)
	}
	return pods
}

// packs reports, by exhaustive search and without the engine, whether the pods fit a node together.
func packs(node *v1alpha1.ResolvedNode, pods []*corev1.Pod) bool {
	var shares []int64
	cpu, exclusive := node.Allocatable.Cpu().Value(), map[string]bool{}
	for _, p := range pods {
		c := p.Spec.Containers[0]
		cpu -= c.Resources.Limits.Cpu().Value()
		percent, cards := c.Resources.Limits[v1alpha1.ResourceGPUPercent], c.Resources.Limits[v1alpha1.ResourceGPU]
		wanted := slices.Repeat([]int64{100}, int(cards.Value()))
		if !percent.IsZero() {
			wanted = []int64{percent.Value()}
		}
		shares = append(shares, wanted...)
		claim := ""
		if len(c.Ports) > 0 {
			claim = "port"
		} else if p.Spec.Affinity != nil {
			claim = p.Labels["app"]
		}
		model, zoned := p.Annotations[v1alpha1.AnnotationGPUModels], p.Spec.NodeSelector[zone]
		if exclusive[claim] || zoned != "" && zoned != node.Labels[zone] || len(wanted) > 0 && model != "" && len(node.GPUs) > 0 && node.GPUs[0].Model != model {
			return false
		}
		exclusive[claim] = claim != ""
	}
	slices.Sort(shares)
	used := make([]int64, len(node.GPUs))
	var fit func(left int) bool
	fit = func(left int) bool {
		for card := 0; left > 0 && card < len(used); card++ {
			if size := shares[left-1]; used[card]+size <= 100 && !slices.Contains(used[:card], used[card]) {
				if used[card] += size; fit(left - 1) {
					return true
				}
				used[card] -= size
			}
		}
		return left == 0
	}
	return cpu >= 0 && fit(len(shares))
}

func TestAPurchaseHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		world := worldOf(drawGroups(t, 2), drawPods(t))
		world.Limits = cloud.Limits{
			MaxNodes: oneOf(t, "most nodes", 0, 0, 6), Cores: &cloud.Range{Max: oneOf[int64](t, "most cores", 9999, 9999, 150)},
			GPUs: []cloud.GPULimit{{Model: "V100", Range: cloud.Range{Max: oneOf[int64](t, "most cards", 999, 999, 7)}}},
		}
		allowed := oneOf(t, "quota", 0, 0, 3)
		if allowed > 0 {
			world.Add(quota(map[string]int{"*": allowed}))
		}
		growth, err := decide.Grow(t.Context(), world, world.Pods)
		must(t, err)
		if got := len(growth.Seats) + len(growth.Refusals); got != len(world.Pods) {
			t.Fatalf("%d verdicts for %d pods", got, len(world.Pods))
		}

		world.Scratch = open(t, world.Snapshot)
		backwards := slices.Clone(world.Pods)
		slices.Reverse(backwards)
		for range 2 {
			again, err := decide.Grow(t.Context(), world, backwards)
			must(t, err)
			if diff := cmp.Diff(growth, again, cmp.Comparer(func(a, b *corev1.Pod) bool { return a == b })); diff != "" {
				t.Fatalf("the decision changed (-first +second):\n%s", diff)
			}
		}

		groups := map[string]*decide.Group{}
		for i := range world.Groups {
			groups[world.Groups[i].Name] = &world.Groups[i]
		}
		checkSeats(t, growth, groups, allowed)
		order(t, growth.Purchases, groups, world.Limits)
		next, err := decide.Grow(t.Context(), world, world.Pods)
		must(t, err)
		// How many spread pods the last nodes take depends on the order of seating.
		spread := slices.ContainsFunc(world.Pods, func(p *corev1.Pod) bool { return len(p.Spec.TopologySpreadConstraints) > 0 })
		if len(next.Purchases) > 0 || len(next.Seats) < len(growth.Seats) && !spread {
			t.Fatalf("%v seated %d pods; once it is coming, %v is bought and %d are seated", growth.Purchases, len(growth.Seats), next.Purchases, len(next.Seats))
		}
	})
}

func checkSeats(t *rapid.T, growth *decide.Growth, groups map[string]*decide.Group, quota int) {
	onNode, bought, charged := map[decide.Seat][]*corev1.Pod{}, map[string]int{}, map[string]int64{}
	for _, seat := range growth.Seats {
		node := decide.Seat{Where: seat.Where, Node: seat.Node, Group: seat.Group}
		onNode[node] = append(onNode[node], seat.Pod)
		if demand, _ := request.Demand(seat.Pod); demand.WantsCards() {
			model := groups[seat.Group].Template.GPUs[0].Model
			if charged[model] += demand.Size(0); quota > 0 && charged[model] > int64(100*quota) {
				t.Fatalf("%d%% of a %s is over the quota", charged[model], model)
			}
		}
	}
	for node, pods := range onNode {
		if !packs(groups[node.Group].Template, pods) {
			t.Fatalf("the %d pods of %s do not fit", len(pods), node.Node)
		}
		if node.Where == decide.OnBoughtNode {
			bought[node.Group]++
		}
	}
	for _, p := range growth.Purchases {
		if p.Nodes != bought[p.Group] {
			t.Fatalf("%v, of which %d have pods", p, bought[p.Group])
		}
	}
}

// order makes the purchases coming, and checks the limits that they bear on.
func order(t *rapid.T, purchases []decide.Purchase, groups map[string]*decide.Group, limits cloud.Limits) {
	v100s := func(g *decide.Group) int {
		return len(slices.DeleteFunc(slices.Clone(g.Template.GPUs), func(gpu v1alpha1.GPU) bool { return gpu.Model != "V100" }))
	}
	for _, p := range purchases {
		g := groups[p.Group]
		g.Size, g.Coming = g.Size+p.Nodes, g.Coming+p.Nodes
		var nodes, cores, cards int
		for _, g := range groups {
			nodes, cores, cards = nodes+g.Size, cores+g.Size*int(g.Template.Allocatable.Cpu().Value()), cards+g.Size*v100s(g)
		}
		if g.Size > g.Max || limits.MaxNodes > 0 && nodes > limits.MaxNodes || int64(cores) > limits.Cores.Max || v100s(g) > 0 && int64(cards) > limits.GPUs[0].Max {
			t.Fatalf("%v makes %d in the group, and %d nodes, %d cores and %d V100s in all", p, g.Size, nodes, cores, cards)
		}
	}
}

// scatter binds the pods that fit, each to a node that is drawn.
func scatter(t *rapid.T, world decide.World, pods []pod) {
	cluster := open(t, world.Snapshot)
	for _, p := range pods {
		bound, err := cluster.FitOn(t.Context(), p.Pod, oneOf(t, "node", allNodes(world)...))
		if must(t, err); bound != nil {
			world.Add(bound)
		}
	}
}

func TestUnneededNodesStayUnneeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		world := worldOf(append(drawGroups(t, 4), t4().label(zone, "a").nodes(2)), nil)
		scatter(t, world, drawPods(t))
		shrink := func(candidates []string) (goes []string) {
			shrinkage, err := decide.Shrink(t.Context(), world, candidates, decide.DefaultRules)
			must(t, err)
			for _, removal := range shrinkage.Unneeded {
				goes = append(goes, removal.Node)
			}
			if got := len(goes) + len(shrinkage.Kept); got != len(candidates) {
				t.Fatalf("%d verdicts for %d nodes", got, len(candidates))
			}
			return goes
		}
		goes := shrink(allNodes(world))
		world.Scratch = open(t, world.Snapshot)
		if again := shrink(allNodes(world)); !slices.Equal(goes, again) {
			t.Fatalf("first %v, then %v", goes, again)
		}
		for _, g := range world.Groups {
			if left := g.Size - len(slices.DeleteFunc(slices.Clone(g.Nodes), func(n string) bool { return !slices.Contains(goes, n) })); left < min(g.Min, g.Size) {
				t.Fatalf("%v leave %d nodes in %s", goes, left, g.Name)
			}
		}
		if !rehouses(world, goes) {
			t.Fatalf("the pods of %v fit nowhere", goes)
		}

		for _, node := range world.Nodes {
			if slices.Contains(goes, node.Name) {
				mark(node)
			}
		}
		for again, i := shrink(allNodes(world)), 0; i < len(goes); i++ {
			if !slices.Contains(again, goes[i]) {
				t.Fatalf("first %v, and once they are marked %v", goes, again)
			}
		}
	})
}

// rehouses searches for a way to put the pods of some nodes on the others.
func rehouses(world decide.World, gone []string) bool {
	var homeless []*corev1.Pod
	onNode := map[string][]*corev1.Pod{}
	for _, p := range world.Pods {
		if slices.Contains(gone, p.Spec.NodeName) {
			homeless = append(homeless, p)
		} else {
			onNode[p.Spec.NodeName] = append(onNode[p.Spec.NodeName], p)
		}
	}
	var house func(pods []*corev1.Pod) bool
	house = func(pods []*corev1.Pod) bool {
		if len(pods) == 0 {
			return true
		}
		for _, g := range world.Groups {
			for _, node := range g.Nodes {
				before := onNode[node]
				if with := append(slices.Clip(before), pods[0]); !slices.Contains(gone, node) && packs(g.Template, with) {
					if onNode[node] = with; house(pods[1:]) {
						return true
					}
					onNode[node] = before
				}
			}
		}
		return false
	}
	return house(homeless)
}
