package placement

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"

	"k8s.io/utils/lru"
)

const (
	// relearnAfter is the part of the workload, or of the free GPU, that has to
	// change before the cost model is learned again. Relearning discards every
	// ranking, so its cost is spread over a number of pods that grows with the
	// cluster.
	relearnAfter = 0.5
	// maxRankings bounds memory when pods come in very many shapes.
	maxRankings = 512
)

// Index ranks the nodes of a cluster for a pod without visiting them all.
//
// A placement changes one node, and real workloads have few shapes. So nodes
// in the same state form a class, each shape keeps its own ranking of the
// classes, and a query prices only the classes born since that shape last came.
//
// An Index is not safe for concurrent use.
type Index struct {
	policy Policy
	census census

	nodes   map[string]member
	classes map[string]*class // the living, by state key
	born    []*class          // in order of birth; some have died
	births  int

	kinds             map[cardKind]int // cards of each kind
	capacity, freeGPU int64            // in percent of a card

	learned  *lesson // nil when it must be learned again
	rankings *lru.Cache
	fitting  fitting
}

// lesson is what an Index has learned from its pods and nodes.
type lesson struct {
	model   CostModel
	freeGPU int64
	// The most CPU and the most GPU of any node, to compare fullness by.
	mostCPU, mostGPU int64
}

type member struct {
	node  Node
	class *class
}

// class is the nodes that are in one state. It dies with its last member.
type class struct {
	key      string
	serial   int
	state    Node     // nameless, its cards fullest first
	members  []string // sorted
	mostFree Load     // on any one card

	pricedBy       *lesson
	cost, tieBreak float64
}

func (c *class) dead() bool { return len(c.members) == 0 }

// mayFit rules out most classes of a busy cluster without a look at their cards.
func (c *class) mayFit(d *Demand) bool {
	for _, container := range d.Containers {
		if share := container.Share; share.MemoryMiB > c.mostFree.MemoryMiB || share.MemoryMiB == 0 && share.On(0).Percent > c.mostFree.Percent {
			return c.state.Plugin.Present && d.ByCount && c.hasCPUAndMemory(d)
		}
	}
	return c.hasCPUAndMemory(d)
}

func (c *class) hasCPUAndMemory(d *Demand) bool {
	return !lacks(d.MilliCPU, c.state.Free.MilliCPU) && !lacks(d.MemoryBytes, c.state.Free.MemoryBytes)
}

// NewIndex returns an index of no nodes.
func NewIndex(policy Policy) *Index {
	return &Index{
		policy:   policy,
		census:   newCensus(),
		nodes:    map[string]member{},
		classes:  map[string]*class{},
		kinds:    map[cardKind]int{},
		rankings: lru.New(maxRankings),
	}
}

// Observe counts a pod, placed or pending, in the mix that costs are learned from.
func (x *Index) Observe(id string, d *Demand) { x.census.add(id, d) }

// Forget undoes [Index.Observe].
func (x *Index) Forget(id string) { x.census.remove(id) }

// SetNode adds a node or replaces its state. The index keeps n's cards.
func (x *Index) SetNode(n Node) {
	state := n.Clone()
	state.Name = ""
	slices.SortFunc(state.Cards, func(a, b Card) int { return cmp.Or(fullerCard(&a, &b), cmp.Compare(a.NUMA, b.NUMA)) })
	key := state.key()
	if x.policy.firstFit() {
		key += n.Name // each node has its own place in the order
	}

	old, known := x.nodes[n.Name]
	x.account(&n, +1)
	if known {
		x.account(&old.node, -1)
		if old.class.key == key {
			x.nodes[n.Name] = member{n, old.class}
			return
		}
		x.leave(old)
	}
	c := x.classes[key]
	if c == nil {
		c = x.newClass(key, state)
	}
	at, _ := slices.BinarySearch(c.members, n.Name)
	c.members = slices.Insert(c.members, at, n.Name)
	x.nodes[n.Name] = member{n, c}
}

// RemoveNode removes a node, if the index has it.
func (x *Index) RemoveNode(name string) {
	if old, known := x.nodes[name]; known {
		x.account(&old.node, -1)
		x.leave(old)
		delete(x.nodes, name)
	}
}

