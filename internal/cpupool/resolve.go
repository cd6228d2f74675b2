// Package cpupool turns CPUProfiles into the pools of each node, and reports
// the outcome on both.
package cpupool

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Problem is why a node cannot have a profile's pools.
type Problem struct {
	// Reason is one of those of [v1alpha1.ConditionApplied].
	Reason  string
	Message string
}

func problem(reason, format string, args ...any) *Problem {
	return &Problem{reason, fmt.Sprintf(format, args...)}
}

// resolve lays pools out on a node's CPUs. Lists come first. Pools by count then
// take cores that nothing else touches, and a default pool with neither takes the rest.
func resolve(pools []v1alpha1.CPUPool, topology []v1alpha1.NUMACores) ([]v1alpha1.ResolvedPool, *Problem) {
	cores, err := request.Cores(topology)
	if err != nil {
		return nil, problem(v1alpha1.ReasonNoTopology, "the node's CPU topology cannot be read: %v", err)
	} else if len(cores) == 0 {
		return nil, problem(v1alpha1.ReasonNoTopology, "the node has not reported its CPUs; run stowage-agent on it")
	}
	l := layout{cores: cores, owners: map[int]string{}}
	resolved := make([]v1alpha1.ResolvedPool, len(pools))
	for _, i := range inTurn(pools) {
		pool := &pools[i]
		cpus, fault := l.add(pool)
		if fault != nil {
			return nil, fault
		}
		resolved[i] = v1alpha1.ResolvedPool{Name: pool.Name, Type: pool.Type, CPUs: cpuset.New(cpus...).String(), Aliases: pool.Aliases}
	}
	return resolved, nil
}

// inTurn orders the pools so that the default one gets the lowest CPUs, where
// the kernel does most of its own work.
func inTurn(pools []v1alpha1.CPUPool) (order []int) {
	turn := func(i int) int {
		switch pool := &pools[i]; {
		case pool.CPUs != "":
			return 0
		case pool.Cores == 0:
			return 3
		case pool.Type == v1alpha1.PoolDefault:
			return 1
		}
		return 2
	}
	for i := range pools {
		order = append(order, i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(turn(a), turn(b)) })
	return order
}

// layout is a node's cores, and the pool that each CPU has gone to so far.
type layout struct {
	cores  []placement.Core
	owners map[int]string
}

// add returns the CPUs that the pool's containers run on.
func (l *layout) add(pool *v1alpha1.CPUPool) (cpus []int, fault *Problem) {
	var taken []placement.Core
	switch {
	case pool.CPUs != "":
		taken, fault = l.listed(pool)
	case pool.Cores > 0:
		taken, fault = l.counted(pool)
	default:
		taken, fault = l.rest(pool)
	}
	for _, core := range taken {
		claimed := core.Run
		if pool.Type == v1alpha1.PoolExclusive {
			if claimed, core.Run = core.Threads, core.Run[:1]; pool.SMT == v1alpha1.SMTAllThreads {
				core.Run = core.Threads
			}
		}
		for _, cpu := range claimed {
			if owner, ok := l.owners[cpu]; ok {
				return nil, overlap(owner, pool.Name, cpu, core)
			}
			l.owners[cpu] = pool.Name
		}
		cpus = append(cpus, core.Run...)
	}
	return cpus, fault
}

func overlap(first, second string, cpu int, core placement.Core) *Problem {
	fault := problem(v1alpha1.ReasonOverlap, "pools %s and %s both take CPU %d; remove it from one", first, second, cpu)
	if len(core.Threads) > 1 {
		fault.Message += fmt.Sprintf(" (its core has the threads %s, and an exclusive pool takes them all)", cpuset.New(core.Threads...))
	}
	return fault
}

// listed returns the cores that the pool's list touches, running on the listed threads.
func (l *layout) listed(pool *v1alpha1.CPUPool) (taken []placement.Core, _ *Problem) {
	list, err := request.ParseCPUs(pool.CPUs)
	if err != nil {
		return nil, problem(v1alpha1.ReasonInvalid, "pool %s: %v", pool.Name, err)
	}
	var online []int
	for _, core := range l.cores {
		online = append(online, core.Threads...)
		if core.Run = only(core.Threads, list.Contains); len(core.Run) > 0 {
			taken = append(taken, core)
		}
	}
	if all := cpuset.New(online...); !list.IsSubsetOf(all) {
		return nil, problem(v1alpha1.ReasonMissingCPUs, "pool %s lists the CPUs %s, and the node has only %s online; change the list, or give a number of cores",
			pool.Name, list.Difference(all), all)
	}
	return taken, nil
}

// counted takes cores from each NUMA node in turn, so that every card has some
// nearby. Exclusive pools take from the top and the others from the bottom, so
// that resizing one kind seldom moves the other.
func (l *layout) counted(pool *v1alpha1.CPUPool) (taken []placement.Core, _ *Problem) {
	free := map[int][]placement.Core{}
	var numaNodes []int
	for _, core := range l.cores {
		if !slices.ContainsFunc(core.Threads, l.isTaken) {
			free[core.NUMA], numaNodes = append(free[core.NUMA], core), append(numaNodes, core.NUMA)
		}
	}
	if len(numaNodes) < int(pool.Cores) {
		return nil, problem(v1alpha1.ReasonMissingCPUs, "pool %s needs %d whole cores, and the other pools leave %d of the node's %d; ask for fewer",
			pool.Name, pool.Cores, len(numaNodes), len(l.cores))
	}
	slices.Sort(numaNodes)
	numaNodes = slices.Compact(numaNodes)
	if pool.Type == v1alpha1.PoolExclusive {
		slices.Reverse(numaNodes)
		for _, cores := range free {
			slices.Reverse(cores)
		}
	}
	for round := 0; len(taken) < int(pool.Cores); round++ {
		for _, numa := range numaNodes {
			if round < len(free[numa]) && len(taken) < int(pool.Cores) {
				taken = append(taken, free[numa][round])
			}
		}
	}
	return taken, nil
}

func (l *layout) rest(pool *v1alpha1.CPUPool) (taken []placement.Core, _ *Problem) {
	for _, core := range l.cores {
		if core.Run = only(core.Threads, func(cpu int) bool { return !l.isTaken(cpu) }); len(core.Run) > 0 {
			taken = append(taken, core)
		}
	}
	if len(taken) == 0 {
		return nil, problem(v1alpha1.ReasonEmptyDefault, "the other pools take all %d cores of the node, and leave none for pool %s; make one smaller", len(l.cores), pool.Name)
	}
	return taken, nil
}

func (l *layout) isTaken(cpu int) bool {
	_, taken := l.owners[cpu]
	return taken
}

func only(cpus []int, keep func(int) bool) []int {
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !keep(cpu) })
}
