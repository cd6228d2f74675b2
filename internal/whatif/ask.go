package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/scheduler"
)

// Refusal is why a pod fits no node.
type Refusal struct {
	// Nearest is the shortfall of the node that came closest, if any node was
	// refused for lack of room.
	Nearest *placement.Refusal
	// Nodes counts nodes by the scheduler's reason for refusing them, commonest
	// first. [Cluster.Place] leaves it empty when Nearest says enough.
	Nodes []NodeCount
}

// NodeCount is how many nodes were refused for one reason.
type NodeCount struct {
	Reason string `json:"reason"`
	Nodes  int    `json:"nodes"`
}

// Reason is the chief cause, in words that many pods can be counted by.
func (r *Refusal) Reason() string {
	switch {
	case r.Nearest != nil:
		return r.Nearest.Reason.String()
	case len(r.Nodes) > 0:
		return r.Nodes[0].Reason
	}
	return "the cluster has no nodes"
}

// String is the chief cause, with its numbers.
func (r *Refusal) String() string {
	if r.Nearest != nil {
		return r.Nearest.String()
	}
	return r.Reason()
}

// Place schedules a pending pod and keeps it. It returns the pod as bound, with
// node and grant, or why it fits nowhere; it then stays in the mix as pending.
func (c *Cluster) Place(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, *Refusal, error) {
	ctx = klog.NewContext(ctx, c.logger)
	c.placer.Observe(pod)
	state, err := c.begin(pod)
	if err != nil {
		return nil, nil, err
	}
	picked, err := c.placer.Pick(ctx, c.profile, state, pod)
	if err != nil {
		return nil, nil, err
	}
	node := picked.SuggestedHost
	if node == "" {
		if nearest := c.placer.Shortfall(ctx, c.profile, state, pod); nearest != nil {
			return nil, &Refusal{Nearest: nearest}, nil
		}
		var refusal *Refusal
		if node, refusal, err = c.search(ctx, state, pod); node == "" {
			return nil, refusal, err
		}
	}
	bound, err := c.reserve(ctx, state, pod, node)
	return bound, nil, err
}

// reserve gives the pod its cards, cores and volumes on a node that has passed the filters, and binds it.
func (c *Cluster) reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) (*corev1.Pod, error) {
	if status := c.profile.RunReservePluginsReserve(ctx, state, pod, node); !status.IsSuccess() {
		c.profile.RunReservePluginsUnreserve(ctx, state, pod, node)
		return nil, status.AsError()
	}
	if len(pod.Spec.Volumes)+len(pod.Spec.ResourceClaims) > 0 {
		c.unreserve[pod.UID] = func() { c.profile.RunReservePluginsUnreserve(ctx, state, pod, node) }
	}
	return c.bind(pod, node, scheduler.ReservedAnnotations(state))
}

// Explain returns the node that a pending pod would get, or every node's reason
// for refusing it. It changes nothing.
func (c *Cluster) Explain(ctx context.Context, pod *corev1.Pod) (node string, _ *Refusal, _ error) {
	state, err := c.begin(pod)
	if err != nil {
		return "", nil, err
	}
	return c.search(klog.NewContext(ctx, c.logger), state, pod)
}

func (c *Cluster) begin(pod *corev1.Pod) (fwk.CycleState, error) {
	if pod.UID == "" || pod.Spec.NodeName != "" {
		return nil, fmt.Errorf("pod %s must have a UID and no node", pod.Name)
	}
	return framework.NewCycleState(), c.refresh()
}

func (c *Cluster) refresh() error { return c.sched.Cache.UpdateSnapshot(c.logger, c.snapshot) }

// search runs all that the live scheduler does, short of preemption.
func (c *Cluster) search(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (node string, _ *Refusal, _ error) {
	queued := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}}
	result, err := c.sched.SchedulePod(ctx, c.profile, state, queued)
	var unfit *framework.FitError
	switch {
	case errors.Is(err, kubescheduler.ErrNoNodesAvailable):
		return "", &Refusal{}, nil
	case errors.As(err, &unfit):
		return "", &Refusal{
			Nearest: c.placer.NearestMiss(c.profile, state, pod, unfit.Diagnosis.NodeToStatus),
			Nodes:   countNodes(unfit),
		}, nil
	}
	return result.SuggestedHost, nil, err
}

func countNodes(unfit *framework.FitError) []NodeCount {
	statuses := unfit.Diagnosis.NodeToStatus
	nodes := map[string]int{}
	statuses.ForEachExplicitNode(func(_ string, status *fwk.Status) {
		for _, reason := range status.Reasons() {
			nodes[reason]++
		}
	})
	if absent := unfit.NumAllNodes - statuses.Len(); absent > 0 {
		for _, reason := range statuses.AbsentNodesStatus().Reasons() {
			nodes[reason] += absent
		}
	}
	var counts []NodeCount
	for reason, n := range nodes {
		counts = append(counts, NodeCount{reason, n})
	}
	slices.SortFunc(counts, func(a, b NodeCount) int {
		return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Reason, b.Reason))
	})
	return counts
}
