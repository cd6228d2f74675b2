// Package step is the autoscaler as a pure function: from a cluster and its
// cloud as they were last seen, to what is written, sent and evicted next.
//
// All that it remembers is in the NodeGroups' status, and a plan's statuses are
// written before anything else of it is done. So a plan can be cut short after
// any write and made again. Two rules follow from the status alone: a request to
// the cloud is sent until its outcome is known, and a node has the removing
// taint exactly as long as it is listed.
package step

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/whatif"
)

// Config is what the flags say.
type Config struct {
	Selection Selection
	Limits    cloud.Limits
	Rules     decide.Rules
	Timers    decide.Timers
	Backoff   Backoff

	DryRun, ScaleDown bool
	// EnforceMinimum grows a group to a minimum from the flags or the cloud. One in the spec always counts.
	EnforceMinimum bool
	// NewPodDelay is how old a pod has to be to buy a node.
	NewPodDelay time.Duration
	// Provision is how long a node has to come, or to go.
	Provision time.Duration
	// AfterTaint lets the scheduler see that a node is closed before it is taken for empty.
	AfterTaint time.Duration
	// A drain has Eviction to get its evictions accepted, and then Termination for the pods to end.
	Eviction, Termination time.Duration
	// Nothing is done while the groups' unready nodes are more than both of these.
	UnreadyCount   int
	UnreadyPercent float64
}

// Observed is what a plan is made from. Nothing in it is changed.
type Observed struct {
	Now time.Time
	// The snapshot's pods on a node whose removal is not yet confirmed were read after that node, and not from a cache.
	*whatif.Snapshot
	NodeGroups []v1alpha1.NodeGroup
	Profiles   []v1alpha1.CPUProfile
	DaemonSets []appsv1.DaemonSet
	Budgets    []*policyv1.PodDisruptionBudget

	// Cloud is nil if it could not be read, and CloudError then says why.
	Cloud      *Cloud
	CloudError error
	// Rival says how it shows that another autoscaler is at work.
	Rival string
	// Scan asks for a search for unneeded nodes.
	Scan bool
	// Scratch may be nil; see [decide.World].
	Scratch *whatif.Cluster
}

// Cloud is the cloud as it was read after the last request to it, and before the snapshot.
type Cloud struct {
	*cloud.Cluster
	GPULabel string
	// Members is by node. The rest is by the cloud's name for a group, and lacks what could not be read.
	Members   map[string]cloud.Member
	Machines  map[string]cloud.MachineType
	Instances map[string][]cloud.Instance
}

// Plan is to be carried out in the order of its fields.
type Plan struct {
	Updates []Update
	// Sends are the NodeGroups whose status.resize is to be sent, each once the last is confirmed.
	Sends []*v1alpha1.NodeGroup
	Edits []Edit
	// Evictions may be refused, and are then planned again.
	Evictions []*corev1.Pod
	// Remains are the Nodes of servers that have been removed.
	Remains []*corev1.Node
	Notices []Notice
}

// Update is a NodeGroup with a new status.
type Update struct {
	*v1alpha1.NodeGroup
	// News are the decisions that the status did not have before.
	News []v1alpha1.ScalingDecision
}

// Edit is a change to a node's labels, annotations or taints.
type Edit struct{ Before, After *corev1.Node }

// Notice is what a waiting pod is to be told.
type Notice struct {
	Pod *corev1.Pod
	// Cause is empty if a node was bought for the pod, and Group then says where.
	Cause   decide.Cause
	Group   string
	Message string
}

// pass is the making of one plan.
type pass struct {
	Config
	Observed
	plan Plan
	// groups are those that the autoscaler manages, and others those that it once did.
	groups, others []*group
	// nodes are as the plan leaves them.
	nodes       map[string]*corev1.Node
	inventories map[string]*v1alpha1.NodeInventory
	podsOn      map[string][]*corev1.Pod
	// hold is why nothing may be changed now, if anything is.
	hold *obstacle
}

// obstacle is the reason and the message of a false condition.
type obstacle struct{ reason, message string }

// Next plans one step.
func Next(ctx context.Context, config Config, observed Observed) (*Plan, error) {
	p := &pass{Config: config, Observed: observed}
	p.indexCluster()
	if p.Cloud == nil {
		p.waitForCloud()
		return p.finish(), nil
	}
	p.findGroups()
	p.hold = p.findHold()
	for _, g := range p.groups {
		p.followResize(g)
		p.followRemovals(g)
		p.survey(g)
		p.followOrders(g)
	}
	p.applyTaints()
	// Keeping a node comes before buying one.
	for _, stage := range []func(context.Context) error{p.proveAgain, p.scaleUp, p.scaleDown} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	p.chooseSends()
	p.report()
	return p.finish(), nil
}

func (p *pass) finish() *Plan {
	p.applyTaints()
	for _, g := range slices.Concat(p.groups, p.others) {
		if update, changed := g.update(); changed {
			p.plan.Updates = append(p.plan.Updates, update)
		}
	}
	p.plan.Edits = p.edits()
	return &p.plan
}
