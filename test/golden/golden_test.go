package golden

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(cpuset.CPUSet.Equals)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEveryResourceLoadsWhole(t *testing.T) {
	scheme := runtime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	set, copied := fields{}, map[string]bool{}
	for _, path := range Resources(t) {
		var head metav1.TypeMeta
		must(t, json.Unmarshal(JSON(t, path), &head))
		obj, err := scheme.New(head.GroupVersionKind())
		must(t, err)
		set.note(reflect.ValueOf(Load(t, path, obj)))
		copied[head.Kind] = true
	}
	for kind, goType := range scheme.KnownTypes(v1alpha1.GroupVersion) {
		if _, isResource := reflect.New(goType).Interface().(metav1.Object); isResource && !copied[kind] {
			t.Errorf("there is no golden copy of a %s; add one", kind)
		}
	}
	set.wantAllSet(t)
}

func TestTheAnnotationsLoadWhole(t *testing.T) {
	set := fields{}
	set.note(reflect.ValueOf(Load(t, "v0.1/annotations/grant.json", &v1alpha1.Grant{})))
	set.note(reflect.ValueOf(Load(t, "v0.1/annotations/constraints.json", &v1alpha1.Constraints{})))
	set.wantAllSet(t)
}

func TestTheFirstGrantKeepsItsMeaning(t *testing.T) {
	const path = "v0.1/annotations/grant.json"
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"stowage.dev/grant": string(JSON(t, path))}},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "warm-up"}, {Name: "meter", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
			Containers:     []corev1.Container{{Name: "app"}, {Name: "log"}},
		},
	}
	grant, err := request.Grant(pod)
	must(t, err)

	t4 := func(uuid string, index int, percent, memoryMiB int64) placement.CardGrant {
		return placement.CardGrant{UUID: uuid, Index: index, Model: "T4", Load: placement.Load{Percent: percent, MemoryMiB: memoryMiB}}
	}
	wantEqual(t, "grant", grant, placement.Grant{
		{Name: "warm-up", Role: placement.Init, Cards: []placement.CardGrant{t4("GPU-3f2a", 1, 50, 2048)}},
		{Name: "meter", Role: placement.Sidecar, Cards: []placement.CardGrant{t4("GPU-3f2a", 1, 0, 512)}, Shared: &placement.SharedGrant{Pool: "misc", MilliCPU: 100}},
		{
			Name: "app", Role: placement.App, Cards: []placement.CardGrant{t4("GPU-91c0", 0, 30, 4915), t4("GPU-3f2a", 1, 30, 4915)},
			Cores:  []placement.CoreGrant{{Pool: "radio", CPUs: cpuset.New(4, 5), Held: cpuset.New(4, 5, 36, 37)}},
			Shared: &placement.SharedGrant{Pool: "misc", MilliCPU: 500}, NUMA: new(0),
		},
	})
	// Of the first card the init container has most compute, and the two that keep running most memory.
	wantEqual(t, "cards held", grant.Footprint(), placement.Footprint{
		{UUID: "GPU-3f2a", Model: "T4", Load: placement.Load{Percent: 50, MemoryMiB: 5427}},
		{UUID: "GPU-91c0", Model: "T4", Load: placement.Load{Percent: 30, MemoryMiB: 4915}},
	})
	wantEqual(t, "CPUs held", grant.CPUFootprint(), placement.CPUFootprint{
		Held: cpuset.New(4, 5, 36, 37), Shared: []placement.SharedGrant{{Pool: "misc", MilliCPU: 600}},
	})
	WantWhole(t, path, json.RawMessage(request.EncodeGrant(grant)))
}

// A pod's spec names these when it is admitted, and the scheduler of a later release fills them in.
func TestTheAnnotationsOfVariablesKeepTheirNames(t *testing.T) {
	wantEqual(t, "a short name", v1alpha1.EnvAnnotation("app", v1alpha1.EnvExclusiveCPUs), "env.stowage.dev/app.EXCLUSIVE_CPUS")
	wantEqual(t, "a long name", v1alpha1.EnvAnnotation("speech-recognition-with-a-very-long-container-name", v1alpha1.EnvGPUFraction),
		"env.stowage.dev/speech-recognition-with-a-very-lo_090f48a0.STOWAGE_GPU_FRACTION")
}

// revisions is a cluster that has these ControllerRevisions.
type revisions struct {
	client.Reader
	items []appsv1.ControllerRevision
}

func (r revisions) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*appsv1.ControllerRevisionList).Items = r.items
	return nil
}

func TestAnUpgradeFindsARolloutsRevision(t *testing.T) {
	const path = "v0.1/revisions/controllerrevision.yaml"
	rollout, stored := Load(t, "v0.1/resources/rollout.yaml", &v1alpha1.Rollout{}), Load(t, path, &appsv1.ControllerRevision{})
	history, err := revision.List(t.Context(), revisions{items: []appsv1.ControllerRevision{*stored}}, rollout)
	must(t, err)
	if history.Of(rollout.Spec.Template) == nil {
		t.Error("the stored revision is not taken for that of the Rollout's template, so every pod would be replaced")
	}

	again, err := revision.New(rollout, rollout.Spec.Template, stored.Revision)
	must(t, err)
	// Adoption writes the other annotation.
	again.TypeMeta, again.Annotations[v1alpha1.AnnotationAdoptedFrom] = stored.TypeMeta, stored.Annotations[v1alpha1.AnnotationAdoptedFrom]
	WantWhole(t, path, again.ControllerRevision)
}

func TestTheSimulatedCloudLoadsWhole(t *testing.T) {
	const path = "v0.1/sandbox/openstack.json"
	file := filepath.Join(t.TempDir(), "openstack.json")
	must(t, os.WriteFile(file, JSON(t, path), 0o600))
	before, err := os.Stat(file)
	must(t, err)

	_, err = openstack.New(openstack.Config{Secret: "secret", StateFile: file})
	must(t, err)
	after, err := os.Stat(file)
	must(t, err)
	if os.SameFile(before, after) {
		t.Fatal("the cloud has not saved what it read, so there is nothing to compare")
	}
	saved, err := os.ReadFile(file)
	must(t, err)
	WantWhole(t, path, json.RawMessage(saved))
}
