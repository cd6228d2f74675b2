package input_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/cloud/magnum"
	"stowage.dev/stowage/internal/input"
)

// sample is a clean file, and the reader that it is for. Standard input is the process's.
type sample struct {
	file, text string
	is         trait
	read       func(path string) (any, error)
}

func readFleet(path string) (any, error) {
	fleet, _, err := input.ReadFleet(path, os.Stdin)
	return fleet, err
}

func readPods(path string) (any, error) {
	workload, err := input.ReadWorkload(path, os.Stdin, nil)
	if err != nil {
		return nil, err
	}
	return workload.Pods, nil
}

func readTrace(path string) (any, error) {
	trace, _, err := input.ReadTrace(path, os.Stdin)
	return trace, err
}

func readManifests(path string) (any, error) {
	return input.ReadManifests([]string{path}, os.Stdin, "team")
}

func readInstallation(path string) (any, error) {
	found, _, err := input.ReadInstallation(path, os.Stdin)
	return found, err
}

func readForeign(path string) (any, error) {
	imported, err := input.ReadForeign([]string{path}, os.Stdin)
	if err != nil {
		return nil, err
	}
	return imported.Objects, nil
}

func readCards(path string) (any, error) { return cards.File(path).Read(context.Background(), true) }

// newKeystone returns its address, and a reader whose result is the login that the credentials lead to.
func newKeystone(t *testing.T) (string, func(path string) (any, error)) {
	t.Setenv("OS_CLOUD", "")
	logins := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login, _ := io.ReadAll(r.Body)
		logins <- string(login)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	return server.URL, func(path string) (any, error) {
		provider, err := magnum.New(magnum.Config{CloudConfig: path, Cluster: "prod"})
		if err != nil {
			return nil, err
		}
		_, err = provider.Refresh(t.Context())
		select {
		case login := <-logins:
			return login, nil
		default:
			return nil, errors.Join(errors.New("nobody logged in"), err)
		}
	}
}

func samples(t *testing.T) map[string]sample {
	const (
		workloads = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template: {spec: {containers: [{name: a, image: a/b, resources: {limits: {cpu: 1, stowage.dev/gpu-percent: 30}}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: one, annotations: {mood: "😀"}}
spec: {containers: [{name: a}]}
`
		nodes = `apiVersion: v1
kind: Node
metadata: {name: a}
status: {allocatable: {cpu: 8, memory: 32Gi}}
---
apiVersion: stowage.dev/v1alpha1
kind: NodeInventory
metadata: {name: a}
status: {gpus: [{uuid: GPU-1, index: 3, model: T4, memoryMiB: 16384, healthy: true}]}
`
		groups = `nodeGroups:
- name: t4
  count: 2
  hourlyPrice: null
  gpus: {count: 2, model: T4, memory: 16Gi}
---
nodeGroups:
- name: plain
  min: null
  bootTime: null
  gpus: null
`
		quotas = "{\"lab\": {\"pool\": [\"east\"],\n\"quota\": {\"T4\": 3}}}\n"
		pools  = "pools:\n  default: {cpus: 0-1}\n  shared: {cpus: 2-3}\nnodeSelector: {role: edge}\n"
		policy = "{\"kind\": \"Policy\",\n\"priorities\": [{\"name\": \"MostRequestedPriority\", \"weight\": 5}]}\n"
	)
	example := func(name string) string {
		text, err := os.ReadFile(filepath.Join("../../examples", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	configMap := func(key, text string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: old}\ndata:\n  " + key + ": |\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
	}
	keystone, logIn := newKeystone(t)
	const (
		csv  = table | found | piped
		text = data | documents | lists | found | piped
		kube = text | objects
	)
	return map[string]sample{
		"openb nodes":           {"nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\na,64000,1024,2,T4\nb,500,2048,0,\n", csv, readFleet},
		"openb pods":            {"pods.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,12000,1024,2,1000,\nb,500,64,1,455,T4|A10\nc,1,0,,,\n", csv, readPods},
		"a trace":               {"trace.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\na,1,1,1,500,0,3600\nb,1,1,0,0,60,\n", csv, readTrace},
		"node groups":           {"nodes.yaml", groups, text | several | numbers | nones, readFleet},
		"exported nodes":        {"nodes.yaml", nodes, kube | several | numbers, readFleet},
		"pods to simulate":      {"app.yaml", workloads, kube | several | numbers, readPods},
		"manifests to plan":     {"app.yaml", workloads, kube | several | numbers, readManifests},
		"an Installation":       {"installation.yaml", example("installation.yaml"), kube, readInstallation},
		"quotas":                {"gpu_quota.json", quotas, text | numbers, readForeign},
		"quotas in a ConfigMap": {"old.yaml", configMap("gpu_quota", quotas), kube | numbers, readForeign},
		"pools":                 {"poolconfig-a.yaml", pools, data | found, readForeign},
		"pools in a ConfigMap":  {"old.yaml", configMap("poolconfig-a.yaml", pools), kube, readForeign},
		"a Policy":              {"policy.cfg", policy, text | numbers, readForeign},
		"a Policy's ConfigMap":  {"old.yaml", configMap("policy.cfg", policy), kube | numbers, readForeign},
		"a BCS deployment":      {"speech.json", example("bcs-deployment.json"), text | numbers, readForeign},
		"cloud.conf":            {"cloud.conf", "[Global]\nauth-url=" + keystone + "\nuser-id=u\npassword=\"pä ss\"\n", ini | found | piped, logIn},
		"clouds.yaml":           {"clouds.yaml", "clouds:\n  prod:\n    auth: {auth_url: '" + keystone + "', user_id: u, password: pä/😀}\n", text &^ lists, logIn},
		"stand-in cards":        {"cards.yaml", "cards:\n- {uuid: GPU-0, model: T4, memory: 16Gi, numaNode: 1, deviceNodes: [{path: /dev/a}]}\n", numbers, readCards},
	}
}

type bareMeta struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	Owners              []metav1.OwnerReference
}

// alike leaves out where a thing was read, and what a cluster gives each of its objects.
var alike = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.IgnoreTypes(input.Position{}, input.Notes{}),
	cmpopts.IgnoreUnexported(input.Manifests{}, input.Declared{}),
	cmpopts.IgnoreFields(metav1.OwnerReference{}, "UID"),
	cmp.Transformer("Bare", func(meta metav1.ObjectMeta) bareMeta {
		meta.Annotations = maps.Clone(meta.Annotations)
		delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
		return bareMeta{meta.Namespace, meta.Name, meta.Labels, meta.Annotations, meta.OwnerReferences}
	}),
}

func TestEveryReaderGivesTheCleanResultHoweverTheFileIsSaved(t *testing.T) {
	for name, s := range samples(t) {
		t.Run(name, func(t *testing.T) {
			want, err := s.read(save(t, s.file, s.text))
			if err != nil {
				t.Fatal(err)
			}
			for name, v := range variants {
				if s.is&v.needs != v.needs {
					continue
				}
				t.Run(name, func(t *testing.T) {
					got, err := s.read(v.save(t, s))
					if err != nil {
						t.Fatal(err)
					}
					if diff := cmp.Diff(want, got, alike); diff != "" {
						t.Errorf("(-clean +saved):\n%s", diff)
					}
				})
			}
		})
	}
}
