package scheduler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Name is the plugin's name in a scheduler profile.
const Name = "Stowage"

type plugin struct {
	*Placer
	handle fwk.Handle
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.FilterPlugin      = (*plugin)(nil)
	_ fwk.PostFilterPlugin  = (*plugin)(nil)
	_ fwk.ScorePlugin       = (*plugin)(nil)
	_ fwk.ReservePlugin     = (*plugin)(nil)
	_ fwk.BindPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

func (*plugin) Name() string { return Name }

// cycle is what one attempt to schedule a pod carries. After PreFilter it is
// replaced, never changed, so its clones can share it.
type cycle struct {
	demand *placement.Demand
	model  placement.CostModel
	// overQuota is set if PreFilter found that a quota refuses the pod everywhere.
	overQuota *placement.Refusal
	reserved  bool
	// annotations carry the grant, once reserved. There are none if the pod needs none.
	annotations map[string]string
}

func (c *cycle) Clone() fwk.StateData { return c }

func cycleOf(state fwk.CycleState) (*cycle, error) {
	data, err := state.Read(Name)
	if err != nil {
		return nil, fmt.Errorf("plugin %s must be enabled at every extension point: %w", Name, err)
	}
	return data.(*cycle), nil
}

// ReservedAnnotations returns those that carry the grant that Reserve chose, if any.
func ReservedAnnotations(state fwk.CycleState) map[string]string {
	if c, err := cycleOf(state); err == nil {
		return c.annotations
	}
	return nil
}

func (pl *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if earlier, err := cycleOf(state); err == nil && earlier.overQuota != nil { // the stock search follows a failed Pick
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, earlier.overQuota.String())
	}
	demand, err := request.Demand(pod)
	if err != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}
	c := &cycle{demand: demand, model: pl.costModel()}
	state.Write(Name, c)
	// A pod that is on a node already is here to have its CPU or memory resized.
	if !demand.WantsGrant() || pod.Spec.NodeName != "" {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if demand.Allowance, err = pl.ledger.allowance(pl.handle, pod, demand); err != nil {
		return nil, fwk.AsStatus(err)
	}
	if c.overQuota = pl.overQuotaEverywhere(pod, demand); c.overQuota != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, c.overQuota.String())
	}
	for _, extender := range pl.handle.Extenders() {
		if extender.IsBinder() && extender.IsInterested(pod) {
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
				"the extender "+extender.Name()+" would bind this pod without its grant; remove the extender's bindVerb")
		}
	}
	return nil, nil
}

// PreFilterExtensions is nil since Filter reads the pods from the NodeInfo,
// which preemption and nomination alter.
func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter checks cards and pools. Ordinary CPU and memory are left to NodeResourcesFit.
func (pl *plugin) Filter(_ context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	c, err := cycleOf(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	node := pl.ledger.node(info)
	refusal := placement.CheckGrant(&node, c.demand)
	if refusal == nil {
		return checkLeftovers(pod, info.Node())
	}
	reason := "node(s) had " + refusal.Reason.String()
	if refusal.Reason.ByQuota() {
		reason += " (" + refusal.String() + ")"
	} else if refusal.Reason == placement.PluginsCards && request.RunsHAMi(info.Node()) {
		reason += " (HAMi's, by the annotation " + request.AnnotationHAMiNode + ")"
	}
	if refusal.Reason.Permanent() {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
	}
	if closure := pl.ledger.closure(info.Node(), info.GetPods()); closure != "" && c.demand.WantsCards() {
		reason = "node(s) had all cards closed because " + closure
	}
	return fwk.NewStatus(fwk.Unschedulable, reason)
}

// checkLeftovers refuses a node whose kubelet would fail the pod.
func checkLeftovers(pod *corev1.Pod, node *corev1.Node) *fwk.Status {
	for _, name := range append(request.Leftovers(node), request.PoolerLeftovers(node)...) {
		if request.Asks(pod, name) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
				fmt.Sprintf("node(s) still listed %s of a departed device plugin, which Stowage's controller removes", name))
		}
	}
	return nil
}

// Reserve chooses the cards and cores. Score cannot, since it is skipped when only one
// node is in question.
func (pl *plugin) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	c, err := cycleOf(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	// A pod made from a saved manifest brings a grant along, which must not survive.
	if !c.demand.WantsGrant() && !hasGrant(pod) {
		return nil
	}
	info, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	node := pl.ledger.nodeFor(pl.handle, pod, info)
	grant, refusal := placement.Choose(&node, c.demand, c.model)
	if refusal != nil {
		// An error, unlike a rejection, is retried without waiting for an event.
		return fwk.AsStatus(fmt.Errorf("%s changed after it was chosen: %s", nodeName, refusal))
	}
	held, reserved := request.Holding{Footprint: grant.Footprint(), CPUs: grant.CPUFootprint()}, *c
	if node.Plugin.Present {
		held.Ungranted = c.demand.Containers
	}
	if reserved.reserved = true; len(grant) > 0 || hasGrant(pod) {
		reserved.annotations = request.BindingAnnotations(grant, &node)
	}
	pl.ledger.reserve(pod, nodeName, held)
	state.Write(Name, &reserved)
	// The room and the quota that were held for a nominee may not be what it took.
	if nominated := pod.Status.NominatedNodeName; nominated != "" {
		pl.retryPodsFor(klog.FromContext(ctx), nominated)
		if c.demand.Allowance != nil {
			pl.retryPodsIn(klog.FromContext(ctx), pod.Namespace)
		}
	}
	return nil
}

func (pl *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) {
	pl.ledger.unreserve(pod.UID)
}

// Bind stores node and grant in one write.
func (pl *plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	c, err := cycleOf(state)
	switch {
	case err != nil:
		return fwk.AsStatus(err)
	case !c.reserved && c.demand.WantsGrant():
		return fwk.AsStatus(fmt.Errorf("no grant was chosen; enable plugin %s at the reserve extension point", Name))
	case !c.reserved:
		return fwk.NewStatus(fwk.Skip)
	}
	return fwk.AsStatus(pl.binder.bind(ctx, pl.handle.ClientSet(), newBinding(pod, nodeName, c.annotations), func(err error) {
		pl.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeWarning, "BindInDoubt", "Binding",
			"Holding the share on %s and retrying, since the outcome of binding is unknown: %.800s", nodeName, err)
	}))
}
