package scheduler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"stowage.dev/stowage/internal/placement"
)

// PostFilter cures nothing. It adds the nearest miss to the pod's event and
// condition, which otherwise only count nodes by reason.
func (pl *plugin) PostFilter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	status := fwk.NewStatus(fwk.Unschedulable)
	refusal := pl.NearestMiss(pl.handle, state, pod, statuses)
	if pl.waitlist != nil {
		pl.waitlist.refused(pod, refusal)
	}
	// A quota's numbers are in the message already.
	if refusal != nil && !refusal.Reason.ByQuota() {
		status.AppendReason("Stowage: " + refusal.String())
	}
	return nil, status
}

// NearestMiss returns the shortfall of the node that came closest, among those
// that were refused for lack of room and not by a taint, say. It is nil if
// there is no such node.
func (p *Placer) NearestMiss(handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) *placement.Refusal {
	c, err := cycleOf(state)
	if err != nil {
		return nil // PreFilter refused the pod, and has said why
	}
	if c.overQuota != nil {
		return c.overQuota
	}
	infos, err := handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil
	}
	var nearest *placement.Refusal
	for _, info := range infos {
		if !lacksRoom(statuses.Get(info.Node().Name)) || c.demand.WantsCards() && p.ledger.closure(info.Node(), info.GetPods()) != "" {
			continue
		}
		node := p.ledger.nodeFor(handle, pod, info)
		if refusal := placement.Check(&node, c.demand); refusal != nil && refusal.Nearer(nearest) {
			nearest = refusal
		}
	}
	return nearest
}

func lacksRoom(status *fwk.Status) bool {
	return status != nil && (status.Plugin() == Name || status.Plugin() == names.NodeResourcesFit)
}

// Shortfall is a shortcut to [Placer.NearestMiss] that filters one node and not
// all. It returns nil unless no node has room for the pod, and room is all that
// the nearest is refused for.
func (p *Placer) Shortfall(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *corev1.Pod) *placement.Refusal {
	if allowed, status, _ := f.RunPreFilterPlugins(ctx, state, pod); !status.IsSuccess() || !allowed.AllNodes() {
		return nil
	}
	c, err := cycleOf(state)
	if err != nil {
		return nil
	}
	nearest := p.nearestIfNoneHasRoom(c.demand)
	if nearest == nil {
		return nil
	}
	if info, err := f.SnapshotSharedLister().NodeInfos().Get(nearest.Node); err != nil || !lacksRoom(f.RunFilterPlugins(ctx, state, pod, info)) {
		return nil
	}
	return nearest
}

func (p *Placer) nearestIfNoneHasRoom(demand *placement.Demand) *placement.Refusal {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	for range p.index.Candidates(demand) {
		return nil
	}
	return p.index.Nearest(demand)
}
