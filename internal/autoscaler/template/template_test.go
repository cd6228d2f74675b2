package template

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

var managed = map[string]string{v1alpha1.LabelManageGPUs: "true"}

func machineWith(cards cloud.GPUs, others ...string) *cloud.MachineType {
	return &cloud.MachineType{Name: "g1", CPUs: 16, MemoryMiB: 10_000, NUMANodes: 2, ThreadsPerCore: 2, GPUs: cards, OtherDevices: others}
}

func cardsOf(node *v1alpha1.ResolvedNode) (cards []string) {
	for _, card := range node.GPUs {
		cards = append(cards, fmt.Sprintf("%s/%d@%d", card.Model, card.MemoryMiB, *card.NUMANode))
	}
	return cards
}

func TestTheCardsOfANewNode(t *testing.T) {
	t4 := cloud.GPUs{Count: 2, Model: "T4", MemoryMiB: 15360}
	seen := &v1alpha1.ResolvedNode{GPUs: []v1alpha1.GPU{{Model: "L4", MemoryMiB: 23034, NUMANode: new(int32(1))}}}
	for name, c := range map[string]struct {
		machine *cloud.MachineType
		seen    *v1alpha1.ResolvedNode
		spec    *v1alpha1.TemplateGPUs
		want    []string
		gap     string
	}{
		"from the machine type":     {machine: machineWith(t4), want: []string{"T4/15360@0", "T4/15360@1"}},
		"the spec's count":          {machine: machineWith(t4), spec: &v1alpha1.TemplateGPUs{Count: 1}, want: []string{"T4/15360@0"}},
		"the spec's product name":   {machine: machineWith(cloud.GPUs{}), spec: &v1alpha1.TemplateGPUs{Count: 1, Model: "Tesla V100", Memory: new(resource.MustParse("32Gi"))}, want: []string{"V100/32768@0"}},
		"another model's memory":    {machine: machineWith(t4), spec: &v1alpha1.TemplateGPUs{Count: 2, Model: "A100"}, gap: "the model or the memory"},
		"a count alone":             {machine: machineWith(cloud.GPUs{Count: 4}), gap: "such as {count: 4,"},
		"an unknown device":         {machine: machineWith(cloud.GPUs{}, "nic"), gap: "the devices nic"},
		"a device that is no card":  {machine: machineWith(cloud.GPUs{}, "nic"), spec: &v1alpha1.TemplateGPUs{}},
		"a node that has been seen": {machine: machineWith(t4), seen: seen, spec: &v1alpha1.TemplateGPUs{Count: 8}, want: []string{"L4/23034@1"}},
	} {
		t.Run(name, func(t *testing.T) {
			node, gap := Resolve(Sources{Group: "g", Machine: c.machine, Seen: c.seen, Spec: v1alpha1.NodeTemplate{GPUs: c.spec}})
			if diff := cmp.Diff(c.want, cardsOf(node)); diff != "" || !strings.Contains(gap, c.gap) || (gap == "") != (c.gap == "") {
				t.Errorf("the gap is %q, want %q; cards (-want +got):\n%s", gap, c.gap, diff)
			}
		})
	}
}

func TestNothingIsGuessedOfAnUnknownMachineType(t *testing.T) {
	if node, gap := Resolve(Sources{Group: "g"}); node != nil || gap == "" {
		t.Errorf("got %+v, and the gap %q", node, gap)
	}
}

func TestCardsAreADevicePluginsUnlessLabelled(t *testing.T) {
	for want, labels := range map[int64]map[string]string{2: nil, 0: managed} {
		node, _ := Resolve(Sources{Group: "g", Machine: machineWith(cloud.GPUs{Count: 2, Model: "T4", MemoryMiB: 15360}), Spec: v1alpha1.NodeTemplate{Labels: labels}})
		if got := node.Allocatable[request.NvidiaGPU]; got.Value() != want {
			t.Errorf("with the labels %v the node advertises %s cards, want %d", labels, &got, want)
		}
	}
}

func TestANewNodeHasTheSizeAndThePoolsOfItsMachineType(t *testing.T) {
	profile := v1alpha1.CPUProfile{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Spec: v1alpha1.CPUProfileSpec{
		NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}},
		Pools: []v1alpha1.CPUPool{
			{Name: "default", Type: v1alpha1.PoolDefault, CPUs: "0-1,8-9"},
			{Name: "radio", Type: v1alpha1.PoolExclusive, CPUs: "4-7"},
		},
	}}
	for role, want := range map[string]struct{ cpus, pools int }{"edge": {4, 2}, "core": {16, 0}} {
		node, _ := Resolve(Sources{Group: "g", Machine: machineWith(cloud.GPUs{}), Profiles: []v1alpha1.CPUProfile{profile}, Spec: v1alpha1.NodeTemplate{Labels: map[string]string{"role": role}}})
		if cpus, memory := node.Allocatable.Cpu().Value(), node.Allocatable.Memory().Value()>>20; cpus != int64(want.cpus) || memory != 9700 || len(node.CPUPools) != want.pools {
			t.Errorf("%s: %d CPUs, %d MiB and %d pools; want %+v and 9700 MiB", role, cpus, memory, len(node.CPUPools), want)
		}
	}
}

func TestWhatNoNodeCouldHaveIsLeftOutAndNamed(t *testing.T) {
	spec := v1alpha1.NodeTemplate{Labels: map[string]string{"good": "1", "bad key": "1"}, Taints: []corev1.Taint{{Key: "no-effect"}}}
	_, gap := Resolve(Sources{Group: "g", Machine: machineWith(cloud.GPUs{}), Spec: spec})
	node := &corev1.Node{}
	Furnish(node, spec)
	if diff := cmp.Diff(map[string]string{"good": "1"}, node.Labels); diff != "" || len(node.Spec.Taints) > 0 || !strings.Contains(gap, `"bad key=1"`) {
		t.Errorf("the gap is %q, the taints are %v, and the labels (-want +got):\n%s", gap, node.Spec.Taints, diff)
	}
}

