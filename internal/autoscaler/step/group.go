package step

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
)

// keptDecisions is the schema's limit.
const keptDecisions = 20

// record is a NodeGroup whose status is being changed.
type record struct {
	*v1alpha1.NodeGroup
	before *v1alpha1.NodeGroup
	now    metav1.Time
	news   []v1alpha1.ScalingDecision
}

func newRecord(object *v1alpha1.NodeGroup, now time.Time) record {
	return record{NodeGroup: object.DeepCopy(), before: object, now: metav1.NewTime(now)}
}

func (r *record) update() (_ Update, changed bool) {
	return Update{r.NodeGroup, r.news}, !equality.Semantic.DeepEqual(r.before.Status, r.Status)
}

func (r *record) note(action v1alpha1.ScalingAction, format string, args ...any) {
	decision := v1alpha1.ScalingDecision{Time: r.now, Action: action, Message: clip(fmt.Sprintf(format, args...))}
	r.news = append(r.news, decision)
	all := append(r.Status.Decisions, decision) //nolint:gocritic // The status gets its tail.
	r.Status.Decisions = all[max(0, len(all)-keptDecisions):]
}

// last returns the latest decision of a kind, or the zero value.
func (r *record) last(action v1alpha1.ScalingAction) v1alpha1.ScalingDecision {
	for _, decision := range slices.Backward(r.Status.Decisions) {
		if decision.Action == action {
			return decision
		}
	}
	return v1alpha1.ScalingDecision{}
}

func (r *record) removal(node string) *v1alpha1.NodeRemoval {
	if i := slices.IndexFunc(r.Status.Removals, func(removal v1alpha1.NodeRemoval) bool { return removal.Node == node }); i >= 0 {
		return &r.Status.Removals[i]
	}
	return nil
}

// nodesIn names the nodes whose removal is in a phase.
func (r *record) nodesIn(phase v1alpha1.RemovalPhase) (nodes []string) {
	for _, removal := range r.Status.Removals {
		if removal.Phase == phase {
			nodes = append(nodes, removal.Node)
		}
	}
	return nodes
}

func (r *record) advance(from, to v1alpha1.RemovalPhase) {
	for _, node := range r.nodesIn(from) {
		removal := r.removal(node)
		removal.Phase, removal.Since = to, r.now
	}
}

// unlist ends the nodes' removals, and with that their taints.
func (r *record) unlist(nodes ...string) {
	r.Status.Removals = slices.DeleteFunc(r.Status.Removals, func(removal v1alpha1.NodeRemoval) bool { return slices.Contains(nodes, removal.Node) })
}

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
