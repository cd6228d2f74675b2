package input

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cpupool"
	"stowage.dev/stowage/internal/request"
)

// profiles is the CPUProfiles of a file, and where each is.
type profiles struct {
	list []v1alpha1.CPUProfile
	from []Position
}

// add refuses what the API server would.
func (p *profiles) add(d document) error {
	profile, err := decode[v1alpha1.CPUProfile](d)
	if err != nil {
		return err
	}
	_, selectorErr := metav1.LabelSelectorAsSelector(&profile.Spec.NodeSelector)
	switch {
	case len(validation.IsDNS1123Subdomain(profile.Name)) > 0 || p.named(profile.Name) >= 0:
		return d.at("metadata", "name").errorf("each CPUProfile needs a name of its own, in lower case, such as edge")
	case d.value("spec", "nodeSelector") == nil:
		return d.at("spec").errorf("nodeSelector is missing; {} selects every node")
	case selectorErr != nil:
		return d.at("spec", "nodeSelector").errorf("nodeSelector: %v", selectorErr)
	}
	var names []string
	defaults := 0
	for i, pool := range profile.Spec.Pools {
		at := d.at("spec", "pools", strconv.Itoa(i))
		for _, name := range append([]string{pool.Name}, pool.Aliases...) {
			if !isPoolName(name) || slices.Contains(names, name) {
				return at.errorf("%q cannot name a pool; each name and alias must be its own, of letters and digits with - _ or . between them", name)
			}
			names = append(names, name)
		}
		if problem := checkPool(pool); problem != "" {
			return at.errorf("pool %s: %s", pool.Name, problem)
		}
		if pool.Type == v1alpha1.PoolDefault {
			defaults++
		}
	}
	if defaults != 1 || len(profile.Spec.Pools) > v1alpha1.MaxCPUPools {
		return d.at("spec", "pools").errorf("a profile has at most %d pools, and exactly one of type Default; without cpus or cores that takes what the others leave", v1alpha1.MaxCPUPools)
	}
	p.list = append(p.list, v1alpha1.CPUProfile{ObjectMeta: metav1.ObjectMeta{Name: profile.Name}, Spec: profile.Spec})
	p.from = append(p.from, d.at())
	return nil
}

func checkPool(pool v1alpha1.CPUPool) (problem string) {
	switch {
	case !slices.Contains([]v1alpha1.CPUPoolType{v1alpha1.PoolDefault, v1alpha1.PoolShared, v1alpha1.PoolExclusive}, pool.Type):
		return "type must be Default, Shared or Exclusive"
	case pool.CPUs != "" && pool.Cores != 0:
		return "give cpus or cores, not both"
	case pool.Cores < 0, pool.CPUs == "" && pool.Cores == 0 && pool.Type != v1alpha1.PoolDefault:
		return "give cpus, or a positive number of cores"
	case pool.SMT != "" && (pool.Type != v1alpha1.PoolExclusive || pool.SMT != v1alpha1.SMTOneThread && pool.SMT != v1alpha1.SMTAllThreads):
		return "smt is for Exclusive pools, and is OneThread or AllThreads"
	case len(pool.Aliases) > v1alpha1.MaxPoolAliases:
		return "it can have " + strconv.Itoa(v1alpha1.MaxPoolAliases) + " aliases at most"
	case pool.CPUs != "":
		if _, err := request.ParseCPUs(pool.CPUs); err != nil {
			return "cpus: " + err.Error()
		}
	}
	return ""
}

func (p *profiles) named(name string) int {
	return slices.IndexFunc(p.list, func(profile v1alpha1.CPUProfile) bool { return profile.Name == name })
}

// applyTo gives the machines their pools, as the controller would. A machine
// that no profile selects keeps any that it was exported with.
func (p *profiles) applyTo(machines []Machine, notes Notes) error {
	used := make([]bool, len(p.list))
	for i := range machines {
		m := &machines[i]
		first := slices.IndexFunc(p.list, func(profile v1alpha1.CPUProfile) bool { return cpupool.Selects(&profile, m.Node) })
		if first < 0 {
			continue
		}
		status, fault := cpupool.Node{Node: m.Node, Inventory: m.Inventory}.Status(p.list)
		if fault != nil {
			return p.from[first].errorf("CPUProfile %s does not suit node %s: %s", p.list[first].Name, m.Node.Name, fault.Message)
		}
		m.Inventory.Status.CPUProfile, m.Inventory.Status.CPUPools = status.CPUProfile, status.CPUPools
		m.Profile, used[first] = &p.list[first], true
	}
	for i := range p.list {
		if !used[i] {
			notes.add(p.from[i], "skipped a CPUProfile that selects no node")
		}
	}
	return nil
}

// reserve is applyTo, and also takes the pools out of the machines' ordinary CPU.
func (p *profiles) reserve(machines []Machine, notes Notes) error {
	if err := p.applyTo(machines, notes); err != nil {
		return err
	}
	for _, m := range machines {
		status := &m.Node.Status
		if pool := cpupool.DefaultMilliCPU(m.Inventory.Status.CPUPools); pool > 0 && pool < status.Allocatable.Cpu().MilliValue() {
			status.Allocatable = maps.Clone(status.Allocatable) // it may be Capacity
			status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(pool, resource.DecimalSI)
			notes.add(m.From, "lowered a node's allocatable CPU to its default pool, as its kubelet must be told to")
		}
	}
	return nil
}

// PoolNames returns the names and aliases of the machines' pools.
func PoolNames(machines []Machine) (names request.PoolNames) {
	for _, m := range machines {
		for _, pool := range m.Inventory.Status.CPUPools {
			names = append(append(names, pool.Name), pool.Aliases...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
