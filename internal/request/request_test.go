package request

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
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
		Selector:  placement.Selector{Models: placement.Models{"A100", "T4"}},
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

// Whatever an annotation says, it must give neither a card nor a quota room, and must read the same once written again.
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
		held, used := HoldingOf(pod), placement.Usage{}
		held.Charge(&used, nil, nil)
		if slices.ContainsFunc(used, func(m placement.ModelUsage) bool { return m.Cards < 0 }) {
			t.Errorf("is charged %v", used)
		}
		pod.Annotations[v1alpha1.AnnotationGrant] = EncodeGrant(grant)
		if again, err := Grant(pod); err != nil || !cmp.Equal(grant, again) {
			t.Errorf("%+v reads back as %+v, %v", grant, again, err)
		}
	})
}
