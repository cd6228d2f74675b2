// Package occupancy says who holds what of a cluster's cards and CPU pools, for
// `stowage top` and the dashboard.
package occupancy

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// Cluster is the output of `stowage top -o json`.
type Cluster struct {
	Cards int `json:"cards"`
	// AllocatedCards counts each card by the larger of its compute and memory in use.
	AllocatedCards float64 `json:"allocatedCards"`
	// StrandedCards is as [placement.Node.Stranded] has it, for the pods that run or wait.
	StrandedCards float64 `json:"strandedCards"`
	Nodes         []Node  `json:"nodes"`
	// Waiting is the pods that ask for cards or CPU pools and have no node.
	Waiting []PodName `json:"waiting"`
}

// Node is one node's part.
type Node struct {
	Name               string `json:"name"`
	MilliCPU           int64  `json:"milliCPU"`
	RequestedMilliCPU  int64  `json:"requestedMilliCPU"`
	MemoryMiB          int64  `json:"memoryMiB"`
	RequestedMemoryMiB int64  `json:"requestedMemoryMiB"`
	Cards              []Card `json:"cards"`
	Pools              []Pool `json:"cpuPools,omitempty"`
	// DevicePlugin is set if one has the node's cards, which are then not listed.
	DevicePlugin bool `json:"devicePlugin,omitempty"`
	// Problems lists the pods whose cards or pools are not known, or are not there.
	Problems []string `json:"problems,omitempty"`

	// InDoubt is set if one of those may use any card, so that none is handed out.
	InDoubt bool `json:"-"`

	// These are what it was made from. The inventory may be nil.
	Object    *corev1.Node            `json:"-"`
	Inventory *v1alpha1.NodeInventory `json:"-"`
	Pods      []*corev1.Pod           `json:"-"`
}

// Card is one card's part.
type Card struct {
	UUID          string   `json:"uuid"`
	Index         int      `json:"index"`
	Model         string   `json:"model"`
	Healthy       bool     `json:"healthy"`
	MemoryMiB     int64    `json:"memoryMiB"`
	UsedPercent   int64    `json:"usedPercent"`
	UsedMemoryMiB int64    `json:"usedMemoryMiB"`
	Pods          []Holder `json:"pods"`

	// AllocatedPercent is the larger of the compute and the memory in use.
	AllocatedPercent int64              `json:"allocatedPercent"`
	StrandedPercent  int64              `json:"strandedPercent,omitempty"`
	StrandedBy       placement.Obstacle `json:"strandedBy,omitempty"`
	// NUMA may be [placement.UnknownNUMA].
	NUMA int `json:"-"`
}

// Holder is a pod's share of a card.
type Holder struct {
	PodName
	Percent     int64       `json:"percent"`
	MemoryMiB   int64       `json:"memoryMiB"`
	Terminating bool        `json:"terminating,omitempty"`
	Pod         *corev1.Pod `json:"-"`
}

// PodName identifies a pod.
type PodName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NameOf returns the pod's.
func NameOf(pod *corev1.Pod) PodName { return PodName{pod.Namespace, pod.Name} }

// String leaves out the default namespace.
func (p PodName) String() string {
	if p.Namespace == metav1.NamespaceDefault {
		return p.Name
	}
	return p.Namespace + "/" + p.Name
}

// Of covers the named nodes, or all. A namespace limits the pods that are
// listed, not those that are counted.
func Of(s *whatif.Snapshot, namespace string, nodes ...string) *Cluster {
	return new(Accountant).Of(s, namespace, nodes...)
}

