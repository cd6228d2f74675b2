package decide_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/request"
)

func t4() group { return gpuGroup("t4", 2, "T4") }

func pluginGroup() group {
	return cpuGroup("plugin").has(request.NvidiaGPU, 2).label(request.LabelMagnumGPU, "T4")
}

func claimed(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

func claim(name, volume string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, ResourceVersion: "1"}}
	if c.Spec.VolumeName = volume; volume != "" {
		c.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	}
	return c
}

// disksIn has a bound claim in each of the zones: data-0, data-1 and so on.
func disksIn(zones ...string) []runtime.Object {
	objects := []runtime.Object{
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "cinder"}, Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)}},
	}
	for i, zoneName := range zones {
		name := "data-" + strconv.Itoa(i)
		objects = append(objects, claim(name, name), &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"},
			Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "cinder", VolumeHandle: name}},
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{{Key: zone, Operator: corev1.NodeSelectorOpIn, Values: []string{zoneName}}},
				}}}},
			},
		})
	}
	return objects
}

func TestGrow(t *testing.T) {
	type nodes = map[string]int
	small, large := func() group { return gpuGroup("small", 2, "T4") }, func() group { return gpuGroup("large", 8, "T4") }
	badSelector := share("bad", 10).apart(zone)
	badSelector.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels["not a key"] = "x"
	exclusive := disksIn("b", "b")
	for _, obj := range exclusive {
		if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
		}
	}
	pooled := cpuGroup("pooled")
	pooled.Template.CPUTopology = []v1alpha1.NUMACores{{Cores: []string{"0", "1", "2", "3", "4"}}}
	pooled.Template.CPUPools = []v1alpha1.ResolvedPool{{Name: "radio", Type: v1alpha1.PoolExclusive, CPUs: "1-4"}}

	for name, tc := range map[string]struct {
		groups  []group
		pods    []pod
		limits  cloud.Limits
		quota   map[string]int
		context []runtime.Object
		buys    nodes
		// refuses has the cause and message by the pods' stem.
		refuses map[string]string
	}{
		"ten small shares buy one node": {groups: []group{t4()}, pods: share("a", 20).times(10), buys: nodes{"t4": 1}},
		"room split over two cards is no room": {
			groups: []group{t4().nodes(1)},
			pods:   []pod{share("a", 70).onCard("t4-1", 0), share("b", 70).onCard("t4-1", 1), share("c", 40)},
			buys:   nodes{"t4": 1},
		},
		"present and coming nodes are used first": {groups: []group{t4().nodes(1).coming(1)}, pods: whole("a", 1).times(5), buys: nodes{"t4": 1}},
		"shares are paired to fill cards": {
			groups: []group{t4()}, pods: slices.Concat(share("a", 30).times(4), share("b", 70).times(4)), buys: nodes{"t4": 2},
		},
		"the cheaper group wins": {groups: []group{small().price(2), large().price(1)}, pods: whole("a", 1).times(1), buys: nodes{"large": 1}},
		"a small node takes the remainder": {
			groups: []group{small().price(1), large().price(2.5)}, pods: whole("a", 1).times(9), buys: nodes{"large": 1, "small": 1},
		},
		"one part-filled large node beats three small ones": {
			groups: []group{small().price(1), large().price(2.9)}, pods: whole("a", 1).times(5), buys: nodes{"large": 1},
		},
		"a node that one pod must have takes the others too": {
			groups: []group{t4().price(1), gpuGroup("v100", 4, "V100").price(10)},
			pods:   append(whole("a", 1).priority(5).times(3), whole("b", 1).only("V100")),
			buys:   nodes{"v100": 1},
		},
		"without prices the least is wasted": {
			groups: []group{cpuGroup("cpu"), small(), large()}, pods: []pod{cores("a", 16), share("b", 10).asks(corev1.ResourceCPU, 1)},
			buys: nodes{"cpu": 1, "small": 1},
		},
		"without prices a card that the pod would starve is waste": {
			groups: []group{gpuGroup("lean", 2, "T4"), gpuGroup("rich", 2, "T4").has(corev1.ResourceCPU, 32)},
			pods:   []pod{whole("a", 1).asks(corev1.ResourceCPU, 12)}, buys: nodes{"rich": 1},
		},
		"spare cores that no card needs are waste too": {
			groups: []group{gpuGroup("lean", 2, "T4"), gpuGroup("rich", 2, "T4").has(corev1.ResourceCPU, 32)},
			pods:   []pod{whole("a", 1).asks(corev1.ResourceCPU, 8)}, buys: nodes{"lean": 1},
		},
		"a price outweighs a starved card": {
			groups: []group{gpuGroup("lean", 2, "T4").price(1), gpuGroup("rich", 2, "T4").has(corev1.ResourceCPU, 32).price(1.01)},
			pods:   []pod{whole("a", 1).asks(corev1.ResourceCPU, 12)}, buys: nodes{"lean": 1},
		},
		"an unknown price is no bargain": {groups: []group{gpuGroup("a", 2, "T4"), t4().price(9)}, pods: whole("a", 1).times(1), buys: nodes{"t4": 1}},
		"a free group wins":              {groups: []group{small().price(1), large().price(0)}, pods: whole("a", 1).times(1), buys: nodes{"large": 1}},
		"daemons take their part": {
			groups: []group{cpuGroup("cpu").daemon(cores("d", 1).onPort80())}, pods: append(cores("a", 8).times(2), newPod("b").onPort80()),
			buys:    nodes{"cpu": 2},
			refuses: map[string]string{"b": "FitsNoGroup: fits no node group: cpu (node(s) didn't have free ports for the requested pod ports)"},
		},
		"a node takes only so many pods": {groups: []group{cpuGroup("cpu").has(corev1.ResourcePods, 4)}, pods: newPod("a").times(9), buys: nodes{"cpu": 3}},
		"pools are counted": {
			groups: []group{cpuGroup("cpu"), pooled}, pods: newPod("a").asks(v1alpha1.ResourcePrefixCores+"radio", 2).times(3), buys: nodes{"pooled": 2},
		},
		"taints and selectors hold": {
			groups: []group{cpuGroup("a").price(1).tainted("x"), cpuGroup("b").price(2), cpuGroup("c").price(3).label(zone, "c")},
			pods:   []pod{cores("a", 16).tolerant(), cores("b", 16), cores("c", 16).selects(zone, "c")},
			buys:   nodes{"a": 1, "b": 1, "c": 1},
		},
		"pods that cannot share a node get small ones": {
			groups: []group{small().price(1), large().price(2)}, pods: whole("a", 1).apart(corev1.LabelHostname).times(8), buys: nodes{"small": 8},
		},
		"two kinds want one port":           {groups: []group{t4()}, pods: []pod{share("a", 10).onPort80(), share("b", 20).onPort80()}, buys: nodes{"t4": 2}},
		"a pod follows one that is new too": {groups: []group{t4()}, pods: []pod{share("a", 10).beside("b"), share("b", 10)}, buys: nodes{"t4": 1}},
		"spread pods grow both zones": {
			groups: []group{cpuGroup("a").label(zone, "a").nodes(1).price(1), cpuGroup("b").label(zone, "b").nodes(1).price(2)},
			pods:   cores("a", 4).spread(zone).times(24),
			buys:   nodes{"a": 2, "b": 2},
		},
		"a volume decides the zone": {
			groups: []group{cpuGroup("a").label(zone, "a").price(1), cpuGroup("b").label(zone, "b").price(2)},
			pods:   []pod{newPod("a").volume(claimed("data-0"))}, context: disksIn("b"), buys: nodes{"b": 1},
		},
		"pods that differ only in their disks each follow their own": {
			groups: []group{cpuGroup("a").label(zone, "a").price(1), cpuGroup("b").label(zone, "b").price(2)},
			pods: []pod{
				cores("a", 8).volume(claimed("unbound")), cores("b", 8).volume(claimed("data-0")), cores("c", 8).volume(claimed("data-1")),
				cores("d", 8).volume(claimed("data-2")), cores("e", 8).volume(claimed("data-3")), cores("f", 8).volume(claimed("lost")),
			},
			context: append(disksIn("b", "a", "b", "b"), claim("unbound", "")), buys: nodes{"a": 1, "b": 2},
			refuses: map[string]string{
				"a": "FitsNoGroup: fits no node group: a, b (pod has unbound immediate PersistentVolumeClaims)",
				"f": `FitsNoGroup: fits no node group: a, b (persistentvolumeclaim "lost" not found)`,
			},
		},
		"a claim that one pod may use holds up no other claim's pod": {
			groups: []group{cpuGroup("b").label(zone, "b").nodes(1)}, context: exclusive,
			pods: []pod{
				cores("user", 16).volume(claimed("data-0")).on("b-1"), cores("a", 8).volume(claimed("data-0")), cores("b", 8).volume(claimed("data-1")),
			},
			buys: nodes{"b": 1}, refuses: map[string]string{"a": "FitsNoGroup: fits no node group: b (node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod..."},
		},
		"an ephemeral volume needs no claim yet": {
			groups: []group{t4()}, pods: []pod{newPod("a").volume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})}, buys: nodes{"t4": 1},
		},
		"no node helps a claim that is not bound": {
			groups: []group{t4()}, pods: []pod{newPod("a").volume(claimed("data"))}, context: []runtime.Object{claim("data", "")},
			refuses: map[string]string{"a": "FitsNoGroup: fits no node group: t4 (pod has unbound immediate PersistentVolumeClaims)"},
		},
		"another scheduler's pod needs a device plugin": {
			groups: []group{t4().nodes(1).price(1), pluginGroup().price(2)},
			pods:   newPod("a").asks(request.NvidiaGPU, 1).foreign().times(3),
			buys:   nodes{"plugin": 2},
		},
		"a nominee waits for its victim": {
			groups: []group{cpuGroup("cpu").nodes(1)}, pods: []pod{cores("a", 16).on("cpu-1").deleted(), cores("b", 16).nominated("cpu-1")},
		},
		"a card's name is not a new node's": {
			groups: []group{t4()}, pods: []pod{whole("a", 1).annotated("nvidia.com/use-gpuuuid", "GPU-0")},
			refuses: map[string]string{"a": "FitsNoGroup: fits no node group: t4 (needs one whole card, and a node has no such card)"},
		},
		"a quota counts the pods seated so far": {
			groups: []group{t4()}, quota: map[string]int{"*": 2},
			pods:    slices.Concat(whole("a", 1).priority(1).times(1), share("b", 50).priority(1).times(2), whole("c", 1).times(9)),
			buys:    nodes{"t4": 1},
			refuses: map[string]string{"c": "OverQuota: needs 1 of the 2 T4 cards that GPUQuota team allows, with 2 in use"},
		},
		"a quota sends the rest to another model": {
			groups: []group{t4().price(1), gpuGroup("v100", 2, "V100").price(5)}, quota: map[string]int{"T4": 2, "V100": 8},
			pods: whole("a", 1).times(6), buys: nodes{"t4": 1, "v100": 2},
		},
		"the next group takes over from one that cannot grow": {
			groups: []group{small().price(1).stuck("is backed off"), large().price(9)}, pods: whole("a", 1).times(1), buys: nodes{"large": 1},
		},
		"a group's last nodes go to the higher priority": {
			groups: []group{t4().limits(0, 1)}, pods: []pod{whole("a", 2), whole("b", 1).priority(1)},
			buys:    nodes{"t4": 1},
			refuses: map[string]string{"a": "AtLimit: fits only node groups that are at a limit: t4 (is at its maximum of 1 node)"},
		},
		"the cluster's last node is the one that serves most": {
			groups: []group{small().price(1), large().price(9)}, limits: cloud.Limits{MaxNodes: 1}, pods: whole("a", 1).times(8), buys: nodes{"large": 1},
		},
		"coming nodes count towards a limit on cards": {
			groups: []group{gpuGroup("a100", 2, "A100-40GB").nodes(1).coming(1)}, pods: whole("a", 2).times(4),
			limits:  cloud.Limits{GPUs: []cloud.GPULimit{{Model: "nvidia-a100", Range: cloud.Range{Max: 7}}, {Model: "A10"}}},
			buys:    nodes{"a100": 1},
			refuses: map[string]string{"a": "AtLimit: fits only node groups that are at a limit: a100 (would pass the cluster's maximum of 7 nvidia-a100 cards)"},
		},
		"each refusal has its cause, and spoils nothing": {
			groups: []group{cpuGroup("cpu"), t4(), gpuGroup("v100", 1, "V100").stuck("is backed off"), {decide.Group{Name: "new"}}},
			pods:   []pod{share("a", 10).gated(), whole("b", 4), whole("c", 1).only("V100"), share("d", 200), badSelector, whole("e", 1)},
			buys:   nodes{"t4": 1},
			refuses: map[string]string{
				"a":   "Gated: has the scheduling gate example.com/wait",
				"b":   "FitsNoGroup: fits no node group: t4 (needs 4 whole cards, and a node has 2); v100 (needs 4 whole cards, and a node has 1); cpu (needs 4 whole cards, and a node has no cards that Stowage manages); and 1 more group",
				"c":   "Delayed: fits only node groups that cannot grow now: v100 (is backed off)",
				"d":   "FitsNoGroup: fits no node: container app: stowage.dev/gpu-percent ...",
				"bad": "FitsNoGroup: fits no node group: t4, v100 (parsing pod: ...",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := worldOf(tc.groups, tc.pods)
			world.Limits, world.Context = tc.limits, tc.context
			if tc.quota != nil {
				world.Add(quota(tc.quota))
			}
			growth, err := decide.Grow(t.Context(), world, pending(world))
			must(t, err)
			buys, refuses := nodes{}, map[string]string{}
			for _, p := range growth.Purchases {
				buys[p.Group] = p.Nodes
			}
			for _, r := range growth.Refusals {
				got := string(r.Cause) + ": " + r.Message
				if start, cut := strings.CutSuffix(tc.refuses[stem(r.Pod)], "..."); cut && strings.HasPrefix(got, start) {
					got = start + "..."
				}
				refuses[stem(r.Pod)] = got
			}
			if diff := cmp.Diff(tc.buys, buys, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("purchases (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(tc.refuses, refuses, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("refusals (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSeatsSayHowFarOffTheirNodeIs(t *testing.T) {
	world := worldOf([]group{t4().nodes(2).coming(1)}, whole("a", 2).tolerant().times(3))
	world.Nodes[0].Spec.Taints = []corev1.Taint{removing}
	growth, err := decide.Grow(t.Context(), world, world.Pods)
	must(t, err)
	want := []decide.Seat{
		{Pod: world.Pods[0], Where: decide.OnPresentNode, Node: "t4-2", Group: "t4"},
		{Pod: world.Pods[1], Where: decide.OnComingNode, Node: "t4/new-1", Group: "t4"},
		{Pod: world.Pods[2], Where: decide.OnBoughtNode, Node: "t4/new-2", Group: "t4"},
	}
	if diff := cmp.Diff(want, growth.Seats); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnIdleNodeThatRefusesAPodStopsItsGroupFromGrowing(t *testing.T) {
	static := func(node string) pod {
		return cores("static-"+node, 1).bare().annotated(corev1.MirrorPodAnnotationKey, "x").on(node)
	}
	for name, tc := range map[string]struct {
		edit  func(*corev1.Node)
		other []pod
		buys  string
	}{
		"idle":                    {buys: "dear"},
		"marked as unneeded":      {edit: mark, buys: "dear"},
		"running a pod":           {other: []pod{newPod("b").on("cheap-1")}, buys: "cheap"},
		"about to run one":        {other: []pod{newPod("b")}, buys: "cheap"},
		"cordoned":                {edit: cordon, buys: "cheap"},
		"older than the pod":      {edit: func(n *corev1.Node) { n.CreationTimestamp = metav1.Unix(-1<<40, 0) }, buys: "cheap"},
		"without the group label": {edit: func(n *corev1.Node) { delete(n.Labels, zone) }, buys: "cheap"},
		"smaller":                 {edit: func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourceCPU] = amount(8) }, buys: "cheap"},
		"tainted by hand": {
			edit: func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "repair", Effect: corev1.TaintEffectNoSchedule}}
			}, buys: "cheap",
		},
	} {
		t.Run(name, func(t *testing.T) {
			groups := []group{cpuGroup("cheap").label(zone, "a").price(1).nodes(1), cpuGroup("dear").price(2)}
			world := worldOf(groups, append(tc.other, static("cheap-1"), cores("a", 16)))
			edits{"cheap-1": tc.edit}.apply(world)
			growth, err := decide.Grow(t.Context(), world, pending(world))
			must(t, err)
			if diff := cmp.Diff([]decide.Purchase{{Group: tc.buys, Nodes: 1}}, growth.Purchases); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}

	world := worldOf([]group{cpuGroup("only").nodes(1)}, []pod{static("only-1"), cores("a", 16)})
	growth, err := decide.Grow(t.Context(), world, pending(world))
	must(t, err)
	if want := "only (its idle node only-1 refuses it: Insufficient cpu)"; len(growth.Refusals) != 1 || !strings.HasSuffix(growth.Refusals[0].Message, want) {
		t.Errorf("got %+v; want the refusal %q", growth, want)
	}
}

func TestAnIdleNodeWithAFaultOfItsOwnDoesNotStopItsGroup(t *testing.T) {
	for name, spoil := range map[string]func(*v1alpha1.NodeInventoryStatus){
		"a failed card": func(s *v1alpha1.NodeInventoryStatus) { s.GPUs[0].Healthy = false },
		"MIG":           func(s *v1alpha1.NodeInventoryStatus) { s.GPUs[0].MIG = true },
		"a broken driver": func(s *v1alpha1.NodeInventoryStatus) {
			s.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := worldOf([]group{t4().nodes(1)}, []pod{whole("a", 2)})
			world.Inventories[0] = world.Inventories[0].DeepCopy()
			spoil(&world.Inventories[0].Status)
			growth, err := decide.Grow(t.Context(), world, pending(world))
			must(t, err)
			if diff := cmp.Diff([]decide.Purchase{{Group: "t4", Nodes: 1}}, growth.Purchases); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestARefusalIsBounded(t *testing.T) {
	world := worldOf([]group{t4()}, []pod{whole("a", 1).only(strings.Repeat("é", 5000))})
	growth, err := decide.Grow(t.Context(), world, world.Pods)
	must(t, err)
	if got := growth.Refusals[0].Message; len(got) > 1000 || strings.ToValidUTF8(got, "") != got {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func TestACancelledDecisionIsNone(t *testing.T) {
	world := worldOf([]group{t4()}, whole("a", 1).times(1))
	world.Scratch = open(t, world.Snapshot)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if growth, err := decide.Grow(ctx, world, world.Pods); !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", growth, err)
	}
}

func TestHeadroom(t *testing.T) {
	world := worldOf([]group{
		t4().nodes(1).coming(1), cpuGroup("few").limits(0, 3).nodes(1), cpuGroup("many"), cpuGroup("stuck").stuck("is backed off"), {decide.Group{Name: "unknown", Max: 9}},
	}, nil)
	world.Limits = cloud.Limits{Cores: &cloud.Range{Max: 8 * 16}, MemoryGiB: &cloud.Range{Max: 1 << 62}, GPUs: []cloud.GPULimit{{Model: "t4", Range: cloud.Range{Max: 7}}}}
	if diff := cmp.Diff(map[string]int{"t4": 1, "few": 2, "many": 5, "stuck": 0, "unknown": 0}, decide.Headroom(world)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
