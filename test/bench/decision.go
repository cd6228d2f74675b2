package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/simulate"
	"stowage.dev/stowage/internal/whatif"
)

// The size of the decision, and how often it is timed.
const decisionPods, decisionNodes, decisionGroups, decisionRounds = 5000, 1213, 20, 5

// decision times one scale-up, from a snapshot of a full cluster to the
// purchases, and then the next one, for which those nodes are coming.
func (b *bench) decision(ctx context.Context) error {
	const target = 3.0
	fmt.Printf("Seconds to decide for %d waiting pods on %d nodes and %d groups, as the median of %d\n", decisionPods, decisionNodes, decisionGroups, decisionRounds)
	fmt.Printf("%-23s %8s %7s %7s %7s %13s %13s %12s\n", "pods", "running", "shapes", "first", "next", "nodes bought", "cards bought", "cards asked")
	for _, c := range []struct {
		name, mix string
		volumes   bool
	}{{"default", "default", false}, {"gpuspec33", "gpuspec33", false}, {"default, with volumes", "default", true}} {
		nodes, trace, err := b.readTrace(c.mix)
		if err != nil {
			return err
		}
		world, err := b.fullCluster(ctx, trace.arrivals(nodes.cards(), 1))
		if err != nil {
			return err
		}
		running := world.Pods
		queue := trace.renamed("waiting", trace.shuffled(seeded(2))[:decisionPods])
		waiting, err := b.podsWithUIDs(queue)
		if err != nil {
			return err
		}
		if world.Pods = slices.Concat(running, waiting); c.volumes {
			world.Context = giveVolumes(waiting)
		}

		growth, first, err := timeGrowth(ctx, world, waiting)
		if err != nil {
			return err
		}
		bought, err := auditGrowth(nodes, running, world.Groups, queue, growth)
		if err != nil {
			return err
		}
		for _, p := range growth.Purchases {
			g := &world.Groups[slices.IndexFunc(world.Groups, func(g decide.Group) bool { return g.Name == p.Group })]
			g.Size, g.Coming = p.Nodes, p.Nodes
		}
		again, next, err := timeGrowth(ctx, world, waiting)
		if err != nil {
			return err
		}
		if len(again.Purchases) > 0 || len(again.Seats) != len(growth.Seats) {
			return fmt.Errorf("with its nodes coming, %s buys %v and seats %d pods of %d", c.name, again.Purchases, len(again.Seats), len(growth.Seats))
		}

		shapes := map[ask]bool{}
		for _, row := range queue.rows {
			shapes[askOf(queue, row)] = true
		}
		fmt.Printf("%-23s %8d %7d %7.2f %7.2f %13d %13d %12.0f\n", c.name, len(running), len(shapes), first, next, bought.nodes, bought.cards, bought.asked)
		b.expect(max(first, next) < target, "a decision on %s in under %.0f s", c.name, target)
	}
	return nil
}

func timeGrowth(ctx context.Context, world decide.World, waiting []*corev1.Pod) (growth *decide.Growth, seconds float64, err error) {
	var rounds []float64
	for range decisionRounds {
		runtime.GC()
		began := time.Now()
		if growth, err = decide.Grow(ctx, world, waiting); err != nil {
			return nil, 0, err
		}
		rounds = append(rounds, time.Since(began).Seconds())
	}
	return growth, median(rounds), nil
}

// giveVolumes gives each pod a claim of its own, and returns those with the volumes that they are bound to.
func giveVolumes(pods []*corev1.Pod) (objects []apiruntime.Object) {
	for _, pod := range pods {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}}
		objects = append(objects, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: "1", Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: pod.Name},
		}, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, ResourceVersion: "1"},
			Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "cinder.csi.openstack.org", VolumeHandle: pod.Name},
			}},
		})
	}
	return objects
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
func (b *bench) fullCluster(ctx context.Context, arrivals table) (world decide.World, err error) {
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
	if len(machines) != decisionNodes || len(machineTypes) < decisionGroups {
		return world, fmt.Errorf("the trace has %d nodes with cards and %d types of machine", len(machines), len(machineTypes))
	}
	for _, g := range machineTypes[:decisionGroups] {
		world.Groups = append(world.Groups, decide.Group{Name: g.Name, Template: decide.TemplateOf(g.Template.Node, g.Template.Inventory), Max: len(pods)})
	}
	return world, nil
}
