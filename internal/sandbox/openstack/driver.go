package openstack

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Driver is what makes and deletes Magnum's servers.
type Driver string

// The drivers. They differ in their nodes' labels, their servers' names, and what they make of nodes_to_remove.
const (
	// ClusterAPI marks the servers that it is given by id. Marked servers go first, now or in a later resize.
	ClusterAPI Driver = "magnum-cluster-api"
	// Heat deletes what it is given by id or index, and skips the rest. Then it drops the highest indexes, or adds more.
	Heat Driver = "heat"
	// CAPIHelm ignores the list.
	CAPIHelm Driver = "capi-helm"
)

// Drivers lists them all.
func Drivers() []Driver { return []Driver{ClusterAPI, Heat, CAPIHelm} }

// scale brings a group's servers to its size.
func (s *state) scale(g *group, remove []string, now time.Time) error {
	named := sets.New(remove...)
	var firstToGo func(a, b *machine) int
	switch s.Settings.Driver {
	case Heat:
		s.remove(g, func(m *machine) bool { return named.HasAny(m.index(), m.reference(now)) }, now)
		firstToGo = func(a, b *machine) int { return cmp.Compare(b.Number, a.Number) }
	case ClusterAPI:
		if err := g.mark(named); err != nil {
			return err
		}
		fallthrough
	case CAPIHelm:
		// Among equals Cluster API picks at random. Here it is the oldest, which is likely to be in use.
		firstToGo = func(a, b *machine) int {
			return cmp.Or(cmp.Compare(a.standing(now), b.standing(now)), cmp.Compare(a.Number, b.Number))
		}
	}
	if s.leavesSizeToRival(g) {
		return nil
	}
	surplus := sets.New(slices.SortedFunc(slices.Values(g.Machines), firstToGo)[:max(0, len(g.Machines)-g.Size)]...)
	s.remove(g, surplus.Has, now)
	for len(g.Machines) < g.Size {
		g.order(now)
	}
	return nil
}

// mark raises as magnum-cluster-api does when it reads the provider id of a Machine that has no server.
// The marks that it has made by then stay, though the resize is rolled back.
func (g *group) mark(named sets.Set[string]) error {
	if len(named) == 0 {
		return nil
	}
	for _, m := range g.Machines {
		if m.Fate == Refused {
			return errors.New("'providerID'")
		}
		m.Marked = m.Marked || named.Has(m.ID)
	}
	return nil
}

// standing is lowest for what Cluster API deletes first.
func (m *machine) standing(now time.Time) int {
	switch {
	case m.Marked:
		return 0
	case !m.isNode(now):
		return 1
	}
	return 2
}

// leavesSizeToRival reports whether the driver has left the replicas for its own autoscaler to set.
func (s *state) leavesSizeToRival(g *group) bool {
	fixed := g.Max != nil && *g.Max == g.Min
	return s.Settings.AutoScalingEnabled && (s.Settings.Driver == ClusterAPI || s.Settings.Driver == CAPIHelm && !fixed)
}

func (g *group) order(now time.Time) {
	g.LastNumber++
	m := &machine{ID: newID(), Number: g.LastNumber, Fate: g.Faults.Servers, Created: now, Boots: now.Add(g.BootTime)}
	if !g.Faults.NoInventory {
		m.Reports = m.Boots.Add(g.Faults.InventoryDelay.Duration)
	}
	g.Machines = append(g.Machines, m)
}

func (s *state) remove(g *group, doomed func(*machine) bool, now time.Time) {
	g.Machines = slices.DeleteFunc(g.Machines, func(m *machine) bool {
		if !doomed(m) {
			return false
		}
		s.Leaving = append(s.Leaving, s.server(g, m, now))
		return true
	})
}
