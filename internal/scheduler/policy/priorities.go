package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// The priorities that share a plugin with another.
const (
	leastRequested = "LeastRequestedPriority"
	mostRequested  = "MostRequestedPriority"
	requestedRatio = "RequestedToCapacityRatioPriority"
	selectorSpread = "SelectorSpreadPriority"
	serviceSpread  = "ServiceSpreadingPriority"
	evenPodsSpread = "EvenPodsSpreadPriority"
)

// maxTermWeight is the most that a pod's own preference can weigh.
const maxTermWeight = 100

var priorities = map[string]counterpart{
	"BalancedResourceAllocation": same(names.NodeResourcesBalancedAllocation),
	"NodeAffinityPriority":       same(names.NodeAffinity),
	"TaintTolerationPriority":    same(names.TaintToleration),
	"ImageLocalityPriority":      same(names.ImageLocality),
	"InterPodAffinityPriority":   same(names.InterPodAffinity),

	leastRequested: same(names.NodeResourcesFit),
	mostRequested:  same(names.NodeResourcesFit),
	selectorSpread: same(names.PodTopologySpread),
	serviceSpread:  same(names.PodTopologySpread),
	evenPodsSpread: same(names.PodTopologySpread),

	"EqualPriority":               none("it gave every node the same score, so nothing changes"),
	"NodePreferAvoidPodsPriority": none("in place of the annotation preferAvoidPods, give such nodes a PreferNoSchedule taint"),
	"ResourceLimitsPriority":      none("no plugin scores by limits"),
}

// scoring sums up a list of priorities.
type scoring struct {
	// builtIn has weights by priority, and plugins by plugin.
	builtIn, plugins map[string]int64
	labelsWeight     int64
	ratio            *priority
}

func (t *translation) addPriorities(list []priority) error {
	if list == nil {
		t.note("without a list of priorities, the scheduler's defaults apply, whose weights have changed since Kubernetes 1.22")
		return nil
	}
	s := &scoring{builtIn: map[string]int64{}, plugins: map[string]int64{}}
	for i, p := range list {
		if err := t.addPriority(s, p); err != nil {
			return fmt.Errorf("priorities[%d]: %w", i, err)
		}
	}
	s.plugins[names.NodeAffinity] += s.labelsWeight
	t.settleSpreading(s)
	if err := t.settleResources(s); err != nil {
		return err
	}

	preScore, score := &t.plugins.PreScore, &t.plugins.Score
	preScore.Disabled, score.Disabled = []configv1.Plugin{{Name: "*"}}, []configv1.Plugin{{Name: "*"}}
	for _, name := range slices.Sorted(maps.Keys(s.plugins)) {
		weight := s.plugins[name]
		if weight == 0 {
			continue
		} else if weight > math.MaxInt32 {
			return fmt.Errorf("the weight for %s comes to %d; scale the weights down to %d at most", name, weight, math.MaxInt32)
		}
		score.Enabled = append(score.Enabled, configv1.Plugin{Name: name, Weight: new(int32(weight))})
		if name != names.ImageLocality { // the only one with nothing to prepare
			preScore.Enabled = append(preScore.Enabled, configv1.Plugin{Name: name})
		}
	}
	return nil
}

