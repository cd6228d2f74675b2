package scheduler

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// ledger holds what the scheduler's cache lacks: the nodes' inventories, the
// quotas and the pods' parsed grants. It keeps no totals. A node's state is
// always summed from the pods that a NodeInfo lists, so it cannot drift from the
// cache, and it is right for the altered copies that preemption tries too.
type ledger struct {
	mu          sync.RWMutex
	inventories map[string]*v1alpha1.NodeInventory
	pools       map[string]placement.Pools   // the inventories', parsed once
	quotas      map[string][]placement.Quota // by namespace
	holdings    map[types.UID]*holding
	changed     sets.Set[string] // nodes that the index has not caught up with
}

// holding is replaced, never changed.
type holding struct {
	request.Holding
	namespace, node string
	// confirmed is as the API server has it. Otherwise it was chosen here, and not yet seen there.
	confirmed bool
}

func newLedger() *ledger {
	return &ledger{
		inventories: map[string]*v1alpha1.NodeInventory{},
		pools:       map[string]placement.Pools{},
		quotas:      map[string][]placement.Quota{},
		holdings:    map[types.UID]*holding{},
		changed:     sets.New[string](),
	}
}

// setInventory reports whether the node's cards or pools have changed.
func (l *ledger) setInventory(node string, inventory *v1alpha1.NodeInventory) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.inventories[node]
	if old != nil && inventory != nil && sameHardware(old, inventory) {
		return false
	}
	if l.inventories[node], l.pools[node] = inventory, request.Pools(inventory); inventory == nil {
		delete(l.inventories, node)
		delete(l.pools, node)
	}
	l.changed.Insert(node)
	return true
}

func sameHardware(a, b *v1alpha1.NodeInventory) bool {
	equal := equality.Semantic.DeepEqual
	return equal(a.Status.GPUs, b.Status.GPUs) && request.DiscoveryFails(a) == request.DiscoveryFails(b) &&
		equal(a.Status.CPUPools, b.Status.CPUPools) && equal(a.Status.CPUTopology, b.Status.CPUTopology)
}

// confirm records what a bound pod holds, which replaces any reservation.
func (l *ledger) confirm(pod *corev1.Pod) (unreadable error) {
	held := &holding{request.HoldingOf(pod), pod.Namespace, pod.Spec.NodeName, true}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holdings[pod.UID] = held; held.Empty() {
		delete(l.holdings, pod.UID)
	}
	return held.Unreadable
}

func (l *ledger) release(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holdings, uid)
}

// reserve and unreserve leave alone a pod that somebody else has bound meanwhile.
func (l *ledger) reserve(pod *corev1.Pod, node string, held request.Holding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.holdings[pod.UID]; known == nil || !known.confirmed {
		l.holdings[pod.UID] = &holding{held, pod.Namespace, node, false}
	}
}

func (l *ledger) unreserve(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.holdings[uid]; known != nil && !known.confirmed {
		delete(l.holdings, uid)
	}
}

// holdingOf returns nil for a pod that holds nothing.
func (l *ledger) holdingOf(uid types.UID) *holding {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.holdings[uid]
}

func (l *ledger) touch(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Insert(node)
}

func (l *ledger) takeChanged() sets.Set[string] {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed := l.changed
	l.changed = sets.New[string]()
	return changed
}

func hasGrant(pod *corev1.Pod) bool {
	_, ok := pod.Annotations[v1alpha1.AnnotationGrant]
	return ok
}
