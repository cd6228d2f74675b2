package openstack

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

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
