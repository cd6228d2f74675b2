package step

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/words"
)

// outagePatience is how long the cloud may be unreadable before Rollouts are told not to count on it.
const outagePatience = time.Minute

func (p *pass) report() {
	if len(p.groups) == 0 {
		return
	}
	headroom := decide.Headroom(p.hopedWorld())
	for _, g := range p.groups {
		status := &g.Status
		status.ObservedGeneration, status.HourlyPrice = g.Generation, p.priceOf(g)
		status.Size, status.Coming = int32(g.cloud.Size+g.asked()), int32(g.coming())
		status.MinSize, status.MaxSize = new(int32(g.min)), new(int32(g.max))
		if status.Template = nil; g.template != nil {
			status.Template = template.Less(g.template, g.daemons)
		}

		g.setCondition(v1alpha1.ConditionReady, p.unaccounted(g), v1alpha1.ReasonFound, "The cloud has the group.")
		g.reportTemplate()
		noGrowth := cmp.Or(p.hold, p.whyNoHeadroom(g, headroom[g.Name]))
		if status.Headroom = int32(headroom[g.Name]); noGrowth != nil {
			status.Headroom = 0
		}
		g.setCondition(v1alpha1.ConditionCanGrow, noGrowth, v1alpha1.ReasonWithinLimits, "Waiting pods would be given a node.")
		verdict := g.verdict
		if last := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionCanShrink); verdict == "" && last != nil && last.Status == metav1.ConditionTrue {
			verdict = last.Message // there was no scan
		}
		g.setCondition(v1alpha1.ConditionCanShrink, cmp.Or(p.hold, p.cannotShrink(g)), v1alpha1.ReasonWithinLimits, verdict)
	}
}

// unaccounted tells of servers that are paid for, and that the autoscaler cannot remove.
func (p *pass) unaccounted(g *group) *obstacle {
	lost := g.stillborn()
	if lost == 0 || g.Status.Resize != nil {
		return nil
	}
	message := words.Count(lost, "server") + " never joined the cluster"
	if len(p.withoutNodes(g)) == 0 {
		message += ", and the cloud does not name them; a resize without names could remove a working node, so find and remove them yourself"
	}
	return &obstacle{v1alpha1.ReasonStillborn, message}
}

func (g *group) reportTemplate() {
	var gap *obstacle
	if g.gap != "" {
		gap = &obstacle{v1alpha1.ReasonUnknown, g.gap}
	}
	if g.Status.Seen != nil {
		g.setCondition(v1alpha1.ConditionTemplateKnown, gap, v1alpha1.ReasonFromNode, "The template is that of a node which the group has had. If that one was faulty, remove status.seen.")
	} else {
		g.setCondition(v1alpha1.ConditionTemplateKnown, gap, v1alpha1.ReasonFromMachineType, "The template is the machine type's and the spec's, until a node has been seen.")
	}
}

func (p *pass) whyNoHeadroom(g *group, headroom int) *obstacle {
	if found := p.cannotGrow(g); found != nil {
		return &obstacle{found.reason, "the group " + found.message}
	}
	switch {
	case headroom > 0:
		return nil
	case g.cloud.Size+g.asked() < g.max:
		return &obstacle{v1alpha1.ReasonAtLimit, "another node would pass a limit of the cluster's: --cores-total, --memory-total, --gpu-total or --max-nodes-total"}
	case g.Spec.MaxSize != nil && int(*g.Spec.MaxSize) > g.max:
		return &obstacle{v1alpha1.ReasonAtLimit, fmt.Sprintf("the group is at the cloud's maximum of %d, which spec.maxSize cannot raise", g.max)}
	}
	return &obstacle{v1alpha1.ReasonAtLimit, fmt.Sprintf("the group is at its maximum of %d", g.max)}
}

// setCondition makes the condition false if there is an obstacle, and otherwise true with the reason and message.
func (r *record) setCondition(kind string, found *obstacle, reason, message string) {
	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: clip(message), ObservedGeneration: r.Generation, LastTransitionTime: r.now,
	}
	if found != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, found.reason, clip(found.message)
	}
	meta.SetStatusCondition(&r.Status.Conditions, condition)
}

// retire says of a group that it is managed no longer.
func (r *record) retire() {
	r.Status = v1alpha1.NodeGroupStatus{ObservedGeneration: r.Generation, Cloud: r.Status.Cloud, Seen: r.Status.Seen, Decisions: r.Status.Decisions,
		Conditions: slices.DeleteFunc(r.Status.Conditions, func(c metav1.Condition) bool { return c.Type != v1alpha1.ConditionReady })}
	r.setCondition(v1alpha1.ConditionReady, &obstacle{string(cloud.NotFound),
		"the cloud no longer has the group, or the autoscaler's flags no longer select it; this NodeGroup can be deleted"}, "", "")
}

// waitForCloud leaves everything as it is through a short outage. In a long one, drains are undone.
func (p *pass) waitForCloud() {
	outage := &obstacle{string(cloud.KindOf(p.CloudError)), p.CloudError.Error()}
	for i := range p.NodeGroups {
		if p.NodeGroups[i].Status.Cloud == nil {
			continue
		}
		g := &group{record: newRecord(&p.NodeGroups[i], p.Now)}
		p.others = append(p.others, g)
		g.setCondition(v1alpha1.ConditionReady, outage, "", "")
		if !p.past(meta.FindStatusCondition(g.Status.Conditions, v1alpha1.ConditionReady).LastTransitionTime, outagePatience) {
			continue
		}
		g.Status.Headroom = 0
		g.setCondition(v1alpha1.ConditionCanGrow, outage, "", "")
		g.setCondition(v1alpha1.ConditionCanShrink, outage, "", "")
		if draining := g.nodesIn(v1alpha1.RemovalDraining); len(draining) > 0 {
			g.unlist(draining...)
			g.note(v1alpha1.ActionDrainCancelled, "Keeping %s, since the cloud cannot be read", list(draining))
		}
	}
}