func noSchedule(keys ...string) (taints []corev1.Taint) {
	for _, key := range keys {
		taints = append(taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}

func TestOnlyWhatTheNextNodeWillShareIsLearnt(t *testing.T) {
	node, inventory := whatif.NewNode(&v1alpha1.ResolvedNode{
		Labels: map[string]string{"zone": "a", labelDiscoveredAt: "1700000000"},
		Taints: noSchedule("dedicated", corev1.TaintNodeDiskPressure, v1alpha1.TaintUnneeded, "status-taint.cluster-autoscaler.kubernetes.io/x"),
		GPUs:   []v1alpha1.GPU{{Model: "T4", Healthy: false}},
	}, "g", "g-1")
	Furnish(node, v1alpha1.NodeTemplate{Labels: map[string]string{"zone": "a", "team": "speech"}, Taints: noSchedule("speech")})
	seen := Learn(node, inventory)
	seen.Capacity, seen.Allocatable = nil, nil
	want := &v1alpha1.ResolvedNode{
		Labels: map[string]string{"zone": "a", v1alpha1.LabelNodeGroup: "g"}, Taints: noSchedule("dedicated"),
		GPUs: []v1alpha1.GPU{{UUID: "new-0", Model: "T4", Healthy: true}},
	}
	if diff := cmp.Diff(want, seen); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOneOddNodeIsNotTypical(t *testing.T) {
	node := func(name string, cards int, taints ...string) *v1alpha1.ResolvedNode {
		return &v1alpha1.ResolvedNode{Labels: map[string]string{"name": name}, GPUs: make([]v1alpha1.GPU, cards), Taints: noSchedule(taints...)}
	}
	got := Typical([]*v1alpha1.ResolvedNode{node("a", 8, "gpu"), node("b", 8, "gpu", "maintenance"), node("c", 7, "gpu")})
	if diff := cmp.Diff(node("b", 8, "gpu"), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAGroupThatLeavesItsDevicePluginKeepsItsCards(t *testing.T) {
	seen := &v1alpha1.ResolvedNode{Allocatable: corev1.ResourceList{request.NvidiaGPU: resource.MustParse("1")}}
	node, _ := Resolve(Sources{Group: "g", Seen: seen, Machine: machineWith(cloud.GPUs{Count: 1, Model: "T4", MemoryMiB: 15360}), Spec: v1alpha1.NodeTemplate{Labels: managed}})
	if diff := cmp.Diff([]string{"T4/15360@0"}, cardsOf(node)); diff != "" || len(node.Allocatable) > 0 {
		t.Errorf("it advertises %v; cards (-want +got):\n%s", node.Allocatable, diff)
	}
}

func TestArrived(t *testing.T) {
	const cloudLabel = "magnum.openstack.org/gpu"
	cards := []v1alpha1.GPU{{Model: "T4", Healthy: true}}
	plugin := corev1.ResourceList{request.NvidiaGPU: resource.MustParse("1")}
	for name, c := range map[string]struct {
		is, promised v1alpha1.ResolvedNode
		want         bool
	}{
		"a plain node":              {want: true},
		"with a startup taint":      {is: v1alpha1.ResolvedNode{Taints: noSchedule("startup-taint.cluster-autoscaler.kubernetes.io/cni")}},
		"before its inventory":      {is: v1alpha1.ResolvedNode{Labels: managed}, promised: v1alpha1.ResolvedNode{GPUs: cards}},
		"with its inventory":        {is: v1alpha1.ResolvedNode{Labels: managed, GPUs: cards}, promised: v1alpha1.ResolvedNode{GPUs: cards}, want: true},
		"before its pools":          {promised: v1alpha1.ResolvedNode{CPUPools: []v1alpha1.ResolvedPool{{Name: "radio"}}}},
		"before its device plugin":  {promised: v1alpha1.ResolvedNode{Allocatable: plugin}},
		"labelled, before a plugin": {is: v1alpha1.ResolvedNode{Labels: map[string]string{cloudLabel: "T4"}}},
		"with its device plugin":    {is: v1alpha1.ResolvedNode{Allocatable: plugin}, promised: v1alpha1.ResolvedNode{Allocatable: plugin}, want: true},
	} {
		node, inventory := whatif.NewNode(&c.is, "g", "g-1")
		if got := Arrived(node, inventory, &c.promised, cloudLabel); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyTheDaemonSetsThatWouldRunCount(t *testing.T) {
	set := func(name string, spec corev1.PodSpec) appsv1.DaemonSet {
		spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}}}}
		return appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
	}
	tolerant := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	node, _ := Resolve(Sources{Group: "g", Machine: machineWith(cloud.GPUs{}), Spec: v1alpha1.NodeTemplate{Taints: noSchedule("dedicated")}})
	pods := Daemons(node, "g", []appsv1.DaemonSet{
		set("intolerant", corev1.PodSpec{}),
		set("tolerant", corev1.PodSpec{Tolerations: tolerant}),
		set("elsewhere", corev1.PodSpec{Tolerations: tolerant, NodeSelector: map[string]string{v1alpha1.LabelNodeGroup: "other"}}),
	})
	if left := Less(node, pods).Allocatable; len(pods) != 1 || left.Cpu().MilliValue() != 14500 || left.Pods().Value() != 109 {
		t.Errorf("%d pods leave %v", len(pods), left)
	}
}
