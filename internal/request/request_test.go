package request

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

func parsePod(t testing.TB, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func limiting(t *testing.T, limits string) *corev1.Pod {
	return parsePod(t, "spec: {containers: [{name: app, resources: {limits: {"+strings.ReplaceAll(limits, "gpu", "stowage.dev/gpu")+"}}}]}")
}

func TestShares(t *testing.T) {
	for limits, want := range map[string]placement.Share{
		"cpu: 1":                 {},
		"gpu: 0":                 {},
		"gpu: 0, gpu-percent: 0": {},
		"gpu: 2":                 {Cards: 2},
		"gpu-percent: 30":        {Cards: 1, Percent: 30},
		"gpu-memory: 6Gi":        {Cards: 1, MemoryMiB: 6144},
		"gpu-memory: 1G":         {Cards: 1, MemoryMiB: 954},
		"gpu: 2, gpu-percent: 5, gpu-memory: 1.2Gi": {Cards: 2, Percent: 5, MemoryMiB: 1229},
	} {
		demand, err := Demand(limiting(t, limits))
		if err != nil {
			t.Fatalf("%s: %v", limits, err)
		}
		var got placement.Share
		if demand.WantsCards() {
			got = demand.Containers[0].Share
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", limits, got, want)
		}
	}
}

func TestImpossibleShares(t *testing.T) {
	for limits, want := range map[string]string{
		"gpu: -1":                 "gpu is -1; it must be a whole number of cards",
		"gpu: 500m":               "for part of a card use stowage.dev/gpu-percent",
		"gpu: 1e30":               "at most 128",
		"gpu: 0, gpu-percent: 30": "is 0, but a share of a card is asked for",
		"gpu-percent: 150":        "is 150; it must be a whole number from 1 to 100",
		"gpu: 1, gpu-percent: 0":  "is 0; it must be a whole number from 1 to 100",
		"gpu-percent: 0":          "is 0; it must be a whole number from 1 to 100",
		"gpu-memory: 6":           "is 6, which is under 1Mi",
		"gpu-memory: -6Gi":        "give a positive amount",
		"gpu-memory: 7Ei":         "more than any card has",
		"gpu-memroy: 6Gi":         "stowage.dev/gpu-memroy is not a resource",
	} {
		_, err := Demand(limiting(t, limits))
		if _, typed := errors.AsType[*Error](err); !typed || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", limits, err, want)
		}
	}
}

const manyContainers = `
metadata: {annotations: {stowage.dev/gpu-models: " T4, A100,,T4"}}
spec:
  overhead: {cpu: 100m}
  initContainers:
  - {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 1}, limits: {stowage.dev/gpu-percent: 10}}}
  - {name: fetch, resources: {requests: {cpu: 4, memory: 1Ki}}}
  - {name: warm, resources: {limits: {stowage.dev/gpu: 1}}}
  containers:
  - {name: app, resources: {requests: {cpu: 2}, limits: {stowage.dev/gpu-percent: 30}}}
`

func TestDemandOfAWholePod(t *testing.T) {
	got, err := Demand(parsePod(t, manyContainers))
	if err != nil {
		t.Fatal(err)
	}
	want := &placement.Demand{
		Resources: placement.Resources{MilliCPU: 5100, MemoryBytes: 1024},
		Models:    placement.Models{"A100", "T4"},
		Containers: []placement.Container{
			{Name: "proxy", Role: placement.Sidecar, Share: placement.Share{Cards: 1, Percent: 10}},
			{Name: "warm", Role: placement.Init, Share: placement.Share{Cards: 1}},
			{Name: "app", Role: placement.App, Share: placement.Share{Cards: 1, Percent: 30}},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// storedGrant is version 1 of the format, which every release must read.
const storedGrant = `{"v":1,"containers":{"app":{"gpus":[{"uuid":"GPU-3f2a","index":1,"model":"T4","percent":30,"memoryMiB":4915}]},` +
	`"warm":{"gpus":[{"uuid":"GPU-77c0","index":0,"model":"T4","percent":100,"memoryMiB":16384}]}}}`

func granted(t testing.TB, annotation string) *corev1.Pod {
	pod := parsePod(t, manyContainers)
	pod.Annotations[v1alpha1.AnnotationGrant] = annotation
	return pod
}

func TestGrantFormat(t *testing.T) {
	want := placement.Grant{
		{Name: "warm", Role: placement.Init, Cards: []placement.CardGrant{{UUID: "GPU-77c0", Model: "T4", Load: placement.Load{Percent: 100, MemoryMiB: 16384}}}},
		{Name: "app", Cards: []placement.CardGrant{{UUID: "GPU-3f2a", Index: 1, Model: "T4", Load: placement.Load{Percent: 30, MemoryMiB: 4915}}}},
	}
	if got := EncodeGrant(want); got != storedGrant {
		t.Errorf("encoded as %s", got)
	}
	withLaterFields := strings.Replace(storedGrant, `"app":{`, `"app":{"numaNode":0,`, 1)
	for _, annotation := range []string{storedGrant, withLaterFields} {
		got, err := Grant(granted(t, annotation))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
}

func TestUnreadableGrants(t *testing.T) {
	for annotation, want := range map[string]string{
		"":        "unexpected end of JSON",
		`{"v":2}`: "it has version 2",
		strings.Replace(storedGrant, `"percent":30`, `"percent":-30`, 1): "container app has -30%",
		strings.Replace(storedGrant, `"app"`, `"other"`, 1):              "a container that the pod does not have",
	} {
		if _, err := Grant(granted(t, annotation)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", annotation, err, want)
		}
	}
}

// Whatever an annotation says, it must not give a card room.
func FuzzGrant(f *testing.F) {
	f.Add(storedGrant)
	pod := granted(f, "")
	f.Fuzz(func(t *testing.T, annotation string) {
		pod.Annotations[v1alpha1.AnnotationGrant] = annotation
		grant, _ := Grant(pod)
		for _, booking := range grant.Footprint() {
			if booking.Percent < 0 || booking.MemoryMiB < 0 {
				t.Errorf("books %+v", booking)
			}
		}
	})
}

func TestCardsNeedTheNodeToOptIn(t *testing.T) {
	inventory := &v1alpha1.NodeInventory{Status: v1alpha1.NodeInventoryStatus{GPUs: []v1alpha1.GPU{{UUID: "a"}}}}
	for value, want := range map[string]int{"true": 1, "false": 0, "": 0} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelManageGPUs: value}}}
		if got := len(Cards(node, inventory)); got != want {
			t.Errorf("label %q: %d cards, want %d", value, got, want)
		}
	}
}
