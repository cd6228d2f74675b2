package input

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"stowage.dev/stowage/api/v1alpha1"
)

// AllGroups returns the fleet's groups, and an empty one for each type of the
// machines that are in none, which can grow to as many as the fleet has.
func (f *Fleet) AllGroups() []Group {
	grouped := map[string]bool{}
	for _, group := range f.Groups {
		for n := range group.Count {
			grouped[NodeName(group.Name, n+1)] = true
		}
	}
	var types []Group
	for _, machine := range f.Machines {
		if grouped[machine.Node.Name] {
			continue
		}
		template := machine.Named(NodeName("type", 0))
		at := slices.IndexFunc(types, func(g Group) bool { return g.Template.isLike(template) })
		if at < 0 {
			at, types = len(types), append(types, Group{Name: "like-" + machine.Node.Name, Template: template})
		}
		types[at].Max++
	}
	return slices.Concat(f.Groups, types)
}

// isLike reports whether two machines of one name are the same to a pod that selects no label.
func (m Machine) isLike(other Machine) bool {
	same, a, b := equality.Semantic.DeepEqual, m.Node, other.Node
	return same(a.Status.Allocatable, b.Status.Allocatable) && same(a.Spec.Taints, b.Spec.Taints) &&
		a.Labels[v1alpha1.LabelManageGPUs] == b.Labels[v1alpha1.LabelManageGPUs] && same(m.Inventory.Status.GPUs, other.Inventory.Status.GPUs)
}
