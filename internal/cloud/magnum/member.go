package magnum

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/cloud"
)

// The labels in which the drivers name a node's group.
const (
	heatLabel       = "magnum.openstack.org/nodegroup"
	clusterAPILabel = "node.cluster.x-k8s.io/nodegroup"
	helmLabel       = "capi.stackhpc.com/node-group"
)

// The labels in which they give its role.
const (
	heatRoleLabel   = "magnum.openstack.org/role"
	roleLabelPrefix = "node-role.kubernetes.io/"
)

// nodeLabels are none for an unknown driver: a pod that selects a label which never comes would buy nodes in vain.
func (d driver) nodeLabels(g nodeGroup) map[string]string {
	switch d {
	case heatDriver:
		return map[string]string{heatLabel: g.Name, heatRoleLabel: g.Role}
	case clusterAPIDriver:
		return map[string]string{clusterAPILabel: g.Name, roleLabelPrefix + g.Role: ""}
	case helmDriver:
		return map[string]string{helmLabel: helmName(g.Name)}
	}
	return nil
}

// MemberOf implements [cloud.Provider].
func (p *Provider) MemberOf(node *corev1.Node) (cloud.Member, bool) {
	group, ok := groupOf(node.Labels, p.groups)
	if !ok || inControlPlane(node.Labels) {
		return cloud.Member{}, false
	}
	member := cloud.Member{Group: group}
	if node.Spec.ProviderID != "" {
		if member.Instance, ok = serverOf(node.Spec.ProviderID); !ok {
			return cloud.Member{}, false
		}
	} else if id := strings.ToLower(node.Status.NodeInfo.SystemUUID); uuidPattern.MatchString(id) && p.listed[group].Has(id) {
		// The firmware's UUID is the server's on KVM, but not on bare metal, so it counts only if the cloud has listed it.
		member.Instance = id
	}
	byHelm := node.Labels[helmLabel] != ""
	p.sawHelmNode = p.sawHelmNode || byHelm
	if byHelm || p.driver() == helmDriver {
		member.Unremovable = ignoresNames
	}
	return member, true
}

func inControlPlane(labels map[string]string) bool {
	_, current := labels[roleLabelPrefix+"control-plane"]
	_, older := labels[roleLabelPrefix+"master"]
	return current || older || labels[heatRoleLabel] == "master"
}

// groupOf is false unless the labels fit exactly one group.
func groupOf(labels map[string]string, groups []nodeGroup) (name string, ok bool) {
	byHeat, byClusterAPI, byHelm := labels[heatLabel], labels[clusterAPILabel], labels[helmLabel]
	fitting := 0
	for _, group := range groups {
		if group.Name == byHeat || group.Name == byClusterAPI || byHelm != "" && helmName(group.Name) == byHelm {
			name = group.Name
			fitting++
		}
	}
	return name, fitting == 1
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// helmName is what magnum-capi-helm makes of a group's name. Two groups can have the same.
func helmName(group string) string {
	return strings.Trim(notAlphanumeric.ReplaceAllString(strings.ToLower(group), "-"), "-")
}

// serverOf reads openstack:///UUID and openstack://REGION/UUID.
func serverOf(providerID string) (id string, ok bool) {
	rest, ours := strings.CutPrefix(providerID, "openstack://")
	_, id, _ = strings.Cut(strings.ToLower(rest), "/")
	return id, ours && uuidPattern.MatchString(id)
}
