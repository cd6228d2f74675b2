package openstack

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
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
func (s *state) scale(g *group, named []string, now time.Time) error {
	driver := s.Settings.Driver
	var firstToGo func(a, b *machine) int
	switch driver {
	case Heat:
		s.remove(g, func(m *machine) bool {
			return slices.Contains(named, m.index()) || slices.Contains(named, m.reference(now))
		}, now)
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
	surplus := slices.SortedFunc(slices.Values(g.Machines), firstToGo)[:max(0, len(g.Machines)-g.Size)]
	s.remove(g, func(m *machine) bool { return slices.Contains(surplus, m) }, now)
	for len(g.Machines) < g.Size {
		g.order(now)
	}
	return nil
}

// mark raises as magnum-cluster-api does when it reads the provider id of a Machine that has no server.
// The marks that it has made by then stay, though the resize is rolled back.
func (g *group) mark(named []string) error {
	if len(named) == 0 {
		return nil
	}
	for _, m := range g.Machines {
		if m.Fate == Refused {
			return errors.New("'providerID'")
		}
		m.Marked = m.Marked || slices.Contains(named, m.ID)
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

// nodeLabels are what the driver's nodes register with.
func (d Driver) nodeLabels(group, role string) map[string]string {
	switch d {
	case Heat:
		return map[string]string{"magnum.openstack.org/nodegroup": group, "magnum.openstack.org/role": role}
	case CAPIHelm:
		return map[string]string{"capi.stackhpc.com/node-group": helmName(group)}
	}
	return map[string]string{"node.cluster.x-k8s.io/nodegroup": group, "node-role.kubernetes.io/" + role: ""}
}

var notAlphanumeric = regexp.MustCompile("[^a-z0-9]+")

func helmName(name string) string {
	return strings.Trim(notAlphanumeric.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// clusterStackID is a Heat stack's id, or what the other drivers call the cluster in Cluster API.
func (s *state) clusterStackID() string {
	switch s.Settings.Driver {
	case Heat:
		return derivedID(s.ClusterID, "stack")
	case CAPIHelm:
		return ClusterName + "-" + suffix(12, s.ClusterID)
	}
	return "kube-" + suffix(5, s.ClusterID)
}

// stackID is empty unless the driver is Heat. The default groups share the cluster's stack.
func (s *state) stackID(g *group) string {
	switch {
	case s.Settings.Driver != Heat:
		return ""
	case g.isDefault():
		return s.clusterStackID()
	}
	return derivedID(g.ID, "stack")
}

func (s *state) stackName(g *group) string {
	if g.isDefault() {
		return ClusterName + "-" + suffix(12, s.ClusterID)
	}
	return ClusterName + "-" + helmName(truncated(g.Name, 9)) + "-" + suffix(12, g.ID)
}

func (s *state) serverName(g *group, m *machine) string {
	var owner string // Cluster API names a server after its MachineSet or control plane
	switch master := g.Role == roleMaster; {
	case s.Settings.Driver == Heat && master:
		return s.stackName(g) + "-master-" + m.index()
	case s.Settings.Driver == Heat:
		return s.stackName(g) + "-node-" + m.index()
	case s.Settings.Driver == CAPIHelm && master:
		owner = "control-plane"
	case s.Settings.Driver == CAPIHelm:
		owner = helmName(g.Name) + "-" + suffix(5, g.ID)
	case master:
		owner = suffix(5, g.ID)
	default:
		owner = g.Name + "-" + suffix(5, g.ID) + "-" + suffix(5, g.ID+"set")
	}
	return truncated(s.clusterStackID()+"-"+owner+"-", 58) + suffix(5, m.ID)
}

// index is the name of a member of a Heat group.
func (m *machine) index() string { return strconv.Itoa(m.Number - 1) }

func truncated(text string, most int) string { return text[:min(len(text), most)] }

// suffix looks random, and is the same for the same seed. Its letters are those of
// the names that Kubernetes generates, by which a client tells them from a group's.
func suffix(length int, seed string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	word := sha256.Sum256([]byte(seed))
	for i, b := range word {
		word[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(word[:length])
}

func derivedID(owner, purpose string) string {
	sum := sha256.Sum256([]byte(owner + purpose))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
