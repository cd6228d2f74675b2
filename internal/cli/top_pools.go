package cli

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// poolUsage is one of a node's CPU pools in the output of `stowage top`.
type poolUsage struct {
	v1alpha1.ResolvedPool
	// Size and Used are in cores for an exclusive pool, and in thousandths of a CPU for the others.
	Size int64        `json:"size"`
	Used int64        `json:"used"`
	Pods []poolHolder `json:"pods"`
}

type poolHolder struct {
	podName
	// Held is the pool's CPUs that the pod has to itself, with their siblings. It may have them from an earlier layout.
	Held string `json:"held,omitempty"`
	// Amount is in the pool's unit.
	Amount      int64 `json:"amount"`
	Terminating bool  `json:"terminating,omitempty"`
}

// addPools takes the node's requests of ordinary CPU for what is used of the default pool.
func (n *nodeUsage) addPools(inventory *v1alpha1.NodeInventory, pods []*corev1.Pod, listed func(*corev1.Pod) bool) {
	if inventory == nil {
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
		n.Pools = append(n.Pools, poolUsage{ResolvedPool: resolved, Size: empty[i].Size(), Pods: []poolHolder{}})
		if resolved.Type == v1alpha1.PoolDefault {
			n.Pools[i].Used = n.RequestedMilliCPU
		}
	}
	for _, pod := range pods {
		footprint := request.HoldingOf(pod).CPUs
		if footprint.Empty() {
			continue
		}
		for _, shared := range footprint.Shared {
			if i := empty.Named(shared.Pool); i < 0 || n.Pools[i].Type != v1alpha1.PoolShared {
				n.Problems = append(n.Problems, "pod "+nameOf(pod).String()+" runs in the default pool, uncounted, since its shared pool "+shared.Pool+" is gone")
			}
		}
		alone := empty.Clone()
		alone.Book(footprint)
		for i := range alone {
			pool, u := &alone[i], &n.Pools[i]
			amount := pool.Used()
			if u.Used += amount; amount > 0 && listed(pod) {
				u.Pods = append(u.Pods, poolHolder{nameOf(pod), heldOf(pool).String(), amount, pod.DeletionTimestamp != nil})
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

// poolRows is empty if no node has pools.
func (u *usage) poolRows() (rows [][]string) {
	for _, node := range u.Nodes {
		name := node.Name
		for _, pool := range node.Pools {
			for _, row := range pool.rows() {
				rows, name = append(rows, append([]string{name}, row...)), ""
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return slices.Insert(rows, 0, []string{"NODE", "POOL", "TYPE", "CPUS", "USED", "PODS"})
}

func (p *poolUsage) rows() [][]string {
	kind, name := placement.SharedPool, p.Name
	if p.Type == v1alpha1.PoolExclusive {
		kind = placement.ExclusivePool
	}
	if len(p.Aliases) > 0 {
		name += " (" + strings.Join(p.Aliases, ", ") + ")"
	}
	var amounts []int64
	pods := []string{""}
	for i, pod := range p.Pods {
		text := fmt.Sprintf("%s %s %s", fills[i%len(fills)], pod.podName, kind.Format(pod.Amount))
		if pod.Held != "" {
			text += ", holding " + pod.Held
		}
		if pod.Terminating {
			text += " (terminating)"
		}
		amounts, pods = append(amounts, pod.Amount), append(pods[:i], text)
	}
	used, _, _ := strings.Cut(kind.Format(p.Used), " ")
	rows := [][]string{{printable(name), string(p.Type), p.CPUs, bar(memoryBarWidth, p.Size, p.Used, amounts) + " " + used + "/" + kind.Format(p.Size), pods[0]}}
	for _, pod := range pods[1:] {
		rows = append(rows, []string{4: pod})
	}
	return rows
}
