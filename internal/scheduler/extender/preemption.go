package extender

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// preemption keeps the nodes on which the pod would be placed once the
// scheduler's victims have gone. The scheduler goes by a node's totals, and would
// otherwise evict pods for one that is over its quota or fits no card.
func (e *extender) preemption(ctx context.Context, args *extenderv1.ExtenderPreemptionArgs) (result extenderv1.ExtenderPreemptionResult, _ error) {
	if args.Pod == nil {
		return result, errors.New("the request has no Pod")
	}
	victims := victimsOf(args)
	result.NodeNameToMetaVictims = victims
	if !asksForVCuda(args.Pod) {
		return result, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	pod, err := e.pendingPod(ctx, args.Pod)
	if err != nil {
		return result, err
	}
	demand, invalid := demandOf(pod)
	if invalid != nil {
		clear(victims)
		return result, nil // the filter has said what is wrong
	}
	nodes, err := e.nodesNamed(ctx, slices.Collect(maps.Keys(victims)))
	if err != nil {
		return result, err
	}
	// Nominees count, or several pods could each evict others for the one place that a quota has left.
	view, err := e.survey(ctx, pod, nodes, withNominees)
	if err != nil {
		return result, err
	}
	demand.Allowance = view.allowance
	for _, c := range view.candidates {
		c.pods = slices.DeleteFunc(c.pods, func(other *corev1.Pod) bool {
			return slices.ContainsFunc(victims[c.node.Name].Pods, func(v *extenderv1.MetaPod) bool { return v != nil && v.UID == string(other.UID) })
		})
		if choose(demand, []candidate{c}).node == "" {
			e.waiting.add(pod, view.changes, view.firstExpiry)
			delete(victims, c.node.Name)
		}
	}
	return result, nil
}

// victimsOf returns the victims by UID, in whichever form they came.
func victimsOf(args *extenderv1.ExtenderPreemptionArgs) map[string]*extenderv1.MetaVictims {
	victims := map[string]*extenderv1.MetaVictims{}
	for node, named := range args.NodeNameToMetaVictims {
		if named != nil {
			victims[node] = named
		}
	}
	for node, whole := range args.NodeNameToVictims {
		if whole == nil {
			continue
		}
		victims[node] = &extenderv1.MetaVictims{NumPDBViolations: whole.NumPDBViolations}
		for _, pod := range whole.Pods {
			if pod != nil {
				victims[node].Pods = append(victims[node].Pods, &extenderv1.MetaPod{UID: string(pod.UID)})
			}
		}
	}
	return victims
}
