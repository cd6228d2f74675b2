// Package scheduler puts the engine into kube-scheduler.
//
// A [Placer] contributes one framework plugin, which filters nodes by their
// cards and CPU pools, chooses from them in Reserve and writes the grant on the
// Binding. It also stands in front of the stock search for a node, to visit
// nodes cheapest first rather than filter and score hundreds. The live scheduler
// and whatif share all of this, and differ only in where their pods and nodes
// come from.
package scheduler

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/scheduler/constraint"
)

// Placer is Stowage's part of one kube-scheduler, shared by its profiles.
// Build the scheduler with [Placer.Registry], then call [Placer.Attach].
type Placer struct {
	ledger   *ledger
	binder   *binder
	profiles sets.Set[string] // the names of those with our plugin
	sched    *kubescheduler.Scheduler

	stockSpreading sets.Set[string] // the profiles that leave kube-scheduler's default spreading as it is

	// These are for metrics, and set only in a Placer that follows a cluster.
	waitlist *waitlist
	leads    atomic.Bool

	// indexMu is held while filters run, which take the scheduling queue's
	// lock. Queueing hints run under that lock, so they must not take this one.
	indexMu sync.Mutex
	index   *placement.Index
}

// NewPlacer returns a Placer that packs by the policy.
func NewPlacer(policy placement.Policy) *Placer {
	return &Placer{
		ledger: newLedger(), binder: newBinder(), index: placement.NewIndex(policy),
		profiles: sets.New[string](), stockSpreading: sets.New[string](),
	}
}

// Registry returns the factories of the plugin and of [constraint]'s.
func (p *Placer) Registry() frameworkruntime.Registry {
	return frameworkruntime.Registry{constraint.Name: constraint.New, Name: func(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		p.profiles.Insert(handle.ProfileName())
		return &plugin{Placer: p, handle: handle}, nil
	}}
}

// Attach hooks the Placer into a scheduler that was built from these profiles, and whose informers have not started.
func (p *Placer) Attach(sched *kubescheduler.Scheduler, profiles []config.KubeSchedulerProfile) {
	p.sched = sched
	for i := range profiles {
		if hasStockSpreading(&profiles[i]) {
			p.stockSpreading.Insert(profiles[i].SchedulerName)
		}
	}
	sched.Cache = &watchedCache{Cache: sched.Cache, placer: p}
	sched.SchedulePod = p.cheapestFirst(sched.SchedulePod)
	sched.FailureHandler = keepingHeldRoom(withLiteralEvents(sched.FailureHandler))
	for name := range p.profiles {
		preemptByCard(sched.Profiles[name], p.ledger)
	}
}

// SetInventory records a node's cards and pools. A nil inventory removes them.
func (p *Placer) SetInventory(node string, inventory *v1alpha1.NodeInventory) {
	p.ledger.setInventory(node, inventory)
}

// Observe counts a pod, bound or pending, in the mix that packing learns from.
func (p *Placer) Observe(pod *corev1.Pod) {
	demand, err := request.Demand(pod)
	if err != nil {
		return // it will never run, so it says nothing about what to leave room for
	}
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	p.index.Observe(string(pod.UID), demand)
}

// Forget undoes [Placer.Observe].
func (p *Placer) Forget(pod *corev1.Pod) {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	p.index.Forget(string(pod.UID))
}

// Nodes returns the nodes as of the scheduler's last snapshot, sorted by name.
func (p *Placer) Nodes() []placement.Node {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	return p.index.Nodes()
}

func (p *Placer) costModel() placement.CostModel {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	return p.index.Model()
}

// reindex brings the named nodes of the index up to the snapshot.
func (p *Placer) reindex(snapshot *schedulercache.Snapshot, nodes sets.Set[string]) {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	for _, name := range sets.List(nodes) { // sorted, so that a simulation repeats exactly
		if info, err := snapshot.Get(name); err == nil {
			p.index.SetNode(p.ledger.node(info))
		} else {
			p.index.RemoveNode(name)
		}
	}
}
