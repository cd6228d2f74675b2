package scheduler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/internal/placement"
)

// Trial asks whether a pod fits nodes of the caller's choosing. It runs all of
// the profile's filters, and none of its scorers.
type Trial struct {
	placer  *Placer
	profile framework.Framework
	state   fwk.CycleState
	pod     *corev1.Pod
	cycle   *cycle
	allowed *fwk.PreFilterResult
}

// NewTrial returns a status in place of a Trial if the pod is refused whatever the node.
func (p *Placer) NewTrial(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *corev1.Pod) (*Trial, *fwk.Status) {
	allowed, status, _ := f.RunPreFilterPlugins(ctx, state, pod)
	if !status.IsSuccess() {
		return nil, status
	}
	c, err := cycleOf(state)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	return &Trial{p, f, state, pod, c, allowed}, nil
}

// On runs the filters on one node.
func (t *Trial) On(ctx context.Context, node string) *fwk.Status {
	info, err := t.profile.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil || !t.allowed.AllNodes() && !t.allowed.NodeNames.Has(node) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were not among those that the pod or its volumes name")
	}
	return t.profile.RunFilterPluginsWithNominatedPods(ctx, t.state, t.pod, info)
}

// Cheapest returns the open node that passes at least cost, or "".
func (t *Trial) Cheapest(ctx context.Context, open func(node string) bool) (cheapest string, err error) {
	err = t.placer.walk(t.cycle.demand, func(node string) (bool, error) {
		if !open(node) {
			return true, nil
		}
		status := t.On(ctx, node)
		if status.IsSuccess() {
			cheapest = node
		}
		if status.IsRejected() {
			return true, nil
		}
		return false, status.AsError()
	})
	return cheapest, err
}

// TakeFullest has Reserve choose the fullest cards, which unlike the cheapest do not depend on the rest of the cluster.
func (t *Trial) TakeFullest() {
	unpriced := *t.cycle
	unpriced.model = nil
	t.state.Write(Name, &unpriced)
}

// HasRoom reports whether any open node has the CPU, memory, cards and cores for a demand.
func (p *Placer) HasRoom(demand *placement.Demand, open func(node string) bool) bool {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	for node := range p.index.Candidates(demand) {
		if open(node) {
			return true
		}
	}
	return false
}

// Allowance returns what the quotas of the pod's namespace leave for it, or nil if none applies.
func (p *Placer) Allowance(handle fwk.Handle, pod *corev1.Pod, asked *placement.Demand) (*placement.Allowance, error) {
	return p.ledger.allowance(handle, pod, asked)
}

// Node returns what a node of the scheduler's last snapshot has left.
func (p *Placer) Node(info fwk.NodeInfo) placement.Node { return p.ledger.node(info) }

// Unlearn forgets the observed pods, and all that was learned from them and from the nodes' past.
func (p *Placer) Unlearn(policy placement.Policy) {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	for _, node := range p.index.Nodes() {
		p.ledger.touch(node.Name)
	}
	p.index = placement.NewIndex(policy)
}
