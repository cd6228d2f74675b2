package replay

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/internal/autoscaler/decide"
)

// removalThreshold is the use under which the baseline considers removing a node.
const removalThreshold = 0.5

// baseline follows cluster-autoscaler's rules, as if it were shown each node's
// GPU as one sum. Unlike the original it counts idle cards as waste, and knows
// which groups' nodes a pod could run on alone.
type baseline struct {
	groups []group
	tasks  map[types.UID]*task
}

func newBaseline(s *scenario) baseline {
	b := baseline{s.groups, make(map[types.UID]*task, len(s.tasks))}
	for _, t := range s.tasks {
		b.tasks[t.pod.UID] = t
	}
	return b
}

func (t totals) plus(o totals, times int64) totals {
	return totals{t.milliCPU + times*o.milliCPU, t.memory + times*o.memory, t.pods + times*o.pods, t.gpu + times*o.gpu}
}

// bin is a node as the baseline sees it.
type bin struct {
	name   string
	group  int
	room   totals
	used   totals
	pods   []*corev1.Pod
	marked bool
}

func (n *bin) takes(t *task) bool {
	left := n.room.plus(n.used, -1).plus(t.size, -1)
	return t.fits[n.group] && min(left.milliCPU, left.memory, left.pods, left.gpu) >= 0
}

// use goes by the cards alone if the node has any.
func (n *bin) use() float64 {
	if n.room.gpu > 0 {
		return part(n.used.gpu, n.room.gpu)
	}
	return max(part(n.used.milliCPU, n.room.milliCPU), part(n.used.memory, n.room.memory))
}

func part(amount, whole int64) float64 { return float64(amount) / float64(max(1, whole)) }

func (b baseline) newBin(group int) *bin { return &bin{group: group, room: b.groups[group].room} }

// seat puts a pod on the first bin that takes it, which it returns, or nil.
func (b baseline) seat(pod *corev1.Pod, bins []*bin) *bin {
	t := b.tasks[pod.UID]
	for _, n := range bins {
		if n.takes(t) {
			n.used = n.used.plus(t.size, 1)
			return n
		}
	}
	return nil
}

// survey returns the nodes, those that are coming last, and the waiting pods that fit none of them.
func (b baseline) survey(world decide.World) (bins []*bin, homeless []*corev1.Pod) {
	byName := map[string]*bin{}
	var coming []*bin
	for i, g := range world.Groups {
		for _, name := range g.Nodes {
			byName[name] = b.newBin(i)
		}
		for range g.Coming {
			coming = append(coming, b.newBin(i))
		}
	}
	for _, node := range world.Nodes {
		n := byName[node.Name]
		_, n.marked = decide.MarkedSince(node)
		n.name, bins = node.Name, append(bins, n)
	}
	bins = append(bins, coming...)
	for _, pod := range world.Pods {
		if n := byName[pod.Spec.NodeName]; n != nil {
			n.used, n.pods = n.used.plus(b.tasks[pod.UID].size, 1), append(n.pods, pod)
		} else {
			homeless = append(homeless, pod)
		}
	}
	return bins, slices.DeleteFunc(homeless, func(pod *corev1.Pod) bool { return b.seat(pod, bins) != nil })
}

// option is what one group could do for the waiting pods.
type option struct {
	group int
	bins  []*bin
	left  []*corev1.Pod
}

// grow buys from the group whose new nodes waste least, and again while any can serve a pod.
func (b baseline) grow(_ context.Context, world decide.World, _ []*corev1.Pod) (purchases []decide.Purchase, _ error) {
	_, homeless := b.survey(world)
	slices.SortStableFunc(homeless, b.largestFirst)
	bought := make([]int, len(b.groups))
	for len(homeless) > 0 {
		var options []option
		for i, g := range world.Groups {
			if o := b.pack(homeless, i, g.Max-g.Size-bought[i]); len(o.bins) > 0 {
				options = append(options, o)
			}
		}
		if len(options) == 0 {
			break
		}
		best := slices.MinFunc(options, lessWaste)
		bought[best.group] += len(best.bins)
		homeless, purchases = best.left, append(purchases, decide.Purchase{Group: b.groups[best.group].Name, Nodes: len(best.bins)})
	}
	return purchases, nil
}

func (b baseline) largestFirst(x, y *corev1.Pod) int {
	p, q := b.tasks[x.UID].size, b.tasks[y.UID].size
	return cmp.Or(cmp.Compare(q.gpu, p.gpu), cmp.Compare(q.milliCPU, p.milliCPU), cmp.Compare(q.memory, p.memory))
}

// pack is first fit, on up to so many new nodes.
func (b baseline) pack(pods []*corev1.Pod, group, most int) option {
	o := option{group: group}
	for _, pod := range pods {
		if b.seat(pod, o.bins) != nil {
			continue
		}
		if fresh := b.newBin(group); len(o.bins) < most && b.seat(pod, []*bin{fresh}) != nil {
			o.bins = append(o.bins, fresh)
		} else {
			o.left = append(o.left, pod)
		}
	}
	return o
}

// waste returns the GPU that the new nodes leave idle, and the idle fractions of their CPU and memory added up.
func (o option) waste() (gpu int64, rest float64) {
	var room, idle totals
	for _, n := range o.bins {
		room, idle = room.plus(n.room, 1), idle.plus(n.room, 1).plus(n.used, -1)
	}
	return idle.gpu, part(idle.milliCPU, room.milliCPU) + part(idle.memory, room.memory)
}

func lessWaste(a, b option) int {
	aGPU, aRest := a.waste()
	bGPU, bRest := b.waste()
	return cmp.Or(cmp.Compare(aGPU, bGPU), cmp.Compare(aRest, bRest))
}

// unneeded returns the nodes under the threshold whose pods fit in the totals of those that stay.
func (b baseline) unneeded(_ context.Context, world decide.World) (removals []decide.Removal, _ error) {
	bins, _ := b.survey(world)
	bins = bins[:len(world.Nodes)]
	// Those that are marked keep their turn, and pods move to the fullest.
	slices.SortStableFunc(bins, func(x, y *bin) int {
		rank := func(n *bin) float64 {
			if n.marked {
				return n.use() - 1
			}
			return n.use()
		}
		return cmp.Compare(rank(y), rank(x))
	})
	spare := make([]int, len(b.groups))
	for i, g := range world.Groups {
		spare[i] = g.Size - g.Min
	}
	for i := len(bins) - 1; i >= 0; i-- {
		n := bins[i]
		// A node that is to receive a pod stays.
		if n.use() >= removalThreshold || n.used.pods > int64(len(n.pods)) || spare[n.group] <= 0 || slices.ContainsFunc(n.pods, pinned) {
			continue
		}
		if others := slices.Concat(bins[:i], bins[i+1:]); b.rehouse(n.pods, others) {
			spare[n.group]--
			bins, removals = others, append(removals, decide.Removal{Node: n.name, Group: b.groups[n.group].Name, Moves: n.pods})
		}
	}
	return removals, nil
}

func pinned(pod *corev1.Pod) bool { return pod.Annotations[decide.AnnotationSafeToEvict] != "true" }

// rehouse sorts the pods, and seats all of them or none.
func (b baseline) rehouse(pods []*corev1.Pod, bins []*bin) bool {
	slices.SortStableFunc(pods, b.largestFirst)
	var seats []*bin
	for _, pod := range pods {
		n := b.seat(pod, bins)
		if n == nil {
			for i, n := range seats {
				n.used = n.used.plus(b.tasks[pods[i].UID].size, -1)
			}
			return false
		}
		seats = append(seats, n)
	}
	return true
}