// Of is as the function is, and quicker for a snapshot that is much like the last.
func (a *Accountant) Of(s *whatif.Snapshot, namespace string, nodes ...string) *Cluster {
	a.read(s.Pods)
	c := &Cluster{Nodes: []Node{}, Waiting: []PodName{}}
	listed := func(pod *corev1.Pod) bool { return namespace == "" || pod.Namespace == namespace }
	podsOn, shapes := map[string][]*corev1.Pod{}, map[string]*placement.Demand{}
	for _, pod := range s.Pods {
		f := a.facts[pod.UID]
		if f == nil {
			continue
		}
		podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
		if f.shape != "" && isOurs(pod) {
			shapes[f.shape] = f.demand
		}
		if pod.Spec.NodeName == "" && listed(pod) && (f.demand == nil || f.demand.WantsCards() || f.demand.WantsPools() && isOurs(pod)) {
			c.Waiting = append(c.Waiting, NameOf(pod))
		}
	}
	inventories := map[string]*v1alpha1.NodeInventory{}
	for _, inventory := range s.Inventories {
		inventories[inventory.Name] = inventory
	}

	var allocated, stranded int64
	workload := slices.Collect(maps.Values(shapes))
	for _, node := range s.Nodes {
		if len(nodes) > 0 && !slices.Contains(nodes, node.Name) {
			continue
		}
		n := Node{Name: node.Name, Object: node, Inventory: inventories[node.Name], Pods: podsOn[node.Name]}
		a.account(&n, workload, listed)
		c.Nodes = append(c.Nodes, n)
		for _, card := range n.Cards {
			c.Cards, allocated, stranded = c.Cards+1, allocated+card.AllocatedPercent, stranded+card.StrandedPercent
		}
	}
	c.AllocatedCards, c.StrandedCards = float64(allocated)/placement.WholeCard, float64(stranded)/placement.WholeCard
	slices.SortFunc(c.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return c
}

// isOurs leaves out a pod that asks another scheduler for a device plugin's card, or for what only looks like a pool.
func isOurs(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == v1alpha1.SchedulerName || request.UsesOwnNames(pod)
}

func (a *Accountant) account(n *Node, workload []*placement.Demand, listed func(*corev1.Pod) bool) {
	state := request.Node(n.Object, n.Inventory)
	state.Allocatable, state.CPUPools = request.Resources(n.Object.Status.Allocatable), request.Pools(n.Inventory)
	var requested placement.Resources
	holders, holdings := map[string][]Holder{}, make([]request.Holding, len(n.Pods))
	for i, pod := range n.Pods {
		its := a.facts[pod.UID].requested
		requested.MilliCPU, requested.MemoryBytes = requested.MilliCPU+its.MilliCPU, requested.MemoryBytes+its.MemoryBytes

		holdings[i] = a.facts[pod.UID].holding
		holding := &holdings[i]
		if holding.MayUseAnyCard(n.Object) {
			n.InDoubt = true
			n.Problems = append(n.Problems, holding.Doubt(pod)+"; the node's cards take no new pods until it is deleted")
		}
		state.Book(holding.Footprint)
		state.CPUPools.Book(holding.CPUs)
		for _, held := range holding.Footprint {
			if !slices.ContainsFunc(state.Cards, func(c placement.Card) bool { return c.UUID == held.UUID }) {
				n.Problems = append(n.Problems, "pod "+NameOf(pod).String()+" holds "+held.UUID+", which is not among the node's managed cards")
			}
			if listed(pod) {
				holders[held.UUID] = append(holders[held.UUID], Holder{NameOf(pod), held.Percent, held.MemoryMiB, pod.DeletionTimestamp != nil, pod})
			}
		}
	}
	n.MilliCPU, n.MemoryMiB, n.DevicePlugin = state.Allocatable.MilliCPU, state.Allocatable.MemoryBytes>>20, state.Plugin.Present
	n.RequestedMilliCPU, n.RequestedMemoryMiB = requested.MilliCPU, requested.MemoryBytes>>20
	state.Free = placement.Resources{MilliCPU: n.MilliCPU - requested.MilliCPU, MemoryBytes: state.Allocatable.MemoryBytes - requested.MemoryBytes}

	n.Cards = []Card{}
	for i, stranded := range state.Stranded(workload) {
		card := &state.Cards[i]
		held := append([]Holder{}, holders[card.UUID]...)
		slices.SortStableFunc(held, func(a, b Holder) int { return cmp.Compare(b.Percent, a.Percent) })
		n.Cards = append(n.Cards, Card{
			UUID: card.UUID, Index: card.Index, Model: card.Model, Healthy: card.Healthy, MemoryMiB: card.MemoryMiB, NUMA: card.NUMA,
			UsedPercent: card.Booked.Percent, UsedMemoryMiB: card.Booked.MemoryMiB, Pods: held,
			AllocatedPercent: card.Allocated(), StrandedPercent: stranded.Percent, StrandedBy: stranded.By,
		})
	}
	n.addPools(holdings, listed)
}
