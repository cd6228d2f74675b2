package input

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// pods reads a workload from standard input, and sums each pod up in a line.
func pods(t *testing.T, text string, nodes ...*corev1.Node) (lines []string) {
	t.Helper()
	workload, err := ReadWorkload(Stdin, strings.NewReader(text), nodes)
	if err != nil {
		t.Fatal(err)
	}
	for _, pod := range workload.Pods {
		d, err := request.Demand(pod)
		if err != nil {
			t.Fatal(err)
		}
		line := fmt.Sprintf("%s/%s %dm %dMi", pod.Namespace, pod.Name, d.MilliCPU, d.MemoryBytes>>20)
		for _, c := range d.Containers {
			line += fmt.Sprintf(" {%d %d %d} %v", c.Share.Cards, c.Share.Percent, c.Share.MemoryMiB, d.Models)
		}
		lines = append(lines, line)
	}
	return lines
}

const podCSV = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,12000,1024,2,1000,\nb,500,64,1,455,T4|A10\nc,1,0,0,0,\n"

func TestATablesPods(t *testing.T) {
	want := []string{"default/a 12000m 1024Mi {2 0 0} []", "default/b 500m 64Mi {1 46 0} [A10 T4]", "default/c 1m 0Mi"}
	if diff := cmp.Diff(want, pods(t, podCSV)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const template = "template: {spec: {containers: [{name: app, resources: {limits: {cpu: 1, stowage.dev/gpu-percent: 30}}}]}}"

func TestManifests(t *testing.T) {
	const ask = " 1000m 0Mi {1 30 0} []"
	tainted := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}}}
	plain := &corev1.Node{}
	plain.Name = "n"
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"controllers, in file order": {`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: ns}, spec: {replicas: 2, ` + template + `}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: skipped}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {parallelism: 5, completions: 1, ` + template + `}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s}, spec: {` + template + `}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: ds}, spec: {` + template + `}}
---
`, []string{"ns/d-0" + ask, "ns/d-1" + ask, "default/j-0" + ask, "default/s-0" + ask, "default/ds-n" + ask}},
		"an export counts each pod once": {`
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Pod, metadata: {name: p, ownerReferences: [{kind: ReplicaSet, name: r, controller: yes}]}, spec: {nodeName: n1, containers: [{name: a}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: done}, spec: {containers: [{name: a}]}, status: {phase: Succeeded}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {` + template + `}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: r, ownerReferences: [{kind: Deployment, name: d, controller: true}]}, spec: {` + template + `}}
`, []string{"default/p 0m 0Mi"}},
		"an export without ReplicaSets does too": {`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {` + template + `}}
---
apiVersion: v1
kind: Pod
metadata: {name: p, labels: {pod-template-hash: abc}, ownerReferences: [{kind: ReplicaSet, name: d-abc, controller: true}]}
spec: {containers: [{name: a}]}
`, []string{"default/p 0m 0Mi"}},
		"a Rollout, which may take a Deployment's place": {`
--- {apiVersion: stowage.dev/v1alpha1, kind: Rollout, metadata: {name: r}, spec: {replicas: 2, adopt: {name: old}, ` + template + `}}
--- {apiVersion: apps/v1, kind: Deployment, metadata: {name: old}, spec: {` + template + `}}
--- {apiVersion: stowage.dev/v1alpha1, kind: Rollout, metadata: {name: bare}, spec: {adopt: {name: kept}}}
--- {apiVersion: apps/v1, kind: Deployment, metadata: {name: kept}, spec: {` + template + `}}
--- {apiVersion: stowage.dev/v1alpha1, kind: Rollout, metadata: {name: one}, spec: {` + template + `}}
`, []string{"default/r-0" + ask, "default/r-1" + ask, "default/kept-0" + ask, "default/one-0" + ask}},
		"an export counts a Rollout's pods once": {`
--- {apiVersion: stowage.dev/v1alpha1, kind: Rollout, metadata: {name: r}, spec: {` + template + `}, status: {phase: Running}}
--- {apiVersion: v1, kind: Pod, metadata: {name: p, ownerReferences: [{kind: Rollout, name: r, controller: true}]}, spec: {containers: [{name: a}]}}
`, []string{"default/p 0m 0Mi"}},
		"Stowage's other kinds are skipped": {`
--- {apiVersion: stowage.dev/v1alpha1, kind: Installation}
--- {apiVersion: stowage.dev/v1alpha1, kind: HostedScheduler}
--- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s}, spec: {ordinals: {start: 5}, ` + template + `}}
`, []string{"default/s-5" + ask}},
		"a hash is no vast quantity": {
			`{apiVersion: batch/v1, kind: Job, metadata: {name: j, labels: {commit: "1e99999"}}, spec: {` + template + `}}`, []string{"default/j-0" + ask},
		},
		"JSON from the API": {
			"{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"PodList\",\n\t\"items\": [{\"metadata\": {\"name\": \"p\"}, \"spec\": {\"containers\": [{\"name\": \"a\"}]}}]\n}",
			[]string{"default/p 0m 0Mi"},
		},
	} {
		if diff := cmp.Diff(c.want, pods(t, c.text, tainted, plain)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatIsSkippedOrAssumedIsSaid(t *testing.T) {
	workload, err := ReadWorkload(Stdin, strings.NewReader(`{apiVersion: v1, kind: Secret}
--- {apiVersion: v1, kind: Secret}
--- {apiVersion: batch/v1, kind: Job, metadata: {name: paused}, spec: {suspend: true, `+template+`}}
--- {apiVersion: v1, kind: Pod, metadata: {name: gated}, spec: {schedulingGates: [{name: g}], containers: [{name: a}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}
--- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}}
`), nil)
	if err != nil || len(workload.Pods) != 1 {
		t.Fatalf("got %v, %v", workload, err)
	}
	if diff := cmp.Diff([]string{
		"standard input:6: assumed that a claim's volume can be made on any node, since its StorageClass is not given",
		"standard input:3: skipped a Job that is suspended or has finished",
		"standard input:4: skipped a pod that has scheduling gates",
		"standard input:1: skipped an object of kind Secret (2 times)",
	}, workload.Notes.Lines()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const exportedNodes = `apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: labelled
    creationTimestamp: 2026-01-02T03:04:05Z
    labels: {nvidia.com/gpu.count: "2", nvidia.com/gpu.product: Tesla-T4-SHARED, nvidia.com/gpu.memory: "15360"}
  status: {allocatable: {cpu: 7900m, memory: 32Gi, nvidia.com/gpu: 8}}
- apiVersion: v1
  kind: Node
  metadata: {name: listed, labels: {nvidia.com/gpu.count: "8"}}
  status: {capacity: {cpu: 4, memory: 8Gi}}
- apiVersion: stowage.dev/v1alpha1
  kind: NodeInventory
  metadata: {name: listed}
  status: {gpus: [{uuid: GPU-1, index: 3, model: H100, memoryMiB: 81920, numaNode: 1, healthy: true}]}
`

func TestNodes(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"openb": {
			"sn,cpu_milli,memory_mib,gpu,model\na,64000,1024,1,V100M16\nb,500,2048,0,\n",
			[]string{"a 64 1Gi true #0:V100M16:16384:0", "b 500m 2Gi "},
		},
		"node groups": {`
nodeGroups:
- {name: t4, count: 1, min: 0, max: 8, hourlyPrice: 1.2, bootTime: 2s, memory: 256Gi, labels: {role: edge},
   cpu: {sockets: 2, coresPerSocket: 8, threadsPerCore: 2}, gpus: {count: 2, model: Tesla T4, memory: 16Gi}}
- {name: none, count: 0, max: 3, hourlyPrice: "0.10"}
- {name: plain, count: 2}`,
			[]string{"t4-1 32 256Gi true #0:T4:16384:0 #1:T4:16384:1", "plain-1 16 64Gi ", "plain-2 16 64Gi "},
		},
		"kubectl": {exportedNodes, []string{"labelled 7900m 32Gi true #0:T4:15360:0 #1:T4:15360:0", "listed 4 8Gi true #3:H100:81920:1"}},
	} {
		machines, _, err := ReadNodes(Stdin, strings.NewReader(c.text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, m := range machines {
			size := m.Node.Status.Allocatable
			line := fmt.Sprintf("%s %s %s %s", m.Node.Name, size.Cpu(), size.Memory(), m.Node.Labels[v1alpha1.LabelManageGPUs])
			for _, gpu := range m.Inventory.Status.GPUs {
				line += fmt.Sprintf(" #%d:%s:%d:%d", gpu.Index, gpu.Model, gpu.MemoryMiB, *gpu.NUMANode)
			}
			if _, both := size[request.NvidiaGPU]; both {
				t.Errorf("%s: %s keeps its device plugin's resource", name, m.Node.Name)
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAFolderIsReadInOrderOfNameAndWhatIsLeftIsSaid(t *testing.T) {
	dir := filepath.Dir(write(t, "2.csv", "sn,cpu_milli,memory_mib,gpu,model\nlater,1,1,0,\n"))
	for name, text := range map[string]string{"1.yaml": "nodeGroups: [{name: first, memory: 1Gi, cpu: {coresPerSocket: 1}}]", "3.yaml": "", "notes.txt": "neither"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir(filepath.Join(dir, "old.yaml"), 0o700); err != nil {
		t.Fatal(err)
	}
	machines, notes, err := ReadNodes(dir, nil)
	if err != nil || len(machines) != 2 || machines[1].Node.Name != "later" {
		t.Errorf("got %v, %v", machines, err)
	}
	if diff := cmp.Diff([]string{
		dir + "/old.yaml: skipped a folder within the folder",
		dir + "/3.yaml: skipped an empty file",
		dir + "/notes.txt: skipped what is not a .csv, .tsv, .yaml, .yml or .json file",
	}, notes.Lines()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestImportHoldsTheTextInAConfigMapToTheLimits(t *testing.T) {
	bomb := "kind: Policy\na: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1<<16) + "]"
	for key, c := range map[string]struct{ text, want string }{
		policyKey:      {bomb, "error: cm.yaml:4: the Policy cannot be read: line 3: the aliases stand for"},
		"other.yaml":   {bomb, "error: cm.yaml:1: found nothing to import"},
		"poolconfig-a": {bomb, "error: cm.yaml:4: the aliases stand for"},
		legacyQuotaKey: {strings.Repeat("[", 999) + strings.Repeat("]", 999), "error: cm.yaml:4: the data is nested more than"},
	} {
		if _, got := (folder{key: c.text}).asConfigMap().imported(t); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", key, got, c.want)
		}
	}
}

func TestStandardInputIsReadOnce(t *testing.T) {
	_, err := ReadForeign([]string{Stdin, Stdin}, strings.NewReader("{}"))
	wantFault(t, err, stdinName, " it can be read only once")
}

func wantFault(t *testing.T, err error, path, want string) {
	t.Helper()
	if _, typed := errors.AsType[*Error](err); !typed || !strings.HasPrefix(err.Error(), path+":"+want) {
		t.Errorf("got  %v\nwant %s:%s", err, path, want)
	}
}

func TestBadPods(t *testing.T) {
	const header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
	pod := func(resources string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: first\n  - name: app\n    resources:\n" + resources
	}
	const rollout = "apiVersion: stowage.dev/v1alpha1\nkind: Rollout\nmetadata: {name: r}\nspec:\n"
	bomb := "apiVersion: v1\nkind: Pod\nx0: &x0 [a, a]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, want string }{
		{"name,cpu_milli,num_gpu,gpu_milli\n", "1: missing column memory_mib"},
		{"name,name," + header, "1: the header has two columns named name"},
		{"title\n" + header + "a,1,1,0,0\n\nb,-1,1,0,0\n", "5: cpu_milli is -1; it cannot be negative"},
		{header + "a,1,1e30,0,0\n", "2: memory_mib is 1e30; it can be 1073741824 at most"},
		{header + "a,1,1,1,1001\n", "2: gpu_milli is 1001; it can be 1000 at most"},
		{header + "a,1,1,1,0\n", "2: num_gpu is 1 and gpu_milli is 0"},
		{header + "a,1,1,0.5,500\n", `2: num_gpu is "0.5"; it must be a whole number`},
		{header + "a,lots,1,0,0\n", `2: cpu_milli is "lots"`},
		{header + "a,12.000,1,0,0\n", `2: cpu_milli is "12.000", which reads two ways`},
		{header + "a,12,000,1,0,0\n", "2: the row has 6 cells, and the header has 5"},
		{header + "a,1,1\n", "2: the row has 3 cells"},
		{header + "a,,1,0,0\n", "2: cpu_milli has no value"},
		{header + ",1,1,0,0\n", "2: name is empty"},
		{header + "\"a,1,1,0,0\n", "2: not valid CSV"},
		{header, "1: found no pods"},
		{header + "a,1,1,0,0\nTotal,1,1,0,0\n", `3: name is "Total", so this seems to be a row of totals`},
		{header + "Z\xfcrich,1,1,0,0\n", "2: name is not in UTF-8"},
		{header + strings.Repeat("a,,,,\n", maxPods+1), "1000002: the table has more than 1000000 rows"},
		{"apiVersion: v1\nkind: Secret\n" + pod(""), "4: the object has a second kind"},
		{pod("      limits: {cpu: '1e999999999'}\n"), "9: spec.containers.1.resources.limits.cpu is not a quantity"},
		{pod("      limits: {cpu: '1e-999999999'}\n"), "9: spec.containers.1.resources.limits.cpu is not a quantity"},
		{pod("      limits: {cpu: .inf}\n"), "9: spec.containers.1.resources.limits.cpu is not a quantity"},
		{pod("status: {phaze: Running}\n"), "9: unknown field status.phaze"},
		{"apiVersion: v1\nkind: Pod\nmetadata: {name: p, uid: u}\nspec: {nodeSelectr: {}}\n", "4: unknown field spec.nodeSelectr"},
		{" \n", "1: the file is empty"},
		{"PK\x03\x04\x00", "1: this is not a text file"},
		{"Dear reader,\nthis is a letter.", "1: expected a YAML object or a CSV header"},
		{"a: 1\nb: c: d\n", "2: not valid YAML"},
		{"name: p\n", "1: the object needs an apiVersion and a kind"},
		{rollout + "  replicas: 1\n", "4: the Rollout has no template"},
		{rollout + "  replicas: many\n", "5: spec.replicas"},
		{rollout + "  template:\n    spec:\n      container: []\n", "7: unknown field spec.template.spec.container"},
		{"apiVersion: v1\nkind: Pdo\n", "2: v1 has no kind Pdo"},
		{"apiVersion: extensions/v1beta1\nkind: Deployment\n", "1: extensions/v1beta1 has no kind Deployment"},
		{"apiVersion: app/v1\nkind: Deployment\n", "1: app/v1 has no kind Deployment"},
		{strings.Replace(header, "\n", ",gpu_specs\n", 1), "1: unknown column gpu_specs"},
		{pod("      requests: {cpu: 8}\n      limits: {cpu: 1}\n"), "9: containers[1].resources.requests: Invalid value"},
		{pod("  tolerations:\n  - key: a\n    operator: Exist\n"), "11: tolerations[0].operator: Unsupported value"},
		{
			pod("  topologySpreadConstraints:\n  - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule,\n" +
				"     labelSelector: {matchExpressions: [{key: a, operator: in, values: [b]}]}}\n"),
			"11: topologySpreadConstraints[0].labelSelector.matchExpressions[0].operator: Invalid value",
		},
		{bomb, "24: the aliases stand for more than 16 MiB"},
		{pod("      limits: {cpu: 1}\n      limtis: {cpu: 1}\n"), "10: unknown field spec.containers.1.resources.limtis"},
		{pod("      limits: {cpu: 1}\n      limits: {cpu: 2}\n"), `10: not valid YAML: mapping key "limits" already defined`},
		{pod("      limits:\n        cpu: 1\n        memory: 6GB\n"), "11: spec.containers.1.resources.limits.memory is not a quantity"},
		{pod("      limits: [cpu]\n"), "9: spec.containers.1.resources.limits has the wrong type"},
		{pod("      requests:\n        cpu: -1\n"), "10: cpu is -1; it cannot be negative"},
		{pod("      requests:\n        memory: 7Ei\n"), "10: memory is 7Ei, more than any node has"},
		{pod("      limits:\n        cpu: 1\n        stowage.dev/gpu-percent: 150\n"), "11: container app: stowage.dev/gpu-percent is 150"},
		{pod("      requests: {stowage.dev/gpu: 1}\n"), "8: container app: stowage.dev/gpu is only in requests"},
		{pod("---\n") + pod(""), "12: Pod p is also at "},
		{"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec:\n  replicas: 2000000000\n  " + template, "5: replicas is 2000000000"},
		{"apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec:\n  parallelism: 2000000000\n  " + template, "5: parallelism is 2000000000"},
		{rollout + "  replicas: 1000000\n  " + template + "\n---\n" + strings.Replace(rollout, "name: r", "name: s", 1) + "  replicas: 1\n  " + template, "12: replicas is 1; it cannot be negative, and there can be 1000000 pods in all"},
	} {
		path := write(t, "pods", c.text)
		_, err := ReadWorkload(path, nil, nil)
		wantFault(t, err, path, c.want)
	}
}

func TestBadNodes(t *testing.T) {
	const header, group = "sn,cpu_milli,memory_mib,gpu,model\n", "nodeGroups:\n- name: a\n"
	for _, c := range []struct{ text, want string }{
		{header + "a,1,1,2,\n", "2: model is empty"},
		{header + "a,1,1,9999,T4\n", "2: gpu is 9999; it can be 128 at most"},
		{header + "a,1,1,0,\na,1,1,0,\n", "3: node a is also at "},
		{podCSV, "1: missing column sn"},
		{group + "  count: -1\n", "3: count is -1"},
		{group + "  count: 2000000000\n", "3: count is 2000000000"},
		{group + "  count: 2\n  max: 1\n", "4: max is 1; it must be from 2"},
		{group + "- name: b\n  count: 100000\n", "4: there can be 100000 nodes and 1000000 cards in all"},
		{group + "  count: 100000\n  gpus: {count: 128, model: T4, memory: 1Gi}\n", "3: there can be 100000 nodes and 1000000 cards in all"},
		{group + strings.Repeat("- {}\n", maxGroups), "1: there can be 1000 groups in all"},
		{group + "  cpu: {coresPerSocket: 2000000000}\n", "3: cpu.coresPerSocket is 2000000000"},
		{group + "  cpu: {sockets: 16, coresPerSocket: 512, threadsPerCore: 8}\n", "3: cpu makes 65536 CPUs"},
		{group + "  bootTime: 2000000h\n", "3: bootTime cannot be negative, or over 24 hours"},
		{group + "  memory: 1e999999999\n", "3: nodeGroups.0.memory is not a quantity"},
		{group + "--- {kind: CPUProfile, metadata: {name: p}, spec: {nodeSelector: {}, pools: [{name: d, type: Default, cpus: 0-2000000000}]}}", `3: pool d: cpus: "0-2000000000"`},
		{strings.Replace(exportedNodes, "numaNode: 1", "numaNode: 2000000000", 1), "18: numaNode is 2000000000"},
		{exportedNodes + "- {kind: NodeInventory, metadata: {name: listed}}", "19: NodeInventory listed is also at "},
		{group + "  count: two\n", "3: nodeGroups.0.count has the wrong type: expected int, found string; write digits, without quotes"},
		{group + "  labels: {spot: yes}\n", "3: nodeGroups.0.labels.spot has the wrong type: expected string, found bool; put it in quotes"},
		{group + "  memory: 256\n", "3: memory is 256; give each node's memory with its unit"},
		{group + "  gpus:\n    count: 2\n    model: T4\n", "3: gpus.memory is 0"},
		{group + "  gpus:\n    count: 2\n    type: T4\n", "5: unknown field nodeGroups.0.gpus.type"},
		{group + "  hourlyPrice: -1\n", "3: hourlyPrice cannot be negative"},
		{group + "  taints: [{key: a}]\n", "3: taints.0 needs a key, and an effect"},
		{"apiVersion: v1\nitems: []\n", "1: the object has an apiVersion but no kind"},
		{"apiVersion: v1\nkind: Pod\n", "2: a Pod does not describe nodes"},
		{strings.Replace(exportedNodes, `"15360"`, `"lots"`, 1), `9: nvidia.com/gpu.memory is "lots"`},
		{strings.Replace(exportedNodes, "81920", "-1", 1), "18: memoryMiB is -1"},
	} {
		path := write(t, "nodes", c.text)
		_, _, err := ReadNodes(path, nil)
		wantFault(t, err, path, c.want)
	}
}
