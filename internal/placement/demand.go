package placement

import (
	"cmp"
	"slices"
)

// Demand is what a pod asks of a node.
type Demand struct {
	Resources
	// Containers lists those that ask for cards, in the order in which they start.
	Containers []Container
	Selector
	// ByCount says that a device plugin could serve the pod too: every container
	// asks for whole cards, in that plugin's own name for them.
	ByCount   bool
	Allowance *Allowance
	// Pinned lists the containers that ask for CPU pools, in the order in which they start.
	Pinned    []Pinned
	Alignment Alignment
}

// WantsGrant reports whether any container asks for a card or a CPU pool.
func (d *Demand) WantsGrant() bool { return d.WantsCards() || d.WantsPools() }

// WantsPools reports whether any container asks for a CPU pool.
func (d *Demand) WantsPools() bool { return len(d.Pinned) > 0 }

// carded returns a container's position in Containers, or -1.
func (d *Demand) carded(name string) int {
	return slices.IndexFunc(d.Containers, func(c Container) bool { return c.Name == name })
}

// wantsSeveralCards reports whether any one container does.
func (d *Demand) wantsSeveralCards() bool {
	return slices.ContainsFunc(d.Containers, func(c Container) bool { return c.Share.Cards > 1 })
}

// WantsCards reports whether any container asks for a card.
func (d *Demand) WantsCards() bool { return len(d.Containers) > 0 }

// Size is the GPU that the pod keeps in use, in percent of a card with that much memory.
// If that is not known, only compute counts.
func (d *Demand) Size(cardMemoryMiB int64) (percent int64) {
	cardMemoryMiB = cmp.Or(cardMemoryMiB, 1<<40)
	for _, share := range d.lastingShares() {
		percent += int64(share.Cards) * min(WholeCard, share.sizeOn(cardMemoryMiB))
	}
	return percent
}

// Role says when a container runs, and so which others it runs beside.
type Role uint8

const (
	// App containers run together, once all init containers have ended.
	App Role = iota
	// Init containers run one at a time, beside the sidecars listed before them.
	Init
	// Sidecar containers start in turn with the init containers and keep running.
	Sidecar
)

// Container is one container's part of a Demand.
type Container struct {
	Name  string
	Role  Role
	Share Share
}

// Pinned is what one container asks of a node's CPU pools.
type Pinned struct {
	Name string
	Role Role
	Asks []PoolAsk
}

// PoolAsk is an amount of one pool, in the unit of its kind.
type PoolAsk struct {
	Pool   string
	Kind   PoolKind
	Amount int64
}

// describe words the ask, as in "2 cores of the exclusive pool radio".
func (a PoolAsk) describe() string {
	switch a.Kind {
	case ExclusivePool:
		return a.Kind.Format(a.Amount) + " of the exclusive pool " + a.Pool
	case SharedPool:
		return a.Kind.Format(a.Amount) + " of the shared pool " + a.Pool
	}
	return a.Kind.Format(a.Amount) + " of the pool " + a.Pool
}
