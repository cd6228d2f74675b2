package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

// grow makes the decisions that the autoscaler would, one after another. To each, the earlier ones' nodes are coming.
func (p *planner) grow(ctx context.Context) error {
	waiting := slices.DeleteFunc(slices.Clone(p.world.Pods), func(pod *corev1.Pod) bool { return !waits(pod) || expendable(pod) })
	if len(waiting) > 0 {
		if err := p.buyFor(ctx, waiting); err != nil {
			return err
		}
		p.note("the cluster has %s waiting already; what is bought for those is not in the cost", words.Count(len(waiting), "pod"))
		clear(p.bought)
	}

	for _, w := range p.workloads {
		waiting = append(waiting, w.pods...)
	}
	buyers := slices.DeleteFunc(slices.Clone(waiting), expendable)
	if err := p.buyFor(ctx, buyers); err != nil {
		return err
	}
	if len(buyers) == len(waiting) {
		return nil
	}
	// The others get the room that is left.
	for i := range p.world.Groups {
		p.world.Groups[i].CannotGrow = "buys nothing for this pod"
	}
	return p.decide(ctx, waiting)
}

// buyFor turns to the groups that cannot grow now only if the others will not do. Their pods are late, and not lost.
func (p *planner) buyFor(ctx context.Context, pods []*corev1.Pod) error {
	if err := p.decide(ctx, pods); err != nil || !slices.ContainsFunc(p.growth.Refusals, func(r decide.Refusal) bool { return r.Cause == decide.Delayed }) {
		return err
	}
	obstacles := make([]string, len(p.world.Groups))
	for i := range p.world.Groups {
		obstacles[i], p.world.Groups[i].CannotGrow = p.world.Groups[i].CannotGrow, ""
	}
	err := p.decide(ctx, pods)
	for i, obstacle := range obstacles {
		p.world.Groups[i].CannotGrow = obstacle
	}
	return err
}

func (p *planner) decide(ctx context.Context, pods []*corev1.Pod) (err error) {
	if p.growth, err = decide.Grow(ctx, p.world, pods); err != nil {
		return err
	}
	for _, purchase := range p.growth.Purchases {
		group := &p.world.Groups[slices.IndexFunc(p.world.Groups, func(g decide.Group) bool { return g.Name == purchase.Group })]
		group.Size, group.Coming = group.Size+purchase.Nodes, group.Coming+purchase.Nodes
		p.bought[group.Name] += purchase.Nodes
	}
	return nil
}

// waits also holds for a pod that its scheduler has yet to try, which the autoscaler will see in a moment.
func waits(pod *corev1.Pod) bool {
	spec := &pod.Spec
	untried := len(pod.Status.Conditions) == 0 && spec.NodeName == "" && pod.DeletionTimestamp == nil && !request.Finished(pod) &&
		(spec.SchedulerName == v1alpha1.SchedulerName || spec.SchedulerName == corev1.DefaultSchedulerName)
	return len(spec.SchedulingGates) == 0 && (untried || step.Waits(pod))
}

func expendable(pod *corev1.Pod) bool {
	return corev1helpers.PodPriority(pod) < decide.DefaultRules.ExpendableBelow
}
