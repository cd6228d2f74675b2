package request

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

const maxMilliCPU = v1alpha1.MaxCPUs * placement.OneCPU

// poolDialect is one way to ask for a CPU pool, whose name follows the prefix.
type poolDialect struct {
	prefix string
	kind   placement.PoolKind
	most   int64
	unit   string
}

var poolDialects = []poolDialect{
	{v1alpha1.ResourcePrefixCores, placement.ExclusivePool, v1alpha1.MaxCPUs, "cores"},
	{v1alpha1.ResourcePrefixMilliCPU, placement.SharedPool, maxMilliCPU, "thousandths of a CPU without a unit (500, not 500m)"},
	{PoolerPrefix, placement.AnyPool, 1 << 40, "cores, or of thousandths of a CPU without a unit (500, not 500m)"},
}

func (d poolDialect) has(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), d.prefix)
}

func isPoolResource(name corev1.ResourceName) bool {
	return slices.ContainsFunc(poolDialects, func(d poolDialect) bool { return d.has(name) })
}

// MayAskForPools also holds for another plugin's resource under [PoolerPrefix].
// The engine counts such a one as that plugin's pool, since the stock filter ignores the whole group.
func MayAskForPools(pod *corev1.Pod) bool { return asksAny(pod, isPoolResource) }

// poolAsks returns the pools that a container asks for, by the alphabet.
func (l limits) poolAsks() (asks []placement.PoolAsk, _ *Error) {
	var names []corev1.ResourceName
	for name := range l {
		if isPoolResource(name) && l.asks(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if len(names) > maxPoolAsks {
		return nil, refuse(names[maxPoolAsks], "is one too many: a container may ask for %d pools, and no node has as many", maxPoolAsks)
	}
	for _, name := range names {
		d := poolDialects[slices.IndexFunc(poolDialects, func(d poolDialect) bool { return d.has(name) })]
		amount, whole := l.whole(name, 1, d.most)
		ask := placement.PoolAsk{Pool: strings.TrimPrefix(string(name), d.prefix), Kind: d.kind, Amount: amount}
		if !whole {
			return nil, refuse(name, "is %s; it must be a whole number of %s that a node could have", l.get(name), d.unit)
		}
		for i, earlier := range asks {
			if earlier.Pool == ask.Pool {
				return nil, refuse(name, "and %s are two ways to ask for one pool; keep one", names[i])
			} else if earlier.Kind == placement.SharedPool && ask.Kind == placement.SharedPool {
				return nil, refuse(name, "and %s are two shared pools, and a container runs in one; keep one", names[i])
			}
		}
		asks = append(asks, ask)
	}
	return asks, nil
}

// addPoolRules reads what the pod as a whole says of its containers' CPUs.
func addPoolRules(demand *placement.Demand, pod *corev1.Pod) *Error {
	if !demand.WantsGrant() {
		return nil
	}
	switch value := pod.Annotations[v1alpha1.AnnotationNUMA]; cmp.Or(value, v1alpha1.NUMAPreferred) {
	case v1alpha1.NUMAPreferred:
	case v1alpha1.NUMARequired:
		demand.Alignment = placement.RequireAligned
	case v1alpha1.NUMANone:
		demand.Alignment = placement.IgnoreAlignment
	default:
		return refuse(v1alpha1.AnnotationNUMA, "is %.40q; it must be preferred, required or none", value)
	}
	return PoolNames(nil).CheckPodLimit(pod)
}
