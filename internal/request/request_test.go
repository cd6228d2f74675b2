package request

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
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
	withLaterFields := strings.Replace(storedGrant, `"app":{`, `"app":{"later":0,`, 1)
	for _, annotation := range []string{storedGrant, withLaterFields} {
		got, err := Grant(granted(t, annotation))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
}

const storedPools = `{"v":1,"containers":{"app":{"exclusive":[{"pool":"radio","cpus":"4-5","held":"4-5,36-37"}],"shared":{"pool":"misc","milliCPU":500},"numaNode":0}}}`

func TestGrantFormatOfPools(t *testing.T) {
	pod := granted(t, storedPools)
	grant, err := Grant(pod)
	if got := EncodeGrant(grant); err != nil || got != storedPools {
		t.Errorf("read and written again, it is %s (%v)", got, err)
	}
	if held := HoldingOf(pod).CPUs; held.Held.String() != "4-5,36-37" || !slices.Equal(held.Shared, []placement.SharedGrant{{Pool: "misc", MilliCPU: 500}}) {
		t.Errorf("the pod holds %+v", held)
	}
}

func TestMemoryFractionIsRoundWhereTheShareIs(t *testing.T) {
	for given, want := range map[[2]int64]string{{4915, 16384}: "0.3", {2048, 4096}: "0.5", {6144, 81559}: "0.075", {15360, 15360}: "1"} {
		node := &placement.Node{Cards: []placement.Card{{MemoryMiB: given[1]}}}
		if got := memoryFraction([]placement.CardGrant{{Load: placement.Load{MemoryMiB: given[0]}}}, node); got != want {
			t.Errorf("%dMi of %dMi is %s, want %s", given[0], given[1], got, want)
		}
	}
}

func TestUnreadableGrants(t *testing.T) {
	for annotation, want := range map[string]string{
		"":        "unexpected end of JSON",
		`{"v":2}`: "it has version 2",
		strings.Replace(storedGrant, `"percent":30`, `"percent":-30`, 1):  `container "app" has -30%`,
		strings.Replace(storedPools, `"4-5,36-37"`, `"36-37"`, 1):         `runs on the CPUs "4-5" and holds "36-37"`,
		strings.Replace(storedPools, `"4-5,36-37"`, `"0-99999999999"`, 1): "runs on the CPUs",
		strings.Replace(storedPools, `500`, `-500`, 1):                    "has -500 thousandths of a CPU",
		strings.Replace(storedGrant, `"app"`, `"other"`, 1):               "a container that the pod does not have",
	} {
		if _, err := Grant(granted(t, annotation)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", annotation, err, want)
		}
	}
}

// Whatever an annotation says, it must give neither a card nor a quota room, and must read the same once written again.
func FuzzGrant(f *testing.F) {
	f.Add(storedGrant)
	f.Add(storedPools)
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
		if again, err := Grant(pod); err != nil || !cmp.Equal(grant, again, cmp.Comparer(cpuset.CPUSet.Equals)) {
			t.Errorf("%+v reads back as %+v, %v", grant, again, err)
		}
	})
}
