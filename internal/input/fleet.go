package input

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"stowage.dev/stowage/api/v1alpha1"
)

// Fleet is the machines that there are, and the groups that could have more.
type Fleet struct {
	// Machines includes those of the groups.
	Machines []Machine
	// Groups is in the file's order. Only a list of node groups has any.
	Groups []Group
}

// Group is a set of like machines that can grow and shrink.
type Group struct {
	Name            string
	Count, Min, Max int
	// HourlyPrice is a plain decimal number, as a NodeGroup takes it, or empty.
	HourlyPrice string
	BootTime    time.Duration
	// Template is the group's machine number 0, which never exists.
	Template Machine
	// Labels are those that the file gives. The template has them, and those of any node.
	Labels map[string]string
}

// Machine returns one of the group's machines. The first Count, from 1, are in the fleet.
func (g Group) Machine(number int) Machine { return g.Template.Named(NodeName(g.Name, number)) }

// NodeName is the name of one of a group's machines.
func NodeName(group string, number int) string { return group + "-" + strconv.Itoa(number) }

// CheckNames returns an error if an API server would refuse a node that the fleet has or could get.
func (f *Fleet) CheckNames() error {
	for _, machine := range f.Machines {
		if err := machine.checkNames(); err != nil {
			return err
		}
	}
	for _, group := range f.Groups {
		if err := group.Machine(group.Max).checkNames(); err != nil {
			return err
		}
	}
	return nil
}

// AllGroups returns the fleet's groups, and an empty one for each type of the
// machines that are in none, which can grow to as many as the fleet has.
func (f *Fleet) AllGroups() []Group {
	grouped := map[string]bool{}
	for _, group := range f.Groups {
		for n := range group.Count {
			grouped[NodeName(group.Name, n+1)] = true
		}
	}
	type size struct{ milliCPU, memory int64 }
	var types []*Group
	bySize := map[size][]*Group{} // exported nodes may each be a type of their own
	for _, machine := range f.Machines {
		if grouped[machine.Node.Name] {
			continue
		}
		template := machine.Named(NodeName("type", 0))
		has := machine.Node.Status.Allocatable
		key := size{has.Cpu().MilliValue(), has.Memory().Value()}
		if at := slices.IndexFunc(bySize[key], func(g *Group) bool { return g.Template.isLike(template) }); at >= 0 {
			bySize[key][at].Max++
			continue
		}
		group := &Group{Name: "like-" + machine.Node.Name, Template: template, Max: 1}
		types, bySize[key] = append(types, group), append(bySize[key], group)
	}
	all := slices.Clone(f.Groups)
	for _, group := range types {
		all = append(all, *group)
	}
	return all
}

// isLike reports whether two machines of one name are the same to a pod that selects no label.
func (m Machine) isLike(other Machine) bool {
	same, a, b := equality.Semantic.DeepEqual, m.Node, other.Node
	return same(a.Status.Allocatable, b.Status.Allocatable) && same(a.Spec.Taints, b.Spec.Taints) &&
		a.Labels[v1alpha1.LabelManageGPUs] == b.Labels[v1alpha1.LabelManageGPUs] && same(m.Inventory.Status.GPUs, other.Inventory.Status.GPUs)
}

// ParsePrice reads the hourly price of a [Group] or a NodeGroup. It is nil if there is none.
func ParsePrice(text string) *float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return &value
	}
	return nil
}
