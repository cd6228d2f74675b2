package step

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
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
