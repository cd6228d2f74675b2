package step

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
)

// group is one of the cloud's groups, with its NodeGroup and its nodes.
type group struct {
	record
	cloud    cloud.Group
	min, max int
	// members are the names of its nodes, oldest first.
	members []string

	// What survey finds. The nodes whose servers have been removed are in neither list.
	arrived, starting []string
	// surplus counts those of them that have no server.
	surplus  int
	template *v1alpha1.ResolvedNode
	gap      string
	daemons  []*corev1.Pod

	// verdict is what a scan has found of its nodes.
	verdict string
}

// absent counts the servers that have no node.
func (g *group) absent() int { return g.cloud.Size - len(g.arrived) - len(g.starting) + g.surplus }

// stillborn counts those of them that are no longer waited for.
func (g *group) stillborn() int { return min(ordered(g.Status.Orders, true), g.absent()) }

// asked counts the servers that the cloud has not confirmed yet.
func (g *group) asked() int {
	if resize := g.Status.Resize; resize != nil {
		return int(max(0, resize.To-resize.From))
	}
	return 0
}

// coming counts the nodes that are still waited for.
func (g *group) coming() int {
	return max(0, g.absent()+len(g.starting)-ordered(g.Status.Orders, true)) + g.asked()
}

// findGroups pairs the cloud's groups with their NodeGroups and nodes.
func (p *pass) findGroups() {
	managed := map[string]cloud.Group{}
	for _, found := range p.Selection.Of(p.Cloud.Groups) {
		managed[ObjectName(found.Name)] = found
	}
	members := map[string][]string{}
	for _, node := range slices.SortedFunc(slices.Values(p.Nodes), olderFirst) {
		if member, ok := p.Cloud.Members[node.Name]; ok {
			members[member.Group] = append(members[member.Group], node.Name)
		}
	}
	for i := range p.NodeGroups {
		g := &group{record: newRecord(&p.NodeGroups[i], p.Now)}
		var found bool
		if g.cloud, found = managed[g.Name]; !found {
			if g.Status.Cloud != nil {
				g.retire()
				p.others = append(p.others, g)
			}
			continue
		}
		if g.Status.Cloud == nil || g.Status.Cloud.ID != g.cloud.ID {
			g.Status = v1alpha1.NodeGroupStatus{} // what it holds is about another group
		}
		g.Status.Cloud = &v1alpha1.CloudGroup{ID: g.cloud.ID, Name: g.cloud.Name, MachineType: g.cloud.MachineType}
		g.min, g.max = p.Selection.limits(g.cloud, g.Spec)
		g.members = members[g.cloud.Name]
		p.groups = append(p.groups, g)
	}
	slices.SortFunc(p.groups, func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
}

func olderFirst(a, b *corev1.Node) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func (p *pass) groupNamed(name string) *group {
	return p.groups[slices.IndexFunc(p.groups, func(g *group) bool { return g.Name == name })]
}

// past reports whether a period has ended. Stored times are cut to the second, so it may have begun that much later.
func (p *pass) past(since metav1.Time, period time.Duration) bool {
	return p.Now.Sub(since.Time) >= period+time.Second
}
