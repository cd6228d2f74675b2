package occupancy

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Pool is one of a node's CPU pools.
type Pool struct {
	v1alpha1.ResolvedPool
	// Size and Used are in cores for an exclusive pool, and in thousandths of a CPU for the others.
	Size int64        `json:"size"`
	Used int64        `json:"used"`
	Pods []PoolHolder `json:"pods"`
}

// PoolHolder is a pod's part of a pool.
type PoolHolder struct {
	PodName
	// Held is the pool's CPUs that the pod has to itself, with their siblings. It may have them from an earlier layout.
	Held string `json:"held,omitempty"`
	// Amount is in the pool's unit.
	Amount      int64       `json:"amount"`
	Terminating bool        `json:"terminating,omitempty"`
	Pod         *corev1.Pod `json:"-"`
}

// addPools takes the node's requests of ordinary CPU for what is used of the default pool.
func (n *Node) addPools(holdings []request.Holding, listed func(*corev1.Pod) bool) {
	inventory := n.Inventory
	if inventory == nil || len(inventory.Status.CPUPools) == 0 && !slices.ContainsFunc(holdings, func(h request.Holding) bool { return !h.CPUs.Empty() }) {
		return
	}
	// The default pool is booked as a shared one, to show the cores that pods still hold in it.
	asShared := inventory.DeepCopy()
	for i := range asShared.Status.CPUPools {
		if pool := &asShared.Status.CPUPools[i]; pool.Type == v1alpha1.PoolDefault {
			pool.Type = v1alpha1.PoolShared
		}
	}
	empty := request.Pools(asShared)
	for i, resolved := range inventory.Status.CPUPools {
		n.Pools = append(n.Pools, Pool{ResolvedPool: resolved, Size: empty[i].Size(), Pods: []PoolHolder{}})
		if resolved.Type == v1alpha1.PoolDefault {
			n.Pools[i].Used = n.RequestedMilliCPU
		}
	}
	for at, pod := range n.Pods {
		footprint := holdings[at].CPUs
		if footprint.Empty() {
			continue
		}
		for _, shared := range footprint.Shared {
			if i := empty.Named(shared.Pool); i < 0 || n.Pools[i].Type != v1alpha1.PoolShared {
				n.Problems = append(n.Problems, "pod "+NameOf(pod).String()+" runs in the default pool, uncounted, since its shared pool "+shared.Pool+" is gone")
			}
		}
		alone := empty.Clone()
		alone.Book(footprint)
		for i := range alone {
			pool, u := &alone[i], &n.Pools[i]
			amount := pool.Used()
			if u.Used += amount; amount > 0 && listed(pod) {
				u.Pods = append(u.Pods, PoolHolder{NameOf(pod), heldOf(pool).String(), amount, pod.DeletionTimestamp != nil, pod})
			}
		}
	}
	for _, pool := range n.Pools {
		if pool.Used > pool.Size {
			n.Problems = append(n.Problems, "pool "+pool.Name+" is overcommitted")
		}
	}
}

func heldOf(pool *placement.CPUPool) cpuset.CPUSet {
	var held []int
	for _, core := range pool.Cores {
		if core.Holders > 0 {
			held = append(held, core.Threads...)
		}
	}
	return cpuset.New(held...)
}

// Kind says in which unit the pool's amounts are.
func (p *Pool) Kind() placement.PoolKind {
	if p.Type == v1alpha1.PoolExclusive {
		return placement.ExclusivePool
	}
	return placement.SharedPool
}

// Fill writes how much is used, as in "2/4 cores".
func (p *Pool) Fill() string {
	used, _, _ := strings.Cut(p.Kind().Format(p.Used), " ")
	return used + "/" + p.Kind().Format(p.Size)
}
