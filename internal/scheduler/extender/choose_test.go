package extender

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/request"
)

func vcuda(cores, blocks int64) corev1.ResourceList {
	return corev1.ResourceList{
		request.VCudaCore: *resource.NewQuantity(cores, resource.DecimalSI), request.VCudaMemory: *resource.NewQuantity(blocks, resource.DecimalSI),
	}
}

func podOf(limits ...corev1.ResourceList) *corev1.Pod {
	pod := &corev1.Pod{}
	for i, list := range limits {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Resources: corev1.ResourceRequirements{Limits: list}})
	}
	return pod
}

// on returns a pod that has the cards.
func on(cards string, cores, blocks int64) *corev1.Pod {
	pod := podOf(vcuda(cores, blocks))
	pod.Annotations = map[string]string{annotationCards + "0": cards}
	return pod
}

// nodeOf has cards of 32 blocks each.
func nodeOf(name string, cards int64, pods ...*corev1.Pod) candidate {
	return candidate{
		node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Capacity: vcuda(100*cards, 32*cards)}},
		pods: pods,
	}
}

func TestChoosesInGPUManagersOrder(t *testing.T) {
	withInit := podOf(nil, vcuda(10, 1))
	withInit.Spec.InitContainers = []corev1.Container{{Name: "init", Resources: corev1.ResourceRequirements{Limits: vcuda(100, 0)}}}
	for name, c := range map[string]struct {
		pod   *corev1.Pod
		nodes []candidate
		node  string
		cards map[string]string // by position of the container
	}{
		"fewest free cores": {
			podOf(vcuda(10, 1)), []candidate{nodeOf("a", 2, on("0", 20, 30)), nodeOf("b", 2, on("0", 10, 30), on("1", 30, 1))}, "b", map[string]string{"0": "1"},
		},
		"then least free memory": {
			podOf(vcuda(10, 1)), []candidate{nodeOf("a", 2, on("0", 40, 4)), nodeOf("b", 2, on("0", 20, 4), on("1", 20, 8))}, "b", map[string]string{"0": "1"},
		},
		"then name and index":       {podOf(vcuda(10, 1)), []candidate{nodeOf("b", 2), nodeOf("a", 2), nodeOf("c", 2)}, "a", map[string]string{"0": "0"}},
		"the first that fits":       {podOf(vcuda(10, 4)), []candidate{nodeOf("a", 2, on("0", 50, 30))}, "a", map[string]string{"0": "1"}},
		"whole cards are idle ones": {podOf(vcuda(200, 1)), []candidate{nodeOf("a", 3, on("1", 1, 1))}, "a", map[string]string{"0": "0,2"}},
		"and take all the memory":   {podOf(vcuda(1, 1)), []candidate{nodeOf("a", 2, on("0,1", 200, 1))}, "", nil},
		"containers in turn": {
			podOf(vcuda(60, 1), nil, vcuda(60, 1), vcuda(30, 1)), []candidate{nodeOf("a", 2)}, "a", map[string]string{"0": "0", "2": "1", "3": "0"},
		},
		"init containers get no card": {withInit, []candidate{nodeOf("a", 1, on("0", 50, 1))}, "a", map[string]string{"1": "0"}},
		"a pod without a usable annotation still counts": {
			podOf(vcuda(50, 1)), []candidate{nodeOf("a", 2, on("7", 60, 1), on("", 60, 1))}, "", nil,
		},
		"a node without gpu-manager": {podOf(vcuda(10, 1)), []candidate{nodeOf("a", 0)}, "", nil},
	} {
		demand, err := request.Demand(c.pod)
		if err != nil {
			t.Fatal(err)
		}
		v := choose(demand, c.nodes)
		if _, refused := v.refused[v.node]; v.node != c.node || refused || len(v.refused) < len(c.nodes)-1 {
			t.Errorf("%s: chose %q, want %q; refused %v", name, v.node, c.node, v.refused)
		}
		annotate(c.pod, v.node, v.grant, time.Unix(1, 5))
		want := map[string]string{annotationNode: c.node, annotationTime: "1000000005", annotationAssigned: "false"}
		for position, cards := range c.cards {
			want["tencent.com/predicate-gpu-idx-"+position] = cards
		}
		if diff := cmp.Diff(want, c.pod.Annotations); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAChoiceRunsOut(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		age             time.Duration
		nominated, want string
		gates           []corev1.PodSchedulingGate
	}{
		"fresh":                    {age: 59 * time.Second, want: "a"},
		"old":                      {age: time.Minute},
		"on a gated pod":           {gates: []corev1.PodSchedulingGate{{Name: "hold"}}},
		"dated ahead":              {age: -time.Hour},
		"old, and still under way": {age: time.Hour, nominated: "a", want: "a"},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: c.gates}, Status: corev1.PodStatus{NominatedNodeName: c.nominated}}
		pod.Annotations = map[string]string{annotationNode: "a", annotationTime: strconv.FormatInt(now.Add(-c.age).UnixNano(), 10)}
		if got, _ := choiceOf(pod, now, time.Minute); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
