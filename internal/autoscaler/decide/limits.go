package decide

import (
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

const (
	milli = 1000
	gib   = 1 << 30
)

// size is a whole machine.
type size struct {
	placement.Resources
	cards int
	model string
}

func sizeOf(m machine) size {
	amounts := m.Status.Capacity
	if _, stated := amounts[corev1.ResourceCPU]; !stated {
		amounts = m.Status.Allocatable
	}
	cards, model := request.Cards(m.Node, m.inventory)
	return size{request.Resources(amounts), cards, model}
}

// limit is one of the cluster's bounds, and where the cluster stands.
type limit struct {
	cloud.Range
	// noun names the Range's unit, which is scale of the unit that of and total are in.
	noun  string
	scale int64
	of    func(size) int64
	total int64
}

func (l *limit) describe(amount int64) string {
	if l.scale == gib {
		return strconv.FormatInt(amount, 10) + " GiB of memory"
	}
	return words.Count(int(amount), l.noun)
}

// scaled saturates, since a flag may give a huge number for no limit.
func (l *limit) scaled(amount int64) int64 { return min(amount, math.MaxInt64/l.scale) * l.scale }

type limits []limit

func newLimits(from cloud.Limits) (ls limits) {
	if from.MaxNodes > 0 {
		ls = append(ls, limit{Range: cloud.Range{Max: int64(from.MaxNodes)}, noun: "node", scale: 1, of: func(size) int64 { return 1 }})
	}
	if from.Cores != nil {
		ls = append(ls, limit{Range: *from.Cores, noun: "core", scale: milli, of: func(s size) int64 { return s.MilliCPU }})
	}
	if from.MemoryGiB != nil {
		ls = append(ls, limit{Range: *from.MemoryGiB, scale: gib, of: func(s size) int64 { return s.MemoryBytes }})
	}
	for _, gpus := range from.GPUs {
		model := request.Model(gpus.Model)
		ls = append(ls, limit{Range: gpus.Range, noun: gpus.Model + " card", scale: 1, of: func(s size) int64 {
			if placement.Covers(model, s.model) {
				return int64(s.cards)
			}
			return 0
		}})
	}
	return ls
}

// limitsOf counts the nodes that are there and those that are coming.
func limitsOf(world *World, machines map[string]machine) limits {
	ls := newLimits(world.Limits)
	if len(ls) == 0 {
		return nil
	}
	for _, m := range machines {
		ls.add(sizeOf(m), 1)
	}
	for i := range world.Groups {
		group := &world.Groups[i]
		ls.add(group.nodeSize(machines), group.Coming)
	}
	return ls
}

// nodeSize goes by the template, else by one of the group's nodes. It is zero if there is neither.
func (g *Group) nodeSize(machines map[string]machine) size {
	if g.Template != nil {
		return sizeOf(g.newNode(g.Name))
	}
	for _, name := range g.Nodes {
		if m, ok := machines[name]; ok {
			return sizeOf(m)
		}
	}
	return size{}
}

func (ls limits) add(s size, nodes int) {
	for i := range ls {
		ls[i].total += int64(nodes) * ls[i].of(s)
	}
}

// room returns how many more such nodes the maximums allow, and the limit that says so, if any does.
func (ls limits) room(s size) (nodes int, tightest *limit) {
	nodes = math.MaxInt
	for i := range ls {
		l := &ls[i]
		if each := l.of(s); each > 0 {
			if fit := int(max(0, l.scaled(l.Max)-l.total) / each); fit < nodes {
				nodes, tightest = fit, l
			}
		}
	}
	return nodes, tightest
}

// neededFor returns a limit whose minimum the cluster would miss without such a node, or nil.
func (ls limits) neededFor(s size) *limit {
	for i := range ls {
		if l := &ls[i]; l.of(s) > 0 && l.total-l.of(s) < l.scaled(l.Min) {
			return l
		}
	}
	return nil
}

// headroom is by the group's own state alone.
func (g *Group) headroom() int {
	if g.Template == nil || g.CannotGrow != "" {
		return 0
	}
	return max(0, g.Max-g.Size)
}

// Headroom returns, by group, how many nodes each could add now if no other grew.
func Headroom(world World) map[string]int {
	machines := world.machines()
	limits := limitsOf(&world, machines)
	headroom := make(map[string]int, len(world.Groups))
	for i := range world.Groups {
		group := &world.Groups[i]
		room, _ := limits.room(group.nodeSize(machines))
		headroom[group.Name] = min(room, group.headroom())
	}
	return headroom
}
