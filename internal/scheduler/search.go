package scheduler

import (
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"stowage.dev/stowage/internal/placement"
)

const (
	// replicaShortlist is the fewest nodes that the stock scheduler scores.
	replicaShortlist = 100
	everyNode        = math.MaxInt
)

type schedulePodFunc = func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (kubescheduler.ScheduleResult, error)

// cheapestFirst puts [Placer.Pick] in front of the stock search. That still
// runs where only it knows what to do, and for a pod that fits nowhere, since
// preemption and the pod's event need every node's verdict.
func (p *Placer) cheapestFirst(stock schedulePodFunc) schedulePodFunc {
	return func(ctx context.Context, f framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (kubescheduler.ScheduleResult, error) {
		if !p.profiles.Has(f.ProfileName()) {
			return stock(ctx, f, state, queued)
		}
		if len(f.Extenders()) == 0 && !state.IsPodGroupSchedulingCycle() && queued.Pod.Spec.NodeName == "" {
			if result, err := p.Pick(ctx, f, state, queued.Pod); err != nil || result.SuggestedHost != "" {
				searches.WithLabelValues("cheapest-first").Inc()
				return result, err
			}
		}
		searches.WithLabelValues("stock").Inc()
		return stock(ctx, p.packingScores(f), state, queued)
	}
}

// Pick visits the nodes that have room, cheapest first, and runs the profile's
// filters only until enough have passed. The result names no host if none did.
func (p *Placer) Pick(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *corev1.Pod) (kubescheduler.ScheduleResult, error) {
	var result kubescheduler.ScheduleResult
	allowed, status, _ := f.RunPreFilterPlugins(ctx, state, pod)
	if status.IsRejected() {
		return result, nil
	} else if !status.IsSuccess() {
		return result, status.AsError()
	}
	c, err := cycleOf(state)
	if err != nil {
		return result, err
	}

	var passed []fwk.NodeInfo
	try := func(name string) error {
		info, missing := f.SnapshotSharedLister().NodeInfos().Get(name)
		if missing != nil || !allowed.AllNodes() && !allowed.NodeNames.Has(name) {
			return nil //nolint:nilerr // The node was deleted a moment ago.
		}
		result.EvaluatedNodes++
		status := f.RunFilterPluginsWithNominatedPods(ctx, state, pod, info)
		if status.IsSuccess() {
			passed = append(passed, info)
		} else if !status.IsRejected() {
			return status.AsError()
		}
		return nil
	}
	// Pods may have been evicted to make room on the nominated node.
	if nominated := pod.Status.NominatedNodeName; nominated != "" {
		err = try(nominated)
	}
	if err == nil && len(passed) == 0 {
		err = p.walk(c.demand, func(name string) (bool, error) {
			err := try(name)
			return len(passed) == 0 || len(passed) < nodesToCompare(pod, c.demand, passed[0].Node()), err
		})
	}
	if err != nil || len(passed) == 0 {
		return result, err
	}
	result.FeasibleNodes = len(passed)
	result.SuggestedHost, err = highestScoring(ctx, p.packingScores(f), state, pod, passed)
	return result, err
}

func (p *Placer) walk(demand *placement.Demand, visit func(node string) (more bool, err error)) error {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	for name := range p.index.Candidates(demand) {
		if more, err := visit(name); !more || err != nil {
			return err
		}
	}
	return nil
}

// nodesToCompare is how many nodes have to pass the filters, given the cheapest that did.
func nodesToCompare(pod *corev1.Pod, demand *placement.Demand, cheapest *corev1.Node) int {
	discouraged := slices.ContainsFunc(cheapest.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule && !corev1helpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &t, false)
	})
	switch {
	case discouraged || statesPreferences(pod):
		// The node that the pod prefers may be the dearest of all.
		return everyNode
	case !demand.WantsGrant() && metav1.GetControllerOfNoCopy(pod) != nil:
		// Ordinary replicas are spread as usual, among the nodes where they strand least GPU.
		return replicaShortlist
	}
	return 1
}

func statesPreferences(pod *corev1.Pod) bool {
	if a := pod.Spec.Affinity; a != nil {
		if a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
			return true
		}
	}
	// A claim may list devices in order of preference.
	return len(pod.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.ScheduleAnyway
		})
}

// highestScoring runs the profile's scorers. Among equals the earlier node wins.
func highestScoring(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (string, error) {
	if len(nodes) == 1 {
		return nodes[0].Node().Name, nil
	}
	if status := f.RunPreScorePlugins(ctx, state, pod, nodes); !status.IsSuccess() {
		return "", status.AsError()
	}
	scores, status := f.RunScorePlugins(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		return "", status.AsError()
	}
	best := &scores[0]
	for i := range scores {
		if scores[i].TotalScore > best.TotalScore {
			best = &scores[i]
		}
	}
	return best.Name, nil
}
