package magnum

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestEachDriversNodesAreFoundAndForetold(t *testing.T) {
	const name = "GPU_big.v2"
	for driver, want := range map[openstack.Driver]struct {
		labels      map[string]string
		unremovable string
	}{
		openstack.Heat:       {labels: map[string]string{"magnum.openstack.org/nodegroup": name, "magnum.openstack.org/role": "gpu"}},
		openstack.ClusterAPI: {labels: map[string]string{"node.cluster.x-k8s.io/nodegroup": name, "node-role.kubernetes.io/gpu": ""}},
		openstack.CAPIHelm:   {labels: map[string]string{"capi.stackhpc.com/node-group": "gpu-big-v2"}, unremovable: ignoresNames},
	} {
		t.Run(string(driver), func(t *testing.T) {
			l := newLab(t, driver)
			server := l.seedSpec(openstack.GroupSpec{Name: name, Role: "gpu", Count: 1}).Servers[0]
			equal(t, "labels foretold", l.described(name).NodeLabels, want.labels)
			equal(t, "labels of the simulated node", server.NodeLabels(), want.labels)

			member, _ := l.MemberOf(nodeOf(server))
			equal(t, "member", member, cloud.Member{Group: name, Instance: server.ID, Unremovable: want.unremovable})
		})
	}
}

func TestMemberOf(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	id := l.seed("gpu", 1)[0].ID
	l.seed("big_a", 0)
	l.seed("big-a", 0)
	must(t, l.refresh())
	providerID, found := "openstack:///"+id, cloud.Member{Group: "gpu", Instance: id}
	inGroup := func(key, value string) map[string]string {
		return map[string]string{clusterAPILabel: "gpu", key: value}
	}
	plain := map[string]string{clusterAPILabel: "gpu"}

	for name, c := range map[string]struct {
		node *corev1.Node
		want cloud.Member
	}{
		"a regional provider id":        {node("openstack://RegionOne/"+id, plain), found},
		"an id in capitals":             {node("openstack:///"+strings.ToUpper(id), plain), found},
		"no provider id yet":            {node("", plain), cloud.Member{Group: "gpu"}},
		"another cloud's node":          {node: node("aws:///zone/"+id, plain)},
		"an id that is no UUID":         {node: node("openstack:///3", plain)},
		"no label":                      {node: node(providerID, nil)},
		"an unknown group":              {node: node(providerID, map[string]string{clusterAPILabel: "other"})},
		"labels of two groups":          {node: node(providerID, inGroup(heatLabel, "big-a"))},
		"a Helm label that fits two":    {node: node(providerID, map[string]string{helmLabel: "big-a"})},
		"the control plane":             {node: node(providerID, inGroup("node-role.kubernetes.io/control-plane", ""))},
		"the control plane's old label": {node: node(providerID, inGroup("node-role.kubernetes.io/master", ""))},
		"Heat's control plane":          {node: node(providerID, inGroup(heatRoleLabel, "master"))},
		"the control plane's group":     {node: node(providerID, map[string]string{heatLabel: openstack.DefaultMaster})},
	} {
		member, ok := l.MemberOf(c.node)
		equal(t, name, member, c.want)
		equal(t, name+" is claimed", ok, c.want != cloud.Member{})
	}
}

func TestSystemUUIDCountsOnlyIfTheCloudListsIt(t *testing.T) {
	l := newLab(t, openstack.Heat)
	server := l.seed("gpu", 1)[0]
	l.instances("gpu")
	for systemUUID, want := range map[string]string{
		strings.ToUpper(server.ID):             server.ID,
		"4c4c4544-0042-3510-8054-b7c04f564433": "",
	} {
		early := node("", server.NodeLabels())
		early.Status.NodeInfo.SystemUUID = systemUUID
		member, _ := l.MemberOf(early)
		equal(t, "the instance of "+systemUUID, member.Instance, want)
	}
}
