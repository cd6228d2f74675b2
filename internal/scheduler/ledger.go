package scheduler

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// ledger holds what the scheduler's cache lacks: the nodes' inventories and the
// pods' parsed grants. It keeps no totals. A node's state is always summed from
// the pods that a NodeInfo lists, so it cannot drift from the cache, and it is
// right for the altered copies that preemption tries too.
type ledger struct {
	mu          sync.RWMutex
	inventories map[string]*v1alpha1.NodeInventory
	granted     map[types.UID]holding // as the API server has it
	reserved    map[types.UID]holding // chosen here, and not yet seen there
	changed     sets.Set[string]      // nodes that the index has not caught up with
}

type holding struct {
	footprint placement.Footprint
	// unreadable is why the grant could not be parsed. Such a pod may be using
	// any card of its node.
	unreadable error
}

func newLedger() *ledger {
	return &ledger{
		inventories: map[string]*v1alpha1.NodeInventory{},
		granted:     map[types.UID]holding{},
		reserved:    map[types.UID]holding{},
		changed:     sets.New[string](),
	}
}

// setInventory reports whether the node's cards have changed.
func (l *ledger) setInventory(node string, inventory *v1alpha1.NodeInventory) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.inventories[node]
	if old != nil && inventory != nil && equality.Semantic.DeepEqual(old.Status.GPUs, inventory.Status.GPUs) {
		return false
	}
	if l.inventories[node] = inventory; inventory == nil {
		delete(l.inventories, node)
	}
	l.changed.Insert(node)
	return true
}

// confirm records the grant of a bound pod, which replaces any reservation.
func (l *ledger) confirm(pod *corev1.Pod) (unreadable error) {
	grant, err := request.Grant(pod)
	held := holding{grant.Footprint(), err}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.reserved, pod.UID)
	if hasGrant(pod) {
		l.granted[pod.UID] = held
	} else {
		delete(l.granted, pod.UID)
	}
	return err
}

func (l *ledger) release(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.granted, uid)
}

func (l *ledger) reserve(uid types.UID, footprint placement.Footprint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved[uid] = holding{footprint: footprint}
}

func (l *ledger) unreserve(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.reserved, uid)
}

func (l *ledger) holdingOf(uid types.UID) holding {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if held, ok := l.granted[uid]; ok {
		return held
	}
	return l.reserved[uid]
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

// node returns the engine's view of a node with the pods that info lists.
func (l *ledger) node(info fwk.NodeInfo) placement.Node {
	node := l.emptyNode(info)
	l.book(&node, info.GetPods())
	return node
}

// emptyNode has info's CPU and memory in use, but nothing on its cards.
func (l *ledger) emptyNode(info fwk.NodeInfo) placement.Node {
	l.mu.RLock()
	inventory := l.inventories[info.Node().Name]
	l.mu.RUnlock()
	size, used := info.GetAllocatable(), info.GetRequested()
	return placement.Node{
		Name:        info.Node().Name,
		Allocatable: placement.Resources{MilliCPU: size.GetMilliCPU(), MemoryBytes: size.GetMemory()},
		Free:        placement.Resources{MilliCPU: size.GetMilliCPU() - used.GetMilliCPU(), MemoryBytes: size.GetMemory() - used.GetMemory()},
		Cards:       request.Cards(info.Node(), inventory),
	}
}

// book charges the node's cards for the pods. Those that are not on a node yet
// are nominees, which the framework adds to hold room for them.
func (l *ledger) book(node *placement.Node, pods []fwk.PodInfo) {
	if len(node.Cards) == 0 {
		return
	}
	var nominees []*corev1.Pod
	var leaving placement.Footprint
	for _, info := range pods {
		pod := info.GetPod()
		if pod.Spec.NodeName == "" {
			nominees = append(nominees, pod)
			continue
		}
		held := l.holdingOf(pod.UID)
		if held.unreadable != nil {
			held.footprint = node.Whole()
		}
		node.Book(held.footprint)
		if pod.DeletionTimestamp != nil {
			leaving = append(leaving, held.footprint...)
		}
	}
	holdForNominees(node, nominees, leaving)
}

// unreadableGrant returns the error of a pod on the node whose grant cannot be read.
func (l *ledger) unreadableGrant(info fwk.NodeInfo) error {
	for _, pod := range info.GetPods() {
		if err := l.holdingOf(pod.GetPod().UID).unreadable; err != nil {
			return err
		}
	}
	return nil
}

func hasGrant(pod *corev1.Pod) bool {
	_, ok := pod.Annotations[v1alpha1.AnnotationGrant]
	return ok
}
