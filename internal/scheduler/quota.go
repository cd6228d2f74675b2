package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// quotaChanged is raised by the scheduler's own handler, perhaps before the
// ledger has the change, and so again by ours afterwards.
var quotaChanged = fwk.ClusterEvent{
	Resource:   fwk.EventResource(Quotas.Resource + "." + Quotas.Version + "." + Quotas.Group),
	ActionType: fwk.Update,
}

// SetQuota adds or replaces a quota.
func (p *Placer) SetQuota(quota *v1alpha1.GPUQuota) {
	p.ledger.setQuota(quota.Namespace, request.Quota(quota))
}

func (p *Placer) retryPodsIn(logger klog.Logger, namespace string) {
	changed := &metav1.ObjectMeta{Namespace: namespace}
	p.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, quotaChanged, nil, changed, nil)
}

func mayFitAfterQuotaChanged(_ klog.Logger, pod *corev1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := util.As[metav1.Object](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	statusOnly := before != nil && before.GetGeneration() == after.GetGeneration()
	return queueIf(after.GetNamespace() == pod.Namespace && !statusOnly), nil
}

// overQuotaEverywhere spares a tenant's long queue a visit to every node for each
// of its pods. It returns nil unless it is sure to name the limit that matters.
func (pl *plugin) overQuotaEverywhere(pod *corev1.Pod, demand *placement.Demand) *placement.Refusal {
	if demand.Allowance == nil {
		return nil
	}
	nearest := pl.nearestIfNoneHasRoom(demand)
	if nearest == nil || !nearest.Reason.ByQuota() {
		return nil
	}
	info, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(nearest.Node)
	if err != nil {
		return nil
	}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(info.Node())
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), info.Node().Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), false)
	if !selected || repelled {
		return nil
	}
	return nearest
}

func (l *ledger) setQuota(namespace string, quota placement.Quota) {
	l.mu.Lock()
	defer l.mu.Unlock()
	quotas := append(without(l.quotas[namespace], quota.Name), quota)
	slices.SortFunc(quotas, func(a, b placement.Quota) int { return cmp.Compare(a.Name, b.Name) })
	l.quotas[namespace] = quotas
}

func (l *ledger) removeQuota(namespace, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quotas[namespace] = without(l.quotas[namespace], name); len(l.quotas[namespace]) == 0 {
		delete(l.quotas, namespace)
	}
}

// without returns a copy, since allowances share the old slice.
func without(quotas []placement.Quota, name string) []placement.Quota {
	return slices.DeleteFunc(slices.Clone(quotas), func(q placement.Quota) bool { return q.Name == name })
}

func (l *ledger) quotasOf(namespace string) []placement.Quota {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.quotas[namespace]
}

// allowance returns what the quotas of the pod's namespace leave for it, or nil if none applies.
func (l *ledger) allowance(handle fwk.Handle, pod *corev1.Pod, asked *placement.Demand) (*placement.Allowance, error) {
	quotas := l.quotasOf(pod.Namespace)
	if len(quotas) == 0 || !asked.WantsCards() {
		return nil, nil
	}
	nodes := handle.SnapshotSharedLister().NodeInfos()
	infos, err := nodes.List()
	if err != nil {
		return nil, err
	}
	used := l.usedBeside(pod, nodes)
	// Nominees count whatever their priority, or ten pods could each evict others for the one place that is left.
	for _, info := range infos {
		for _, nominee := range handle.NominatedPodsForNode(info.Node().Name) {
			other := nominee.GetPod()
			if other.Namespace != pod.Namespace || other.UID == pod.UID || l.holdingOf(other.UID) != nil {
				continue
			}
			if demand, err := request.Demand(other); err == nil {
				node := l.emptyNode(info)
				for _, charge := range placement.ExpectedCharge(&node, demand) {
					used.Add(charge.Model, charge.Cards)
				}
			}
		}
	}
	return &placement.Allowance{Quotas: quotas, Used: used}, nil
}

// usedBeside sums what the other pods of the namespace hold, bound or in flight.
func (l *ledger) usedBeside(pod *corev1.Pod, nodes fwk.NodeInfoLister) (used placement.Usage) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for uid, held := range l.holdings {
		if held.namespace != pod.Namespace || uid == pod.UID {
			continue
		}
		var node *corev1.Node
		if info, err := nodes.Get(held.node); err == nil {
			node = info.Node()
		}
		held.Charge(&used, node, l.inventories[held.node])
	}
	return used
}
