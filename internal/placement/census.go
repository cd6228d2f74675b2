package placement

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
)

// census counts the pods that a cluster holds or has pending, by shape.
type census struct {
	pods   map[string]*tally // by pod id
	shapes map[string]*tally // by Demand.Key
	// Pods that want cards may be few among many, so they are watched apart.
	all, withCards turnover
}

type tally struct {
	key    string
	demand Demand
	pods   int
}

// turnover tracks how much of a population has changed since it was last studied.
type turnover struct{ size, studied, changes int }

func (t *turnover) count(delta int) { t.size += delta; t.changes++ }
func (t *turnover) stale() bool     { return float64(t.changes) > float64(t.studied)*relearnAfter }
func (t *turnover) study()          { t.studied, t.changes = t.size, 0 }

func newCensus() census {
	return census{pods: map[string]*tally{}, shapes: map[string]*tally{}}
}

func (c *census) add(id string, d *Demand) {
	key := d.Key()
	if known := c.pods[id]; known != nil && known.key == key {
		return
	}
	c.remove(id)
	t := c.shapes[key]
	if t == nil {
		t = &tally{key: key, demand: *d}
		c.shapes[key] = t
	}
	c.pods[id] = t
	c.count(t, +1)
}

func (c *census) remove(id string) {
	if t := c.pods[id]; t != nil {
		delete(c.pods, id)
		c.count(t, -1)
	}
}

func (c *census) count(t *tally, delta int) {
	if t.pods += delta; t.pods == 0 {
		delete(c.shapes, t.key)
	}
	c.all.count(delta)
	if t.demand.WantsCards() {
		c.withCards.count(delta)
	}
}

func (c *census) stale() bool { return c.all.stale() || c.withCards.stale() }

// mix is a workload, commonest shape first.
type mix []shape

// shape is a kind of pod as the cost models see it, with one share at most.
type shape struct {
	Resources
	share    Share
	selector Selector
	count    float64
}

// study returns the present mix. A pod with several shares counts as that many
// pods, which split its CPU and memory.
func (c *census) study() mix {
	c.all.study()
	c.withCards.study()
	var m mix
	for _, t := range slices.SortedFunc(maps.Values(c.shapes), func(a, b *tally) int {
		return cmp.Or(cmp.Compare(b.pods, a.pods), cmp.Compare(a.key, b.key))
	}) {
		shares := t.demand.lastingShares()
		parts := int64(len(shares))
		for _, share := range shares {
			each := Resources{t.demand.MilliCPU / parts, t.demand.MemoryBytes / parts}
			m = append(m, shape{each, share, t.demand.Selector, float64(t.pods)})
		}
	}
	return m
}

// maxShapes bounds the time that a cost takes when every pod is different.
const maxShapes = 512

// runnableOn keeps the commonest shapes that some node is large enough for. One
// pending pod with a mistyped request would otherwise distort every cost.
func (m mix) runnableOn(fleet []*class) mix {
	var runnable mix
	for _, s := range m {
		if len(runnable) < maxShapes && slices.ContainsFunc(fleet, func(c *class) bool { return s.runnableOn(&c.state) }) {
			runnable = append(runnable, s)
		}
	}
	return runnable
}

func (s *shape) runnableOn(n *Node) bool {
	cards := 0
	for i := range n.Cards {
		if card := &n.Cards[i]; s.selector.acceptsModel(card.Model) && s.share.MemoryMiB <= card.MemoryMiB {
			cards++
		}
	}
	// A negative amount is one that overflowed.
	return s.MilliCPU >= 0 && s.MilliCPU <= n.Allocatable.MilliCPU &&
		s.MemoryBytes >= 0 && s.MemoryBytes <= n.Allocatable.MemoryBytes && s.share.Cards <= cards
}

// lastingShares returns the shares of the containers that keep running, or
// failing that one share, which is zero for a pod that wants no cards.
func (d *Demand) lastingShares() []Share {
	var shares []Share
	var initial Share
	for _, c := range d.Containers {
		if c.Role == Init {
			initial = c.Share
		} else {
			shares = append(shares, c.Share)
		}
	}
	if len(shares) == 0 {
		return []Share{initial}
	}
	return shares
}

// Key is equal for demands that fit the same nodes in the same ways.
func (d *Demand) Key() string {
	key := appendInts(make([]byte, 0, 64), d.MilliCPU, d.MemoryBytes, int64(len(d.Containers)))
	var most Amount
	for _, c := range d.Containers {
		key = appendInts(key, int64(c.Role), int64(c.Share.Cards), c.Share.Percent, c.Share.MemoryMiB, c.Share.MemoryPercent)
		key = strconv.AppendBool(key, c.Share.Uncapped)
		most += Amount(c.Share.Cards) * OneCard
	}
	key = appendInts(key, int64(d.Alignment), int64(len(d.Pinned)))
	for _, c := range d.Pinned {
		key = appendInts(key, int64(c.Role), int64(d.carded(c.Name)), int64(len(c.Asks)))
		for _, ask := range c.Asks {
			key = appendInts(appendString(key, ask.Pool), int64(ask.Kind), ask.Amount)
		}
	}
	return string(d.Allowance.appendKey(strconv.AppendBool(d.appendKey(key), d.ByCount), most))
}

func appendInts(key []byte, values ...int64) []byte {
	for _, v := range values {
		key = binary.AppendVarint(key, v)
	}
	return key
}

func appendString(key []byte, s string) []byte {
	return append(appendInts(key, int64(len(s))), s...)
}

func appendStrings(key []byte, list []string) []byte {
	key = appendInts(key, int64(len(list)))
	for _, s := range list {
		key = appendString(key, s)
	}
	return key
}
