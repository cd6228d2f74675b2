package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/simulate"
	"stowage.dev/stowage/internal/whatif"
)

// decision times one scale-up, from a snapshot of a full cluster to the purchases.
func (b *bench) decision(ctx context.Context) error {
	const waitingPods, groups, rounds, target = 5000, 20, 5, 3.0
	fmt.Printf("Median of %d decisions for %d waiting pods and %d groups\n", rounds, waitingPods, groups)
	fmt.Printf("%-10s %6s %8s %7s %8s %12s %13s %13s %12s\n", "pods", "nodes", "running", "shapes", "seconds", "CPU seconds", "nodes bought", "cards bought", "cards asked")
	for _, mix := range []string{"default", "gpuspec33"} {
		nodes, trace, err := b.readTrace(mix)
		if err != nil {
			return err
		}
		world, err := b.fullCluster(ctx, trace.arrivals(nodes.cards(), 1), groups)
		if err != nil {
			return err
		}
		running := len(world.Pods)
		queue := trace.renamed("waiting", trace.shuffled(seeded(2))[:waitingPods])
		waiting, err := b.podsWithUIDs(queue)
		if err != nil {
			return err
		}
		world.Pods = append(world.Pods, waiting...)

		var growth *decide.Growth
		var wall, cpu []float64
		for range rounds {
			runtime.GC()
			began, used := time.Now(), cpuSeconds()
			if growth, err = decide.Grow(ctx, world, waiting); err != nil {
				return err
			}
			wall, cpu = append(wall, time.Since(began).Seconds()), append(cpu, cpuSeconds()-used)
		}
		bought, err := auditPurchase(world.Groups, queue, growth)
		if err != nil {
			return err
		}
		shapes := map[ask]bool{}
		for _, row := range queue.rows {
			shapes[askOf(queue, row)] = true
		}
		fmt.Printf("%-10s %6d %8d %7d %8.2f %12.2f %13d %13d %12.0f\n",
			mix, len(world.Nodes), running, len(shapes), median(wall), median(cpu), bought.nodes, bought.cards, bought.asked)
		b.expect(median(wall) < target, "a decision on %s in under %.0f s", mix, target)
	}
	return nil
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func (b *bench) podsWithUIDs(t table) ([]*corev1.Pod, error) {
	pods, err := b.podsOf(t)
	for _, pod := range pods {
		pod.UID = types.UID(pod.Name)
	}
	return pods, err
}

// fullCluster returns the trace's GPU nodes with as many of the pods as fit, and a
// group without a limit for each of its types of machine: those with cards, then the commonest without.
func (b *bench) fullCluster(ctx context.Context, arrivals table, groups int) (world decide.World, err error) {
	machines, _, err := input.ReadNodes(b.nodeFile(), nil)
	if err != nil {
		return world, err
	}
	world.Snapshot = &whatif.Snapshot{}
	for _, machine := range machines {
		world.Add(machine.Node)
		world.Add(machine.Inventory)
	}
	pods, err := b.podsWithUIDs(arrivals)
	if err != nil {
		return world, err
	}
	filled, err := simulate.Run(ctx, world.Snapshot, pods, placement.Stowage, nil)
	if err != nil {
		return world, err
	}
	world.Pods = slices.DeleteFunc(filled.Placements, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })

	fleet, _, err := input.ReadFleet(b.allNodeFile(), nil)
	if err != nil {
		return world, err
	}
	machineTypes := fleet.AllGroups()
	hasCards := func(g input.Group) int { return min(1, len(g.Template.Inventory.Status.GPUs)) }
	slices.SortStableFunc(machineTypes, func(a, b input.Group) int { return cmp.Or(hasCards(b)-hasCards(a), b.Max-a.Max) })
	for _, g := range machineTypes[:min(groups, len(machineTypes))] {
		world.Groups = append(world.Groups, decide.Group{Name: g.Name, Template: decide.TemplateOf(g.Template.Node, g.Template.Inventory), Max: len(pods)})
	}
	return world, nil
}

// purchase is what was bought, beside the cards that the pods on it asked for.
type purchase struct {
	nodes, cards int
	asked        float64
}

// auditPurchase checks that a pod is refused only if no group suits it, and that no new node is given more than its totals.
func auditPurchase(groups []decide.Group, queue table, growth *decide.Growth) (p purchase, err error) {
	if verdicts := len(growth.Seats) + len(growth.Refusals); verdicts != len(queue.rows) {
		return p, fmt.Errorf("%d verdicts for %d pods", verdicts, len(queue.rows))
	}
	asks := map[string]ask{}
	for _, row := range queue.rows {
		asks[row[0]] = askOf(queue, row)
	}
	empty := map[string]*room{}
	for _, g := range groups {
		size := request.Resources(g.Template.Allocatable)
		empty[g.Name] = &room{cpu: int(size.MilliCPU), memory: int(size.MemoryBytes >> 20), cards: slices.Repeat([]int{1000}, len(g.Template.GPUs))}
		for _, gpu := range g.Template.GPUs {
			empty[g.Name].model = gpu.Model
		}
		for _, refusal := range growth.Refusals {
			if empty[g.Name].fits(asks[refusal.Pod.Name]) {
				return p, fmt.Errorf("pod %s fits %s, and was refused: %s", refusal.Pod.Name, g.Name, refusal.Message)
			}
		}
	}
	type left struct{ cpu, memory, milliGPU int }
	nodes := map[string]*left{}
	for _, seat := range growth.Seats {
		if seat.Where != decide.OnBoughtNode {
			continue
		}
		whole := empty[seat.Group]
		if nodes[seat.Node] == nil {
			nodes[seat.Node] = &left{whole.cpu, whole.memory, 1000 * len(whole.cards)}
			p.nodes, p.cards = p.nodes+1, p.cards+len(whole.cards)
		}
		n, a := nodes[seat.Node], asks[seat.Pod.Name]
		n.cpu, n.memory, n.milliGPU = n.cpu-a.cpu, n.memory-a.memory, n.milliGPU-a.cards*a.milli
		if p.asked += float64(a.cards*a.milli) / 1000; !whole.fits(a) || min(n.cpu, n.memory, n.milliGPU) < 0 {
			return p, fmt.Errorf("%s does not have room for pod %s", seat.Node, seat.Pod.Name)
		}
	}
	return p, nil
}