func (t *translation) addPriority(s *scoring, p priority) error {
	arg := p.Argument
	hasArgument := arg != priorityArgument{}
	_, builtIn := priorities[p.Name]
	switch {
	case p.Weight <= 0 || p.Weight > math.MaxInt32:
		return fmt.Errorf("the priority %q has the weight %d; give it one from 1 to %d", p.Name, p.Weight, math.MaxInt32)
	case p.Name == requestedRatio && !hasArgument:
		return errors.New(requestedRatio + " has no shape; give it the argument requestedToCapacityRatioArguments")
	case builtIn || !hasArgument:
		plugins, err := t.lookUp(priorities, "priority", p.Name, hasArgument)
		if earlier := s.builtIn[p.Name]; earlier != 0 && earlier != p.Weight {
			t.note("%s is listed more than once; as before, the last weight counts", p.Name)
		}
		s.builtIn[p.Name] = p.Weight
		for _, plugin := range plugins {
			s.plugins[plugin] = p.Weight
		}
		return err
	case arg == priorityArgument{ServiceAntiAffinity: arg.ServiceAntiAffinity}:
		t.note("%s (serviceAntiAffinity) has no counterpart: to spread a Service's pods by %s, give them topologySpreadConstraints", p.Name, arg.ServiceAntiAffinity.Label)
	case arg == priorityArgument{LabelPreference: arg.LabelPreference}:
		s.labelsWeight += p.Weight
		affinity := t.addedAffinity()
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
			Weight:     int32(min(p.Weight, maxTermWeight)),
			Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel(arg.LabelPreference.Label, arg.LabelPreference.Presence)}},
		})
		t.note("%s (labelPreference) becomes a preferred node affinity that NodeAffinity adds to every pod, and scores together with the pod's own", p.Name)
	case arg != priorityArgument{Ratio: arg.Ratio}:
		return fmt.Errorf("the priority %q has several arguments; make a priority of each", p.Name)
	case s.ratio != nil:
		return oneStrategy(s.ratio.Name, p.Name)
	default:
		s.ratio = &p
	}
	return nil
}

// settleSpreading makes one score of the three priorities that spread pods.
func (t *translation) settleSpreading(s *scoring) {
	byDefault, onRequest := max(s.builtIn[selectorSpread], s.builtIn[serviceSpread]), s.builtIn[evenPodsSpread]
	weight := max(byDefault, onRequest)
	s.plugins[names.PodTopologySpread] = weight
	switch {
	case byDefault > 0:
		t.configure(names.PodTopologySpread, &configv1.PodTopologySpreadArgs{DefaultingType: configv1.SystemDefaulting})
	case onRequest > 0:
		t.configure(names.PodTopologySpread, &configv1.PodTopologySpreadArgs{DefaultingType: configv1.ListDefaulting})
	}
	for _, name := range []string{selectorSpread, serviceSpread, evenPodsSpread} {
		if own := s.builtIn[name]; own != 0 && own != weight {
			t.note("%s has the weight %d in place of %d, since PodTopologySpread does all spreading with one weight", name, weight, own)
		}
	}
}

// settleResources chooses the one way in which NodeResourcesFit scores.
func (t *translation) settleResources(s *scoring) error {
	least, most := s.builtIn[leastRequested], s.builtIn[mostRequested]
	// A node's two scores add up to a constant, so only the difference of the weights ever counted.
	strategy, weight := &configv1.ScoringStrategy{Type: configv1.LeastAllocated}, least-most
	switch {
	case s.ratio != nil && least > 0:
		return oneStrategy(leastRequested, s.ratio.Name)
	case s.ratio != nil && most > 0:
		return oneStrategy(mostRequested, s.ratio.Name)
	case s.ratio != nil:
		strategy.Type, weight = configv1.RequestedToCapacityRatio, s.ratio.Weight
		strategy.Resources = s.ratio.Argument.Ratio.Resources
		strategy.RequestedToCapacityRatio = &configv1.RequestedToCapacityRatioParam{Shape: s.ratio.Argument.Ratio.Shape}
		t.note("%s becomes NodeResourcesFit's strategy RequestedToCapacityRatio, whose scores may differ", s.ratio.Name)
	case most > least:
		strategy.Type, weight = configv1.MostAllocated, most-least
	}
	if least > 0 && most > 0 {
		t.note("%s and %s offset each other, which leaves NodeResourcesFit's score the weight %d", leastRequested, mostRequested, weight)
	}
	if s.plugins[names.NodeResourcesFit] = weight; weight > 0 {
		t.configure(names.NodeResourcesFit, &configv1.NodeResourcesFitArgs{ScoringStrategy: strategy})
	}
	return nil
}

func oneStrategy(first, second string) error {
	return fmt.Errorf("the priorities %q and %q both score by requests, which a profile does in one way only; keep one", first, second)
}
