package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// Cluster is what a plan is made against. It comes from [Read] or [OfFleet].
type Cluster struct {
	// The snapshot's context also has what admission consults.
	snapshot *whatif.Snapshot
	// The groups' templates have not been charged for the DaemonSets.
	groups     []decide.Group
	daemonSets []appsv1.DaemonSet
	profiles   []v1alpha1.CPUProfile
	pools      request.PoolNames
	// replicas is what the cluster's workloads are scaled to.
	replicas map[input.Ref]int32
	// starting names the nodes that stand in the snapshot as what they will be.
	starting map[string]bool
	// capped names the groups whose maximum is what the cluster's limits leave them.
	capped map[string]bool
	// fromFile is set if only the nodes are known, so that an object which is absent may well exist.
	fromFile bool
	notes
}

// OfFleet returns a cluster of empty nodes. It gives the fleet's machines the pools of the manifests' CPUProfiles.
func OfFleet(fleet *input.Fleet, manifests *input.Manifests) (*Cluster, error) {
	machines := slices.Clone(fleet.Machines)
	for _, group := range fleet.Groups {
		machines = append(machines, group.Template)
	}
	if err := manifests.ApplyProfiles(machines); err != nil {
		return nil, err
	}
	c := &Cluster{snapshot: &whatif.Snapshot{}, pools: input.PoolNames(machines), fromFile: true}
	for i, machine := range machines {
		if i < len(fleet.Machines) {
			c.snapshot.Add(machine.Node)
			c.snapshot.Add(machine.Inventory)
		}
		if profile := machine.Profile; profile != nil && !slices.ContainsFunc(c.profiles, func(p v1alpha1.CPUProfile) bool { return p.Name == profile.Name }) {
			c.profiles = append(c.profiles, *profile)
		}
	}
	for _, from := range fleet.Groups {
		group := decide.Group{
			Name: from.Name, Template: decide.TemplateOf(from.Template.Node, from.Template.Inventory),
			HourlyPrice: input.ParsePrice(from.HourlyPrice), Size: from.Count, Min: from.Min, Max: from.Max,
		}
		for n := range from.Count {
			group.Nodes = append(group.Nodes, input.NodeName(from.Name, n+1))
		}
		c.groups = append(c.groups, group)
	}
	return c, nil
}
