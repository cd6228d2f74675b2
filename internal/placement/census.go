package placement

import (
	"cmp"
	"maps"
	"slices"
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
