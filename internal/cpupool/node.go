package cpupool

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Node is what decides a node's pools, beside the profiles.
type Node struct {
	*corev1.Node
	Inventory *v1alpha1.NodeInventory
	// Held is the CPUs that the grants of its pods hold.
	Held cpuset.CPUSet
}

// Selects is false for a selector that cannot be read.
func Selects(profile *v1alpha1.CPUProfile, node *corev1.Node) bool {
	selector, fault := selectorOf(profile)
	return fault == nil && selector.Matches(labels.Set(node.Labels))
}

func selectorOf(profile *v1alpha1.CPUProfile) (labels.Selector, *Problem) {
	selector, err := metav1.LabelSelectorAsSelector(&profile.Spec.NodeSelector)
	if err != nil {
		return nil, problem(v1alpha1.ReasonInvalid, "the nodeSelector of CPUProfile %s cannot be read: %v", profile.Name, err)
	}
	return selector, nil
}

// Status returns what the inventory's status should be. With a problem, that has the last good pools.
func (n Node) Status(profiles []v1alpha1.CPUProfile) (v1alpha1.NodeInventoryStatus, *Problem) {
	status := n.Inventory.Status
	status.Conditions = slices.Clone(status.Conditions)
	set := func(kind string, holds bool, reason, message string) {
		setCondition(&status.Conditions, n.Inventory.Generation, kind, holds, reason, message)
	}
	profile, fault := n.profileAmong(profiles)
	if profile != nil {
		var pools []v1alpha1.ResolvedPool
		if pools, fault = n.poolsFrom(profile); fault == nil {
			status.CPUProfile, status.CPUPools = profile.Name, pools
		}
	}
	switch {
	case fault != nil:
		set(v1alpha1.ConditionApplied, false, fault.Reason, fault.Message)
	case profile != nil:
		set(v1alpha1.ConditionApplied, true, v1alpha1.ReasonApplied, "The node has the pools of CPUProfile "+profile.Name+".")
	default:
		status.CPUProfile, status.CPUPools = "", nil
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionApplied)
	}

	if len(status.CPUPools) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionAllocatableMatches)
	} else if advice := allocatableAdvice(n.Node, DefaultMilliCPU(status.CPUPools)); advice != "" {
		set(v1alpha1.ConditionAllocatableMatches, false, v1alpha1.ReasonDiffers, advice)
	} else {
		set(v1alpha1.ConditionAllocatableMatches, true, v1alpha1.ReasonMatches, "The kubelet offers the default pool.")
	}
	return status, fault
}

// profileAmong returns neither a profile nor a problem for a node that none selects.
func (n Node) profileAmong(profiles []v1alpha1.CPUProfile) (found *v1alpha1.CPUProfile, _ *Problem) {
	var names []string
	for i := range profiles {
		profile := &profiles[i]
		// A typing error in a selector must not take a node's pools away.
		if selector, fault := selectorOf(profile); fault != nil && profile.Name == n.Inventory.Status.CPUProfile {
			return nil, fault
		} else if fault == nil && selector.Matches(labels.Set(n.Labels)) {
			found, names = profile, append(names, profile.Name)
		}
	}
	if len(names) > 1 {
		slices.Sort(names)
		return nil, problem(v1alpha1.ReasonConflict, "the CPUProfiles %s all select the node; narrow their selectors so that one does", strings.Join(names, ", "))
	}
	return found, nil
}

func (n Node) poolsFrom(profile *v1alpha1.CPUProfile) ([]v1alpha1.ResolvedPool, *Problem) {
	pools, fault := resolve(profile.Spec.Pools, n.Inventory.Status.CPUTopology)
	if fault != nil || equality.Semantic.DeepEqual(pools, n.Inventory.Status.CPUPools) {
		return pools, fault
	}
	for _, pool := range pools {
		if cpus, _ := request.ParseCPUs(pool.CPUs); pool.Type != v1alpha1.PoolExclusive && cpus.IsSubsetOf(n.Held) {
			return nil, problem(v1alpha1.ReasonCoresInUse, "all the CPUs of pool %s (%s) are still granted to pods, which `stowage top` lists; the pools change once one of them ends",
				pool.Name, cpus)
		}
	}
	return pools, nil
}

// DefaultMilliCPU is the size of the default pool.
func DefaultMilliCPU(pools []v1alpha1.ResolvedPool) int64 {
	for _, pool := range pools {
		if pool.Type == v1alpha1.PoolDefault {
			cpus, _ := request.ParseCPUs(pool.CPUs) // the schema has checked it
			return int64(cpus.Size()) * placement.OneCPU
		}
	}
	return 0
}

// allocatableAdvice is "" if the kubelet offers the default pool, less what the
// node's own daemons may plausibly have reserved: a quarter, or one CPU.
func allocatableAdvice(node *corev1.Node, pool int64) string {
	offered, capacity := node.Status.Allocatable.Cpu().MilliValue(), node.Status.Capacity.Cpu().MilliValue()
	if offered <= pool && pool-offered <= max(pool/4, placement.OneCPU) {
		return ""
	}
	consequence := "the other pools are counted twice"
	if offered < pool {
		consequence = "much of it stays unused"
	}
	cpu := func(milli int64) *resource.Quantity { return resource.NewMilliQuantity(milli, resource.DecimalSI) }
	return fmt.Sprintf("the kubelet's allocatable CPU is %s and the default pool has %s, so %s; "+
		"set systemReserved.cpu (--system-reserved=cpu=%s) to %[4]s plus what the system's daemons need, and restart the kubelet",
		cpu(offered), cpu(pool), consequence, cpu(max(0, capacity-pool)))
}

func setCondition(conditions *[]metav1.Condition, generation int64, kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	// A condition's message has a limit, and a fault may quote a long list.
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, ObservedGeneration: generation, Reason: reason, Message: fmt.Sprintf("%.1000s", message),
	})
}
