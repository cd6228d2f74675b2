package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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

// Share asks for the same amount of each of several distinct cards.
// With no amount it asks for the cards whole.
type Share struct {
	Cards     int
	Percent   int64
	MemoryMiB int64
	// MemoryPercent, in place of MemoryMiB, is a part of each card's memory.
	MemoryPercent int64
	// Uncapped, in place of Percent, books no compute. The container uses what others leave idle.
	Uncapped bool
}

// On returns what the share takes of a card with that much memory. The amount
// that was left out follows the one that was given, rounded down, so that
// shares which add up to a card in one fit it in the other.
func (s Share) On(cardMemoryMiB int64) Load {
	switch {
	case s.MemoryPercent > 0:
		return Load{s.Percent, cardMemoryMiB * s.MemoryPercent / WholeCard}
	case s.Uncapped:
		return Load{0, s.MemoryMiB}
	case s.Percent == 0 && s.MemoryMiB == 0:
		return Load{WholeCard, cardMemoryMiB}
	case s.MemoryMiB == 0:
		return Load{s.Percent, cardMemoryMiB * s.Percent / WholeCard}
	case s.Percent == 0:
		return Load{max(1, s.MemoryMiB*WholeCard/max(1, cardMemoryMiB)), s.MemoryMiB}
	default:
		return Load{s.Percent, s.MemoryMiB}
	}
}

// sizeOn is the larger of the share's compute and memory fractions of one
// card, in percent, rounded up.
func (s Share) sizeOn(cardMemoryMiB int64) int64 {
	load, memory := s.On(cardMemoryMiB), max(1, cardMemoryMiB)
	return max(load.Percent, (load.MemoryMiB*WholeCard+memory-1)/memory)
}

// describe words the share, as in "40% of one T4".
func (s Share) describe(models []string) string {
	one, many := "card", "cards"
	if len(models) > 0 {
		one = strings.Join(models, " or ")
		many = one + " cards"
	}
	var amounts []string
	if s.Percent > 0 {
		amounts = append(amounts, fmt.Sprintf("%d%%", s.Percent))
	}
	if s.MemoryMiB > 0 {
		amounts = append(amounts, FormatMiB(s.MemoryMiB))
	}
	if s.MemoryPercent > 0 {
		amounts = append(amounts, fmt.Sprintf("%d%% of the memory", s.MemoryPercent))
	}
	switch amount := strings.Join(amounts, " and "); {
	case amount == "" && s.Cards == 1:
		return "one whole " + one
	case amount == "":
		return fmt.Sprintf("%d whole %s", s.Cards, many)
	case s.Cards == 1:
		return amount + " of one " + one
	default:
		return fmt.Sprintf("%s of each of %d %s", amount, s.Cards, many)
	}
}

// span is the phases of a pod's life in which a container runs. Each init
// container has a phase of its own, and the last phase is the app's.
type span struct{ first, last int }

// appendSpans appends each container's span, and returns the number of phases.
func appendSpans(spans []span, containers []Container) (_ []span, phases int) {
	appPhase := 0
	for _, c := range containers {
		if c.Role == Init {
			appPhase++
		}
	}
	phase := 0
	for _, c := range containers {
		switch c.Role {
		case Init:
			spans = append(spans, span{phase, phase})
			phase++
		case Sidecar:
			spans = append(spans, span{phase, appPhase})
		case App:
			spans = append(spans, span{appPhase, appPhase})
		}
	}
	return spans, appPhase + 1
}
