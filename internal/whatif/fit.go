package whatif

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/internal/placement"
)

// Fit binds a pending pod to the cheapest of the open nodes that it fits, and
// returns nil if there is none. It is several times quicker than
// [Cluster.Place], since it neither weighs preferences nor explains a refusal.
func (c *Cluster) Fit(ctx context.Context, pod *corev1.Pod, open func(node string) bool) (*corev1.Pod, error) {
	ctx = klog.NewContext(ctx, c.logger)
	state, err := c.begin(pod)
	if err != nil {
		return nil, err
	}
	trial, status := c.placer.NewTrial(ctx, c.profile, state, pod)
	if trial == nil {
		return nil, failure(status)
	}
	node := pod.Status.NominatedNodeName
	if node == "" || !open(node) || !trial.On(ctx, node).IsSuccess() {
		if node, err = trial.Cheapest(ctx, open); node == "" {
			return nil, err
		}
	}
	return c.reserve(ctx, state, pod, node)
}

// FitOn binds a pending pod to the first of the nodes that it fits, on the
// fullest cards that have room. It returns nil if there is none.
func (c *Cluster) FitOn(ctx context.Context, pod *corev1.Pod, nodes ...string) (*corev1.Pod, error) {
	ctx = klog.NewContext(ctx, c.logger)
	state, err := c.begin(pod)
	if err != nil {
		return nil, err
	}
	trial, status := c.placer.NewTrial(ctx, c.profile, state, pod)
	for i := 0; trial != nil && i < len(nodes) && failure(status) == nil; i++ {
		if status = trial.On(ctx, nodes[i]); status.IsSuccess() {
			trial.TakeFullest()
			return c.reserve(ctx, state, pod, nodes[i])
		}
	}
	return nil, failure(status)
}

// Check says why a pending pod does not fit a node, and is "" if it does. It changes nothing.
func (c *Cluster) Check(ctx context.Context, pod *corev1.Pod, node string) (why string, _ error) {
	ctx = klog.NewContext(ctx, c.logger)
	state, err := c.begin(pod)
	if err != nil {
		return "", err
	}
	trial, status := c.placer.NewTrial(ctx, c.profile, state, pod)
	if trial != nil {
		status = trial.On(ctx, node)
	}
	if status.IsSuccess() {
		return "", nil
	}
	return cmp.Or(status.Message(), "refused by "+status.Plugin()), failure(status)
}

// failure is nil for a status that is a verdict.
func failure(status *fwk.Status) error {
	if status.IsRejected() {
		return nil
	}
	return status.AsError()
}

// HasRoom reports whether any open node has the CPU, memory, cards and cores
// for a demand. If none has, [Cluster.Fit] would fail.
func (c *Cluster) HasRoom(demand *placement.Demand, open func(node string) bool) (bool, error) {
	err := c.refresh()
	return err == nil && c.placer.HasRoom(demand, open), err
}

// Allowance returns what the quotas leave for a pod with that demand, or nil if none applies.
func (c *Cluster) Allowance(pod *corev1.Pod, demand *placement.Demand) (*placement.Allowance, error) {
	if err := c.refresh(); err != nil {
		return nil, err
	}
	return c.placer.Allowance(c.profile, pod, demand)
}

// Node returns what one node has left.
func (c *Cluster) Node(name string) (placement.Node, error) {
	if err := c.refresh(); err != nil {
		return placement.Node{}, err
	}
	info, err := c.snapshot.Get(name)
	if err != nil {
		return placement.Node{}, err
	}
	return c.placer.Node(info), nil
}