// Nodes returns the nodes, sorted by name. Their cards must not be changed.
func (x *Index) Nodes() []Node {
	nodes := make([]Node, 0, len(x.nodes))
	for _, m := range x.nodes {
		nodes = append(nodes, m.node)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// Candidates yields the name of every node that the pod fits, best first.
// The index must not be changed or queried until the walk has ended.
func (x *Index) Candidates(d *Demand) iter.Seq[string] {
	if d.tellsMembersApart() {
		return x.candidatesOneByOne(d)
	}
	return func(yield func(string) bool) {
		r := &x.rankingsOf(d).fits
		for c := range x.unseenBy(r) {
			if c.mayFit(d) && x.fitting.run(&c.state, d, x.learned.model) {
				x.price(c)
				r.push(entry{x.policy.grade(x.fitting.cost - c.cost), c.tieBreak, c})
			}
		}
		r.walk(yield)
	}
}

// tellsMembersApart reports whether the pod may fit some members of a class and
// not others. They differ in their cards' UUIDs and, unless they have pools, NUMA nodes.
func (d *Demand) tellsMembersApart() bool { return d.namesCards() || d.alignsCardsAlone() }

func (d *Demand) alignsCardsAlone() bool {
	return d.Alignment == RequireAligned && !d.WantsPools() && d.wantsSeveralCards()
}

func (x *Index) candidatesOneByOne(d *Demand) iter.Seq[string] {
	anyCard := *d
	if anyCard.UUIDs, anyCard.NotUUIDs = nil, nil; d.alignsCardsAlone() {
		anyCard.Alignment = IgnoreAlignment
	}
	return func(yield func(string) bool) {
		for name := range x.Candidates(&anyCard) {
			if node := x.nodes[name].node; Check(&node, d) == nil && !yield(name) {
				return
			}
		}
	}
}

// Nearest returns the refusal of a node that comes closest to fitting the pod,
// or nil if no node refuses it.
func (x *Index) Nearest(d *Demand) (nearest *Refusal) {
	if d.tellsMembersApart() {
		for _, m := range x.nodes {
			if refusal := Check(&m.node, d); refusal != nil && refusal.Nearer(nearest) {
				nearest = refusal
			}
		}
		return nearest
	}
	r := &x.rankingsOf(d).misses
	for c := range x.unseenBy(r) {
		if refusal := Check(&c.state, d); refusal != nil {
			r.push(entry{-int64(refusal.stage()), -refusal.covered(), c})
		}
	}
	for name := range r.walk {
		node := x.nodes[name].node
		return Check(&node, d)
	}
	return nil
}

// Model returns the cost model that candidates are now ranked by.
func (x *Index) Model() CostModel {
	if x.learned == nil || x.census.stale() || x.supplyMoved() {
		x.learn()
	}
	return x.learned.model
}

// supplyMoved ignores moves under 1% of all cards: on a nearly full cluster
// every pod would be a large part of what is free.
func (x *Index) supplyMoved() bool {
	moved := max(x.freeGPU-x.learned.freeGPU, x.learned.freeGPU-x.freeGPU)
	return float64(moved) > float64(x.learned.freeGPU)*relearnAfter && moved > x.capacity/100
}

func (x *Index) learn() {
	x.born = slices.DeleteFunc(x.born, (*class).dead)
	x.learned = &lesson{model: x.policy.learn(x.census.study().runnableOn(x.born), x.born), freeGPU: x.freeGPU, mostCPU: 1, mostGPU: 1}
	for _, c := range x.born {
		x.learned.mostCPU = max(x.learned.mostCPU, c.state.Allocatable.MilliCPU)
		x.learned.mostGPU = max(x.learned.mostGPU, int64(len(c.state.Cards))*WholeCard)
	}
	x.rankings.Clear()
}

func (x *Index) price(c *class) {
	l := x.learned
	if c.pricedBy == l {
		return
	}
	c.pricedBy, c.cost = l, l.model.Cost(&c.state)
	if x.policy.firstFit() {
		order := sha256.Sum256([]byte(c.members[0]))
		c.tieBreak = float64(binary.BigEndian.Uint32(order[:]))
	} else {
		c.tieBreak = float64(c.state.Free.MilliCPU+c.state.CPUPools.freeMilliCPU())/float64(l.mostCPU) + float64(c.state.freeGPU())/float64(l.mostGPU)
	}
}

// shapeRankings is what an Index remembers for one shape of pod.
type shapeRankings struct{ fits, misses ranking }

func (x *Index) rankingsOf(d *Demand) *shapeRankings {
	x.Model()
	key := d.Key()
	if r, ok := x.rankings.Get(key); ok {
		return r.(*shapeRankings)
	}
	r := &shapeRankings{}
	x.rankings.Add(key, r)
	return r
}

// unseenBy yields the living classes that were born since it was last called for r.
func (x *Index) unseenBy(r *ranking) iter.Seq[*class] {
	from, _ := slices.BinarySearchFunc(x.born, r.seen, func(c *class, serial int) int { return cmp.Compare(c.serial, serial) })
	r.seen = x.births
	r.prune(len(x.classes))
	return func(yield func(*class) bool) {
		for _, c := range x.born[from:] {
			if !c.dead() && !yield(c) {
				return
			}
		}
	}
}

func (x *Index) newClass(key string, state Node) *class {
	if len(x.born) > 2*len(x.classes) {
		x.born = slices.DeleteFunc(x.born, (*class).dead)
	}
	c := &class{key: key, serial: x.births, state: state}
	for i := range state.Cards {
		c.mostFree = c.mostFree.max(state.Cards[i].Free())
	}
	x.births++
	x.born = append(x.born, c)
	x.classes[key] = c
	return c
}

func (x *Index) leave(m member) {
	c := m.class
	if at, _ := slices.BinarySearch(c.members, m.node.Name); at == 0 {
		// Nodes are taken from the front, and a class may have thousands.
		c.members = c.members[1:]
	} else {
		c.members = slices.Delete(c.members, at, at+1)
	}
	if c.dead() {
		delete(x.classes, c.key)
		c.state, c.pricedBy = Node{}, nil // rankings may hold on to the class for long
	}
}

func (x *Index) account(n *Node, sign int) {
	x.capacity += int64(sign*len(n.Cards)) * WholeCard
	x.freeGPU += int64(sign) * n.freeGPU()
	for i := range n.Cards {
		kind := n.Cards[i].kind()
		if x.kinds[kind] == 0 {
			x.learned = nil
		}
		x.kinds[kind] += sign
	}
}
