package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// scenario is what the runs share. They do not change it.
type scenario struct {
	groups []group
	// tasks are in order of creation.
	tasks  []*task
	unfit  *Unfit
	timers decide.Timers
	record bool
}

type group struct {
	decide.Group
	// initial nodes are there when the first pod comes.
	initial int
	boot    time.Duration
	// size is a node's, and room what it has for pods.
	size, room totals
}

// totals is a node or a pod as sums, with no cards to tell apart.
type totals struct {
	milliCPU, memory, pods int64
	gpu                    int64 // in percent of a card
}

// task is a pod of the trace.
type task struct {
	pod      *corev1.Pod
	lifetime time.Duration
	size     totals
	// fits says, by group, whether the profile would put the pod on an empty node.
	fits []bool
}

func newScenario(ctx context.Context, groups []input.Group, trace []input.TimedPod, options Options) (*scenario, error) {
	s, samples := &scenario{timers: options.Timers, record: options.Record}, &whatif.Snapshot{}
	for _, from := range groups {
		g := newGroup(from, options.BootTime)
		node, inventory := whatif.NewNode(g.Template, g.Name, g.Name)
		cards := int64(len(inventory.Status.GPUs)) * placement.WholeCard
		g.size, g.room = totalsOf(node.Status.Capacity, cards), totalsOf(node.Status.Allocatable, cards)
		s.groups = append(s.groups, g)
		samples.Add(node)
		samples.Add(inventory)
	}
	cluster, err := whatif.New(ctx, samples, placement.Stowage)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()

	// A trace's pods differ in nothing but their demand.
	fits := map[string][]bool{}
	for _, timed := range trace {
		demand, err := request.Demand(timed.Pod)
		if err != nil {
			return nil, err
		}
		key := demand.Key()
		if _, known := fits[key]; !known {
			if fits[key], err = s.groupsFor(ctx, cluster, timed.Pod); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(fits[key], true) {
			if err := s.leaveOut(ctx, timed.Pod); err != nil {
				return nil, err
			}
			continue
		}
		pod := *timed.Pod
		pod.CreationTimestamp = metav1.NewTime(timed.Created)
		s.tasks = append(s.tasks, &task{&pod, timed.Deleted.Sub(timed.Created), totals{demand.MilliCPU, demand.MemoryBytes, 1, demand.Size(0)}, fits[key]})
	}
	slices.SortStableFunc(s.tasks, func(a, b *task) int { return a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time) })
	return s, nil
}

func newGroup(from input.Group, boot time.Duration) group {
	return group{
		Group: decide.Group{
			Name: from.Name, Template: decide.TemplateOf(from.Template.Node, from.Template.Inventory),
			HourlyPrice: input.ParsePrice(from.HourlyPrice), Min: from.Min, Max: from.Max,
		},
		initial: from.Count, boot: cmp.Or(from.BootTime, boot),
	}
}

func totalsOf(list corev1.ResourceList, gpu int64) totals {
	return totals{list.Cpu().MilliValue(), list.Memory().Value(), list.Pods().Value(), gpu}
}

func (s *scenario) groupsFor(ctx context.Context, samples *whatif.Cluster, pod *corev1.Pod) ([]bool, error) {
	fits := make([]bool, len(s.groups))
	for i, g := range s.groups {
		why, err := samples.Check(ctx, pod, g.Name)
		if err != nil {
			return nil, err
		}
		fits[i] = why == "" && g.Max > 0
	}
	return fits, nil
}

// leaveOut counts a pod that would wait for ever, and has the autoscaler explain the first.
func (s *scenario) leaveOut(ctx context.Context, pod *corev1.Pod) error {
	if s.unfit != nil {
		s.unfit.Pods++
		return nil
	}
	world := decide.World{Snapshot: &whatif.Snapshot{}}
	for _, g := range s.groups {
		world.Groups = append(world.Groups, g.Group)
	}
	growth, err := decide.Grow(ctx, world, []*corev1.Pod{pod})
	if err != nil {
		return err
	}
	s.unfit = &Unfit{Pods: 1, First: pod.Name}
	for _, refusal := range growth.Refusals {
		s.unfit.First += " " + refusal.Message
	}
	return nil
}
