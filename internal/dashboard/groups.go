package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// decisionsShown is of the twenty that a status keeps.
const decisionsShown = 8

type groups struct{ Rows []groupRow }

type groupRow struct {
	*v1alpha1.NodeGroup
	// Machine describes one node.
	Machine  string
	Size     int
	Min, Max int32
	Bar      *bar
	Price    *float64
	Cost     float64
	// Obstacles are the conditions that do not hold, but for being at a limit.
	Obstacles []metav1.Condition
	AtMax     bool
	Decisions []decisionRow
}

type decisionRow struct {
	v1alpha1.ScalingDecision
	Age  string
	Tone tone
}

func groupsOf(v *visit) (*groups, error) {
	view := &groups{}
	for i := range v.groups.Items {
		group := &v.groups.Items[i]
		status := &group.Status
		row := groupRow{
			NodeGroup: group, Machine: machineOf(group), Price: priceOf(group), Size: int(status.Size),
			Min: ptr.Deref(cmp.Or(status.MinSize, group.Spec.MinSize), 0), Max: ptr.Deref(cmp.Or(status.MaxSize, group.Spec.MaxSize), status.Size),
		}
		row.AtMax, row.Cost = status.Size >= row.Max, ptr.Deref(row.Price, 0)*float64(status.Size)
		row.Bar = newBar(int64(max(row.Max, status.Size))).
			add(int64(status.Size-status.Coming), segment{Kind: "used", Title: "Nodes"}).add(int64(status.Coming), segment{Kind: "coming", Title: "On their way"})
		for _, condition := range status.Conditions {
			// A group below its maximum may be held by a limit of the whole cluster's.
			atOwnLimit := condition.Reason == v1alpha1.ReasonAtLimit && (condition.Type != v1alpha1.ConditionCanGrow || row.AtMax)
			if condition.Status != metav1.ConditionTrue && !atOwnLimit && !slices.ContainsFunc(row.Obstacles, func(c metav1.Condition) bool { return c.Message == condition.Message }) {
				row.Obstacles = append(row.Obstacles, condition)
			}
		}
		for _, decision := range slices.Backward(status.Decisions[max(0, len(status.Decisions)-decisionsShown):]) {
			shown := decisionRow{ScalingDecision: decision, Age: v.since(decision.Time.Time)}
			if strings.HasSuffix(string(decision.Action), "Failed") {
				shown.Tone = bad
			}
			row.Decisions = append(row.Decisions, shown)
		}
		view.Rows = append(view.Rows, row)
	}
	return view, v.groupsErr
}

func machineOf(group *v1alpha1.NodeGroup) string {
	if group.Status.Template == nil {
		return ""
	}
	node, inventory := whatif.NewNode(group.Status.Template, group.Name, group.Name)
	size := request.Resources(node.Status.Capacity)
	text := placement.SharedPool.Format(size.MilliCPU) + ", " + placement.FormatMiB(size.MemoryBytes>>20)
	if count, model := request.Cards(node, inventory); count > 0 {
		text = fmt.Sprintf("%d × %s, %s", count, model, text)
	}
	return text
}
