package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// holdForNominees books room for pods that were promised the node. A nomination
// names no cards, so each nominee is given those that it could have now, or
// else once the leaving pods have gone. If neither fits, its victims are not
// known yet, and all the cards are held until they are.
func holdForNominees(node *placement.Node, nominees []*corev1.Pod, leaving placement.Footprint) {
	slices.SortFunc(nominees, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)), cmp.Compare(a.UID, b.UID))
	})
	for _, pod := range nominees {
		demand, err := request.Demand(pod)
		if err != nil || !demand.WantsCards() {
			continue
		}
		grant, refusal := placement.ChooseCards(node, demand, nil)
		if refusal != nil {
			later := node.Clone()
			later.Release(leaving)
			grant, refusal = placement.ChooseCards(&later, demand, nil)
		}
		switch {
		case refusal == nil:
			node.Book(grant.Footprint())
		case !refusal.Reason.Permanent():
			node.Book(node.Whole())
		}
	}
}

// nodeFor returns the node as Filter saw it for the pod: with room held for the
// nominees that the pod does not outrank.
func (l *ledger) nodeFor(nominator fwk.PodNominator, pod *corev1.Pod, info fwk.NodeInfo) placement.Node {
	pods := slices.Clip(info.GetPods())
	for _, nominee := range nominator.NominatedPodsForNode(info.Node().Name) {
		if other := nominee.GetPod(); other.UID != pod.UID && corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(pod) {
			pods = append(pods, nominee)
		}
	}
	return l.nodeWith(info, pods)
}
