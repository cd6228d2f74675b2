package step

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/request"
)

const annotationScaleUpDelay = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"

// Waits reports whether a pod is gated, or the scheduler has found neither a node for it nor pods to preempt.
func Waits(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" || pod.DeletionTimestamp != nil || request.Finished(pod) {
		return false
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		return !metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.AnnotationRoomOn) // a Rollout has room for that one
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return scheduled != nil && scheduled.Reason == corev1.PodReasonUnschedulable
}

// waiting returns the pods that may buy a node now.
func (p *pass) waiting() (pods []*corev1.Pod) {
	for _, pod := range p.podsOn[""] {
		own, _ := time.ParseDuration(pod.Annotations[annotationScaleUpDelay]) // one that cannot be read is none
		delay := max(own, p.NewPodDelay)
		switch {
		case !Waits(pod) || delay > 0 && !p.past(pod.CreationTimestamp, delay):
		case corev1helpers.PodPriority(pod) < p.Rules.ExpendableBelow:
			p.tell(pod, CauseExpendable, "No node is bought for a pod of a priority below %d", p.Rules.ExpendableBelow)
		default:
			pods = append(pods, pod)
		}
	}
	return pods
}

// The causes of a [Notice] beside those of decide.
const (
	CauseExpendable decide.Cause = "Expendable"
	// CauseHeld is for a pod that would have a node, if the autoscaler were free to act.
	CauseHeld decide.Cause = "Held"
)

func (p *pass) tell(pod *corev1.Pod, cause decide.Cause, format string, args ...any) {
	p.plan.Notices = append(p.plan.Notices, Notice{Pod: pod, Cause: cause, Message: clip(fmt.Sprintf(format, args...))})
}

func (p *pass) scaleUp(ctx context.Context) error {
	if len(p.groups) == 0 {
		return nil
	}
	p.reachMinimums()
	waiting := p.waiting()
	if len(waiting) == 0 {
		return nil
	}
	growth, err := decide.Grow(ctx, p.hopedWorld(), waiting)
	if err != nil {
		return err
	}
	for _, refusal := range growth.Refusals {
		p.tell(refusal.Pod, refusal.Cause, "No node is bought for the pod: %s", refusal.Message)
	}
	for _, purchase := range growth.Purchases {
		var pods []*corev1.Pod
		for _, seat := range growth.Seats {
			if seat.Where == decide.OnBoughtNode && seat.Group == purchase.Group {
				pods = append(pods, seat.Pod)
			}
		}
		p.buyFor(pods, p.groupNamed(purchase.Group), purchase.Nodes)
	}
	return nil
}

func (p *pass) buyFor(pods []*corev1.Pod, g *group, nodes int) {
	if draining := g.nodesIn(v1alpha1.RemovalDraining); len(draining) > 0 {
		kept := draining[:min(nodes, len(draining))]
		g.unlist(kept...)
		g.note(v1alpha1.ActionDrainCancelled, "Keeping %s for %s", list(kept), podList(pods))
		return
	}
	bought := p.buy(g, nodes, podList(pods))
	for _, pod := range pods {
		switch {
		case bought:
			message := fmt.Sprintf("NodeGroup %s grows from %d to %d for the pod", g.Name, g.cloud.Size, g.cloud.Size+nodes)
			p.plan.Notices = append(p.plan.Notices, Notice{Pod: pod, Group: g.Name, Message: message})
		case p.hold != nil:
			p.tell(pod, CauseHeld, "NodeGroup %s would grow for the pod, but %s", g.Name, p.hold.message)
		default:
			p.tell(pod, CauseHeld, "NodeGroup %s will grow for the pod once the cloud has finished its last resize", g.Name)
		}
	}
}

// buy does nothing while the group has another request under way. That is soon
// over, so it is waited out rather than buy a dearer node.
func (p *pass) buy(g *group, nodes int, purpose string) bool {
	from, to := g.cloud.Size, g.cloud.Size+nodes
	if p.DryRun {
		g.noteDryRun("Would grow from %d to %d for %s", from, to, purpose)
	}
	if p.hold != nil || g.Status.Resize != nil || g.shrinking() {
		return false
	}
	g.requestResize(from, to, nil)
	g.note(v1alpha1.ActionScaleUp, "Growing from %d to %d for %s", from, to, purpose)
	return true
}

func (p *pass) reachMinimums() {
	for _, g := range p.groups {
		if missing := g.min - g.cloud.Size; missing > 0 && (p.EnforceMinimum || g.Spec.MinSize != nil) && len(g.Status.Removals) == 0 {
			if nodes := min(missing, decide.Headroom(p.hopedWorld())[g.Name]); nodes > 0 {
				p.buy(g, nodes, "its minimum")
			}
		}
	}
}

// noteDryRun says a thing once, and not at each pass.
func (r *record) noteDryRun(format string, args ...any) {
	message := clip(fmt.Sprintf(format, args...))
	recent := r.Status.Decisions[max(0, len(r.Status.Decisions)-2):] // one about growing, one about shrinking
	if !slices.ContainsFunc(recent, func(d v1alpha1.ScalingDecision) bool { return d.Message == message }) {
		r.note(v1alpha1.ActionDryRun, "%s", message)
	}
}
