package decide_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/request"
)

var (
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	removing = corev1.Taint{Key: v1alpha1.TaintRemoving, Effect: corev1.TaintEffectNoSchedule}
)

type edits map[string]func(*corev1.Node)

func drain(n *corev1.Node)  { n.Spec.Taints = []corev1.Taint{removing} }
func mark(n *corev1.Node)   { n.Spec.Taints = []corev1.Taint{decide.Mark(noon)} }
func cordon(n *corev1.Node) { n.Spec.Unschedulable = true }
func fail(n *corev1.Node)   { n.Status.Conditions[0].Status = corev1.ConditionUnknown }

func annotate(key, value string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Annotations = map[string]string{key: value} }
}

func (e edits) apply(world decide.World) {
	for _, node := range world.Nodes {
		if edit := e[node.Name]; edit != nil {
			edit(node)
		}
	}
}

func budget(namespace, app string, left int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: ofApp(app)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: left},
	}
}

func allNodes(world decide.World) (names []string) {
	for _, node := range world.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func TestShrink(t *testing.T) {
	type whys = map[string]string
	heeding := func(p pod) pod {
		p.ofX().spread(corev1.LabelHostname).Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		return p
	}
	for name, tc := range map[string]struct {
		groups []group
		pods   []pod
		edits  edits
		limits cloud.Limits
		quota  map[string]int
		rules  func(*decide.Rules)
		// candidates are all nodes if nil.
		candidates []string
		// goes lists the unneeded nodes, each with its moves.
		goes []string
		// stays need not list every node that does.
		stays whys
	}{
		"the dearest goes first": {
			groups: []group{gpuGroup("a", 8, "T4").price(1).nodes(1), t4().price(2).nodes(1), cpuGroup("cpu").price(3).nodes(1)},
			pods:   []pod{share("a", 50).onCard("a-1", 0), share("b", 20).onCard("t4-1", 0), share("c", 90).onCard("t4-1", 1)},
			goes:   []string{"cpu-1", "t4-1 c b"}, stays: whys{"a-1": "it has the room for the pods of t4-1"},
		},
		"without prices the largest does": {
			groups: []group{gpuGroup("z", 8, "T4").nodes(1), t4().nodes(1)},
			pods:   []pod{share("a", 50).onCard("z-1", 0), share("b", 20).onCard("t4-1", 0)},
			goes:   []string{"z-1 a"},
		},
		"room split over two cards is no room": {
			groups: []group{t4().nodes(2)}, candidates: []string{"t4-2"},
			pods:  []pod{share("a", 70).onCard("t4-1", 0), share("b", 70).onCard("t4-1", 1), share("c", 40).onCard("t4-2", 0)},
			stays: whys{"t4-2": "pod default/c fits on no node that stays"},
		},
		"two nodes do not count on the same room": {
			groups: []group{cpuGroup("cpu").nodes(3)}, pods: []pod{cores("a", 9).on("cpu-1"), cores("b", 6).on("cpu-2"), cores("c", 7).on("cpu-3")},
			goes: []string{"cpu-2 b"},
		},
		"a failed trial gives its room back": {
			groups: []group{cpuGroup("a").price(2).nodes(1), cpuGroup("b").price(1).nodes(2)}, candidates: []string{"a-1", "b-1"},
			pods: []pod{cores("a", 8).on("a-1"), cores("b", 8).on("a-1"), cores("c", 9).on("b-1"), cores("d", 7).on("b-2")},
			goes: []string{"b-1 c"},
		},
		"a marked node is preferred to its like": {
			groups: []group{cpuGroup("cpu").nodes(2)}, pods: []pod{cores("a", 1).on("cpu-1"), cores("b", 2).on("cpu-2")},
			edits: edits{"cpu-2": mark}, goes: []string{"cpu-2 b"},
		},
		"closed nodes receive nothing, whatever a pod tolerates": {
			groups: []group{cpuGroup("cpu").nodes(4)}, candidates: []string{"cpu-1"},
			pods:  []pod{cores("a", 1).tolerant().annotated(decide.AnnotationSafeToEvict, "true").on("cpu-1")},
			edits: edits{"cpu-2": drain, "cpu-3": cordon, "cpu-4": fail}, stays: whys{"cpu-1": "pod default/a fits on no node that stays"},
		},
		"pending pods have their room first": {
			groups: []group{cpuGroup("cpu").nodes(2)}, pods: []pod{cores("a", 16), cores("b", 16).gated(), cores("c", 16).priority(-11), cores("d", 99)},
			goes: []string{"cpu-2"}, stays: whys{"cpu-1": "pod default/a needs its room"},
		},
		"so have those of a node that is being removed": {
			groups: []group{cpuGroup("cpu").nodes(2)}, pods: []pod{cores("a", 1).on("cpu-1")}, edits: edits{"cpu-1": drain}, candidates: []string{"cpu-2"},
			stays: whys{"cpu-2": "pod default/a needs its room"},
		},
		"a drain holds although it has evicted a pod and has no budgets": {
			groups: []group{cpuGroup("cpu").nodes(2)}, edits: edits{"cpu-1": drain}, candidates: []string{"cpu-1"},
			pods: []pod{cores("old", 8).on("cpu-1").deleted(), cores("new", 8), cores("dns", 8).system().on("cpu-1")},
			goes: []string{"cpu-1 dns"},
		},
		"a drain is off if a waiting pod needs the node": {
			groups: []group{cpuGroup("cpu").nodes(1)}, edits: edits{"cpu-1": drain}, pods: []pod{cores("a", 8)},
			stays: whys{"cpu-1": "pod default/a needs its room"},
		},
		"a StatefulSet's pod is still to be replaced": {
			groups: []group{cpuGroup("cpu").nodes(1)}, pods: []pod{cores("a", 1).ownedBy("apps/v1", "StatefulSet").on("cpu-1").deleted()},
			stays: whys{"cpu-1": "pod default/a fits on no node that stays"},
		},
		"daemons and static pods are left, and expendable ones need no room": {
			groups: []group{cpuGroup("cpu").nodes(1)},
			pods: []pod{
				cores("a", 1).ownedBy("apps/v1", "DaemonSet").on("cpu-1"), cores("b", 1).bare().annotated(corev1.MirrorPodAnnotationKey, "x").on("cpu-1"),
				cores("c", 1).bare().priority(-11).on("cpu-1"),
			},
			goes: []string{"cpu-1 c"},
		},
		"a pod's own charge does not bar its replacement": {
			groups: []group{t4().nodes(2)}, candidates: []string{"t4-1"}, quota: map[string]int{"T4": 1}, pods: []pod{whole("a", 1).onCard("t4-1", 0)},
			goes: []string{"t4-1 a"},
		},
		"a selector ties a pod to its node": {
			groups: []group{cpuGroup("cpu").nodes(2)}, pods: []pod{newPod("a").selects(corev1.LabelHostname, "cpu-1").on("cpu-1")}, candidates: []string{"cpu-1"},
			stays: whys{"cpu-1": "pod default/a fits on no node that stays"},
		},
		"another scheduler's pod cannot move to Stowage's cards": {
			groups: []group{pluginGroup().nodes(1), t4().nodes(1)}, candidates: []string{"plugin-1"},
			pods:  []pod{newPod("a").asks(request.NvidiaGPU, 1).foreign().on("plugin-1")},
			stays: whys{"plugin-1": "pod default/a fits on no node that stays"},
		},
		"a draining node is still a place to spread to": {
			groups: []group{cpuGroup("cpu").nodes(2)}, candidates: []string{"cpu-1"},
			pods:  []pod{cores("a", 1).ofX().spread(corev1.LabelHostname).on("cpu-1"), cores("b", 1).ofX().spread(corev1.LabelHostname).on("cpu-2")},
			stays: whys{"cpu-1": "pod default/a fits on no node that stays"},
		},
		"of nodes whose pods spread against each other and heed taints, one goes at a time": {
			groups: []group{cpuGroup("cpu").nodes(3)},
			pods:   []pod{heeding(cores("a", 1)).on("cpu-1"), heeding(cores("b", 1)).on("cpu-2"), heeding(cores("c", 2)).on("cpu-3")},
			goes:   []string{"cpu-1 a"}, stays: whys{"cpu-2": "the place of pod default/b depends on pods that are to move first"}, candidates: []string{"cpu-1", "cpu-2"},
		},
		"a budget is shared between nodes": {
			groups: []group{cpuGroup("cpu").nodes(3)}, candidates: []string{"cpu-1", "cpu-2"},
			pods:  []pod{newPod("a").ofX().on("cpu-1"), newPod("b").ofX().on("cpu-1"), newPod("c").ofX().on("cpu-2")},
			rules: func(r *decide.Rules) { r.Budgets = append(r.Budgets, budget("default", "x", 1)) },
			goes:  []string{"cpu-1 a b"}, stays: whys{"cpu-2": "the disruption budget x has nothing left for pod default/c"},
		},
		"nodes stay for their own reasons": {
			groups: []group{cpuGroup("cpu").nodes(3)}, pods: []pod{cores("a", 1).gated().nominated("cpu-3")}, candidates: []string{"cpu-1", "cpu-2", "cpu-3", "gone"},
			edits: edits{"cpu-1": annotate(decide.AnnotationScaleDownDisabled, "true"), "cpu-2": annotate(v1alpha1.AnnotationHandover, "adopt")},
			stays: whys{
				"cpu-1": "it is annotated cluster-autoscaler.kubernetes.io/scale-down-disabled", "cpu-2": "its cards are being handed over",
				"cpu-3": "it holds room for pod default/a", "gone": "it is in no node group",
			},
		},
		"a threshold judges a node with cards by them alone": {
			groups: []group{t4().nodes(3), cpuGroup("cpu").nodes(1)}, candidates: []string{"t4-1", "t4-2", "cpu-1"},
			pods:  []pod{whole("a", 1).onCard("t4-1", 0), cores("b", 12).on("t4-2"), cores("c", 4).on("cpu-1")},
			rules: func(r *decide.Rules) { r.MaxUse, r.MaxGPUUse = 0.25, 0.5 },
			goes:  []string{"t4-2 b"}, stays: whys{"t4-1": "it is at least 50% used", "cpu-1": "it is at least 25% used"},
		},
		"a group keeps its minimum": {
			groups: []group{t4().limits(2, 9).nodes(3)}, goes: []string{"t4-1"}, stays: whys{"t4-3": "its group needs it for its minimum of 2 nodes"},
		},
		"the cluster keeps its minimums": {
			groups: []group{t4().nodes(3), cpuGroup("cpu").nodes(2)},
			limits: cloud.Limits{Cores: &cloud.Range{Min: 48, Max: 999}, GPUs: []cloud.GPULimit{{Model: "T4", Range: cloud.Range{Min: 3, Max: 99}}}},
			goes:   []string{"t4-1", "cpu-1"},
			stays:  whys{"t4-2": "the cluster needs it for its minimum of 3 T4 cards", "cpu-2": "the cluster needs it for its minimum of 48 cores"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			world, rules := worldOf(tc.groups, tc.pods), decide.DefaultRules
			world.Limits = tc.limits
			if tc.edits.apply(world); tc.quota != nil {
				world.Add(quota(tc.quota))
			}
			if tc.rules != nil {
				tc.rules(&rules)
			}
			if tc.candidates == nil {
				tc.candidates = allNodes(world)
			}
			got, err := decide.Shrink(t.Context(), world, tc.candidates, rules)
			must(t, err)
			var goes []string
			for _, removal := range got.Unneeded {
				words := []string{removal.Node}
				for _, pod := range removal.Moves {
					words = append(words, pod.Name)
				}
				goes = append(goes, strings.Join(words, " "))
			}
			stays := whys{}
			for _, kept := range got.Kept {
				if tc.stays[kept.Node] != "" {
					stays[kept.Node] = kept.Why
				}
			}
			if diff := cmp.Diff(tc.goes, goes) + cmp.Diff(tc.stays, stays, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestWhichPodsKeepANode(t *testing.T) {
	const (
		unsaid    = ", and is not annotated as safe to evict"
		holdsCard = "holds a card" + unsaid
	)
	claimant := newPod("a")
	claimant.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
	carded, safe := func() pod { return share("a", 10).onCard("t4-1", 0) }, func(p pod) pod { return p.annotated(decide.AnnotationSafeToEvict, "true") }
	disk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	host := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}
	notReady := newPod("a")
	notReady.Status.Conditions = nil
	const namesNode, labelsOnly = `{"f:spec":{"f:containers":{},"f:nodeName":{}}}`, `{"f:metadata":{"f:labels":{"f:nodeName":{}}}}`
	written := func(fields string) pod {
		p := newPod("a")
		p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet"}, {FieldsV1: metav1.NewFieldsV1(fields)}}
		return p
	}
	cached := func(p pod) pod {
		_, err := decide.TrimManagedFields(p.Pod)
		must(t, err)
		return p
	}
	lenient := budget("default", "a", 0)
	lenient.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	type budgets = []*policyv1.PodDisruptionBudget

	for name, tc := range map[string]struct {
		pod     pod
		budgets budgets
		noSkips bool
		want    string
	}{
		"a ReplicaSet's with a card":   {pod: carded()},
		"a Rollout's with a card":      {pod: carded().ownedBy("stowage.dev/v1alpha1", "Rollout")},
		"a Job's with a card":          {pod: carded().ownedBy("batch/v1", "Job"), want: holdsCard},
		"an expendable Job's":          {pod: carded().ownedBy("batch/v1", "Job").priority(-99), want: holdsCard},
		"a Job's with a plugin's":      {pod: newPod("a").asks(request.NvidiaGPU, 1).ownedBy("batch/v1", "Job"), want: holdsCard},
		"a StatefulSet's with a card":  {pod: carded().ownedBy("apps/v1", "StatefulSet"), want: holdsCard},
		"a training operator's":        {pod: carded().ownedBy("kubeflow.org/v1", "PyTorchJob").priority(-99), noSkips: true, want: holdsCard},
		"a bare one with a card":       {pod: carded().bare(), want: holdsCard},
		"a safe Job's with a card":     {pod: safe(carded().ownedBy("batch/v1", "Job"))},
		"a Job's without a card":       {pod: newPod("a").ownedBy("batch/v1", "Job")},
		"a Job's with another maker's": {pod: newPod("a").asks("habana.ai/gaudi", 1).ownedBy("batch/v1", "Job"), want: "holds the device habana.ai/gaudi" + unsaid},
		"a Job's with a claim":         {pod: claimant.ownedBy("batch/v1", "Job"), want: "holds the device claim gpu" + unsaid},
		"one that tolerates a drain":   {pod: newPod("a").tolerant(), noSkips: true, want: "so its replacement could come back"},
		"an ephemeral volume":          {pod: newPod("a").volume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}), want: "has the local volume v0"},
		"a bare one":                   {pod: newPod("a").bare(), noSkips: true, want: "has no controller to replace it"},
		"a safe one with every fault":  {pod: safe(newPod("a").bare().system().volume(host))},
		"an unsafe one":                {pod: newPod("a").annotated(decide.AnnotationSafeToEvict, "false"), want: "is annotated as not safe to evict"},
		"one that must finish":         {pod: newPod("a").annotated(decide.AnnotationSafeToEvict, "on-completion"), want: "only once it has finished"},
		"another project's Rollout's":  {pod: newPod("a").ownedBy("argoproj.io/v1alpha1", "Rollout"), want: "belongs to a Rollout, which may not replace it"},
		"a system pod":                 {pod: newPod("a").system(), want: "is a system pod without a disruption budget"},
		"a system pod with a budget":   {pod: newPod("a").system(), budgets: budgets{budget("kube-system", "a", 1)}},
		"local storage": {
			pod: newPod("a").volume(memory).volume(host).volume(disk).annotated(decide.AnnotationSafeLocalVolumes, "v1"), want: "has the local volume v2",
		},
		"local storage that can go":  {pod: newPod("a").volume(host).volume(disk).annotated(decide.AnnotationSafeLocalVolumes, "v0, v1")},
		"the skips switched off":     {pod: newPod("a").system().volume(disk).ownedBy("example.com/v1", "Thing"), noSkips: true},
		"a spent budget":             {pod: safe(newPod("a")), budgets: budgets{budget("default", "a", 0)}, want: "has nothing left for pod default/a"},
		"another namespace's budget": {pod: newPod("a"), budgets: budgets{budget("other", "a", 0)}},
		"a budget that lets it go":   {pod: notReady, budgets: budgets{lenient}},
		"two budgets":                {pod: newPod("a"), budgets: budgets{budget("default", "a", 1), budget("default", "a", 1)}, want: "and so cannot be evicted"},
		"made with the node's name":  {pod: written(namesNode), want: "names the same node"},
		"the same, from a cache":     {pod: cached(written(namesNode)), want: "names the same node"},
		"a label called nodeName":    {pod: cached(written(labelsOnly))},
	} {
		t.Run(name, func(t *testing.T) {
			world, rules := worldOf([]group{t4().nodes(2)}, []pod{tc.pod.on("t4-1")}), decide.DefaultRules
			if rules.Budgets = tc.budgets; tc.noSkips {
				rules.SkipSystemPods, rules.SkipLocalStorage, rules.SkipCustomControllerPods = false, false, false
			}
			got, err := decide.Shrink(t.Context(), world, []string{"t4-1"}, rules)
			must(t, err)
			if stays := len(got.Kept) > 0; stays != (tc.want != "") || stays && !strings.HasSuffix(got.Kept[0].Why, tc.want) {
				t.Errorf("kept: %v; want %q", got.Kept, tc.want)
			}
		})
	}
}

func TestDue(t *testing.T) {
	world := worldOf([]group{cpuGroup("n").nodes(6)}, nil)
	edits{"n-1": mark, "n-2": mark, "n-3": mark, "n-4": mark, "n-5": func(n *corev1.Node) { mark(n); fail(n) }}.apply(world)
	moves := []*corev1.Pod{newPod("a").Pod}
	unneeded := []decide.Removal{{Node: "n-6"}, {Node: "n-5"}, {Node: "n-1", Moves: moves}, {Node: "n-2", Moves: moves}, {Node: "n-3"}, {Node: "n-4"}}
	timers := decide.DefaultTimers
	timers.MaxRemovals, timers.AfterDelete = 3, time.Minute
	at := func(minutes time.Duration) time.Time { return noon.Add(minutes * time.Minute) }
	for name, tc := range map[string]struct {
		now     time.Time
		history decide.History
		want    []string
	}{
		"too soon":                 {now: at(9)},
		"one drain at a time":      {now: at(10), history: decide.History{Added: noon, Deleted: at(9), Failed: at(7)}, want: []string{"n-1", "n-3", "n-4"}},
		"an unready node is later": {now: at(20), want: []string{"n-5", "n-1", "n-3"}},
		"after a purchase":         {now: at(10), history: decide.History{Added: at(1)}},
		"after a removal":          {now: at(10), history: decide.History{Deleted: at(10)}},
		"after a failure":          {now: at(10), history: decide.History{Failed: at(8)}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, removal := range decide.Due(world, unneeded, timers, tc.history, tc.now) {
				got = append(got, removal.Node)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
