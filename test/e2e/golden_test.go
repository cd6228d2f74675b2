package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bcs"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/scheduler/constraint"
	"stowage.dev/stowage/test/golden"
)

// defineAgain serves today's schemas under another group, where no controller rewrites a status.
func (l *lab) defineAgain(group string) {
	l.Helper()
	paths, err := filepath.Glob("../../internal/manifests/crds/*.yaml")
	must(l.T, err)
	var definitions []client.Object
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(l.T, err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		must(l.T, yaml.UnmarshalStrict(data, crd))
		crd.Name, crd.Spec.Group = crd.Spec.Names.Plural+"."+group, group
		crd.Spec.Names.ShortNames, crd.Spec.Names.Categories = nil, nil
		definitions = append(definitions, crd)
	}
	must(l.T, kube.Define(l.Context(), l.WithWatch, definitions, l.name, time.Minute))
}

func TestGoldenResourcesAreStoredWhole(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	group, strict := l.name+".test", client.FieldValidation(metav1.FieldValidationStrict)
	l.defineAgain(group)
	for _, path := range golden.Resources(t) {
		original := golden.Load(t, path, &unstructured.Unstructured{})
		obj := original.DeepCopy()
		obj.SetAPIVersion(group + "/" + original.GroupVersionKind().Version)
		if obj.SetUID(""); obj.GetNamespace() != "" {
			obj.SetNamespace(l.name)
		}
		must(t, l.Create(t.Context(), obj, strict))
		if status, has := original.Object["status"]; has {
			obj.Object["status"] = status
			must(t, l.Status().Update(t.Context(), obj, strict))
		}

		stored := &unstructured.Unstructured{}
		stored.SetGroupVersionKind(obj.GroupVersionKind())
		must(t, l.Get(t.Context(), client.ObjectKeyFromObject(obj), stored))
		stored.Object["apiVersion"], stored.Object["metadata"] = original.GetAPIVersion(), original.Object["metadata"]
		golden.WantWhole(t, path, stored)
	}
}

func TestAdmissionTakesTheGoldenRollout(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	rollout := golden.Load(t, "v0.1/resources/rollout.yaml", &unstructured.Unstructured{})
	rollout.SetNamespace(l.name)
	rollout.SetUID("")
	must(t, l.Create(t.Context(), rollout, client.DryRunAll))
}

// These two readers link the scheduler, as this test binary does already.
func TestGoldenAnnotationsAreUnderstood(t *testing.T) {
	must(t, constraint.Check(string(golden.JSON(t, "v0.1/annotations/constraints.json"))))

	const path = "v0.1/annotations/bcs-document.json"
	rollout := &v1alpha1.Rollout{}
	rollout.Annotations = map[string]string{"bcs.stowage.dev/document": string(golden.JSON(t, path))}
	document, err := bcs.Stored(rollout)
	must(t, err)
	golden.WantWhole(t, path, document)
}

func TestAGoldenSandboxOpens(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "sandbox.lock"), nil, 0o600))
	for _, name := range []string{"sandbox.json", "openstack.json"} {
		must(t, os.WriteFile(filepath.Join(folder, name), golden.JSON(t, "v0.1/sandbox/"+name), 0o600))
	}
	dir := sandbox.Dir(folder)
	state, err := dir.State()
	must(t, err)
	golden.WantWhole(t, "v0.1/sandbox/sandbox.json", state)
	wantEqual(t, "the dashboard", state.URLs[sandbox.Dashboard], "http://127.0.0.1:28164")
	wantEqual(t, "the scheduler", state.PIDs[sandbox.Scheduler], 4200005)

	running, err := sandbox.Start(t.Context(), sandbox.Config{Dir: dir})
	must(t, err)
	defer running.Stop()
	c, err := dir.Client()
	must(t, err)

	// A server had been ordered, and now boots as the hardware that its flavor has kept.
	inventory := &v1alpha1.NodeInventory{}
	eventually(t, func() error {
		err := c.Get(t.Context(), client.ObjectKey{Name: "t4-2"}, inventory)
		return cmp.Or(err, unless(len(inventory.Status.GPUs) == 2, "node t4-2 has not reported its two cards"))
	})
	wantEqual(t, "a card's memory", inventory.Status.GPUs[1].MemoryMiB, 16384)
	wantEqual(t, "cores", inventory.Status.CPUTopology, []v1alpha1.NUMACores{{Cores: []string{"0,2", "1,3"}}})
}
