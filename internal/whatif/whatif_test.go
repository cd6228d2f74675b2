package whatif_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// Left to itself, packing fills a-1, then b-1.
const twoZones = `
nodeGroups:
- {name: a, labels: {zone: a}, gpus: {count: 1, model: T4, memory: 16Gi} %s}
- {name: b, labels: {zone: b}, gpus: {count: 1, model: T4, memory: 16Gi}}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, nodes, manifests string) (*whatif.Snapshot, []*corev1.Pod) {
	t.Helper()
	machines, _, err := input.ReadNodes(input.Stdin, strings.NewReader(nodes))
	must(t, err)
	workload, err := input.ReadWorkload(input.Stdin, strings.NewReader(manifests), nil)
	must(t, err)
	snapshot := &whatif.Snapshot{Context: workload.Context}
	for _, machine := range machines {
		snapshot.Add(machine.Node)
		snapshot.Add(machine.Inventory)
	}
	return snapshot, workload.Pods
}

func open(t *testing.T, snapshot *whatif.Snapshot) *whatif.Cluster {
	t.Helper()
	cluster, err := whatif.New(t.Context(), snapshot, placement.Stowage)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// place returns the pod's node, or why it has none.
func place(t *testing.T, cluster *whatif.Cluster, pod *corev1.Pod) string {
	t.Helper()
	bound, refusal, err := cluster.Place(t.Context(), pod)
	if must(t, err); refusal != nil {
		return refusal.String()
	}
	return bound.Spec.NodeName
}

func deployment(replicas int, container, spec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec:
  replicas: %d
  selector: &selector {matchLabels: {app: d}}
  template:
    metadata: {labels: {app: d}}
    spec: {containers: [{name: app, %s}], %s}
`, replicas, container, spec)
}

func share(percent int) string {
	return fmt.Sprintf("resources: {limits: {cpu: 1, stowage.dev/gpu-percent: %d}}", percent)
}

const claimTemplate = "  volumeClaimTemplates: [{metadata: {name: v}, spec: {storageClassName: local, accessModes: [ReadWriteOnce]}}]"

const localVolume = `
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /disk},
   nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}
`

func TestTheStockPluginsCount(t *testing.T) {
	const (
		apart  = "{topologyKey: zone, labelSelector: *selector}"
		spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, labelSelector: *selector, whenUnsatisfiable: %s}]"
		claim  = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
	)
	for name, c := range map[string]struct {
		taintOnA, manifests string
		want                []string
	}{
		"shares are packed, though a Deployment is spread by default": {"", deployment(4, share(30), ""), []string{"a-1", "a-1", "a-1", "b-1"}},
		"ordinary replicas are still spread":                          {"", deployment(2, "resources: {}", ""), []string{"a-1", "b-1"}},
		"a full cluster": {
			"", deployment(3, share(70), ""), []string{"a-1", "b-1", "needs 70% of one card; the best card, a-1 #0, has 30% free"},
		},
		"a taint": {
			"NoSchedule", deployment(2, share(70), ""), []string{"b-1", "needs 70% of one card; the best card, b-1 #0, has 30% free"},
		},
		"a soft taint": {"PreferNoSchedule", deployment(2, share(70), ""), []string{"b-1", "a-1"}},
		"a toleration": {"NoSchedule", deployment(1, share(70), "tolerations: [{operator: Exists}]"), []string{"a-1"}},
		"a node name":  {"", deployment(1, share(30), "nodeName: b-1"), []string{"b-1"}},
		"a node selector": {
			"", deployment(1, share(30), "nodeSelector: {zone: c}"), []string{"node(s) didn't match Pod's node affinity/selector"},
		},
		"a node selector, where no node has room either": {
			"", deployment(1, "resources: {limits: {stowage.dev/gpu: 2}}", "nodeSelector: {zone: c}"), []string{"node(s) didn't match Pod's node affinity/selector"},
		},
		"a preferred node": {"", deployment(1, share(30), `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
      [{weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]}}`), []string{"b-1"}},
		"anti-affinity": {
			"", deployment(3, share(10), "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+apart+"]}}"),
			[]string{"a-1", "b-1", "node(s) didn't match pod anti-affinity rules"},
		},
		"preferred anti-affinity": {
			"", deployment(2, share(30), "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: "+apart+"}]}}"),
			[]string{"a-1", "b-1"},
		},
		"hard spreading": {"", deployment(2, share(30), fmt.Sprintf(spread, "DoNotSchedule")), []string{"a-1", "b-1"}},
		"soft spreading": {"", deployment(2, share(30), fmt.Sprintf(spread, "ScheduleAnyway")), []string{"a-1", "b-1"}},
		"a host port": {
			"", deployment(3, share(10)+", ports: [{containerPort: 80, hostPort: 80}]", ""),
			[]string{"a-1", "b-1", "node(s) didn't have free ports for the requested pod ports"},
		},
		"a local volume": {"", deployment(1, share(30), claim) + localVolume, []string{"b-1"}},
		"a claim of the default class": {"", deployment(1, share(30), claim) + strings.NewReplacer(
			"{name: local}", `{name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`,
			"spec: {storageClassName: local,", "spec: {").Replace(localVolume), []string{"b-1"}},
		"claim templates, with one volume between them": {"", strings.Replace(deployment(2, share(30), ""), "Deployment", "StatefulSet", 1) +
			claimTemplate + localVolume,
			[]string{"b-1", "node(s) didn't find available persistent volumes to bind"}},
		"a claim of a class that is not given": {
			"", deployment(1, share(30), claim) + "--- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}", []string{"a-1"},
		},
		"a missing claim": {"", deployment(1, share(30), claim), []string{`persistentvolumeclaim "data" not found`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			taints := ""
			if c.taintOnA != "" {
				taints = ", taints: [{key: k, effect: " + c.taintOnA + "}]"
			}
			snapshot, pods := load(t, fmt.Sprintf(twoZones, taints), c.manifests)
			cluster := open(t, snapshot)
			var got []string
			for _, pod := range pods {
				got = append(got, place(t, cluster, pod))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestOrdinaryReplicasAreSpreadByDefault(t *testing.T) {
	// Without requests, nothing but spreading keeps the second replica from the first node.
	const nodes = `
nodeGroups:
- {name: a, count: 2, labels: {topology.kubernetes.io/zone: east}}
- {name: b, labels: {topology.kubernetes.io/zone: %s}}
`
	for zoneOfB, want := range map[string][]string{
		"east": {"a-1", "a-2", "b-1"},
		"west": {"a-1", "b-1", "a-2"},
	} {
		snapshot, pods := load(t, fmt.Sprintf(nodes, zoneOfB), deployment(3, "resources: {requests: {cpu: 0, memory: 0}}", ""))
		cluster := open(t, snapshot)
		var got []string
		for _, pod := range pods {
			got = append(got, place(t, cluster, pod))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with b in the %s (-want +got):\n%s", zoneOfB, diff)
		}
	}
}

func TestPodsAndNodesComeAndGo(t *testing.T) {
	snapshot, pods := load(t, fmt.Sprintf(twoZones, ""), deployment(4, share(60), ""))
	untouched := pods[0].DeepCopy()
	cluster := open(t, snapshot)
	want := func(pod *corev1.Pod, want string) {
		t.Helper()
		if got := place(t, cluster, pod); !strings.HasPrefix(got, want) {
			t.Fatalf("%s: got %q, want %q", pod.Name, got, want)
		}
	}
	if node, _, err := cluster.Explain(t.Context(), pods[1]); node != "a-1" || err != nil {
		t.Fatalf("Explain gives %q, %v", node, err)
	}
	want(pods[0], "a-1") // Explain kept nothing
	want(pods[1], "b-1")
	want(pods[2], "needs 60%")

	must(t, cluster.RemovePod(pods[0]))
	want(pods[2], "a-1")

	evicted, err := cluster.RemoveNode("b-1")
	if must(t, err); len(evicted) != 1 || evicted[0].Name != pods[1].Name {
		t.Fatalf("removing b-1 evicts %v", evicted)
	}
	want(pods[3], "needs 60% of one card; the best card, a-1")
	cluster.AddNode(snapshot.Nodes[1], snapshot.Inventories[1])
	want(pods[3], "b-1")

	if diff := cmp.Diff(untouched, pods[0]); diff != "" {
		t.Errorf("the caller's pod was changed (-want +got):\n%s", diff)
	}
}

func TestARemovedPodGivesItsVolumeBack(t *testing.T) {
	snapshot, pods := load(t, fmt.Sprintf(twoZones, ""), strings.Replace(deployment(2, share(30), ""), "Deployment", "StatefulSet", 1)+claimTemplate+localVolume)
	cluster := open(t, snapshot)
	first := place(t, cluster, pods[0])
	must(t, cluster.RemovePod(pods[0]))
	if second := place(t, cluster, pods[1]); first != "b-1" || second != "b-1" {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestASnapshotsPodsHoldTheirRoom(t *testing.T) {
	snapshot, pods := load(t, fmt.Sprintf(twoZones, ""), deployment(4, share(60), ""))
	bound, _, err := open(t, snapshot).Place(t.Context(), pods[0])
	must(t, err)
	finished := bound.DeepCopy()
	finished.Name, finished.UID, finished.Status.Phase = "finished", "finished", corev1.PodSucceeded
	pods[1].Status.NominatedNodeName = "b-1"
	snapshot.Pods = []*corev1.Pod{bound, finished, pods[1]}

	cluster := open(t, snapshot)
	got := []string{place(t, cluster, pods[2]), place(t, cluster, pods[1])}
	must(t, cluster.RemovePod(bound))
	got = append(got, place(t, cluster, pods[3]))
	if diff := cmp.Diff([]string{"needs 60% of one card; the best card, a-1 #0, has 40% free", "b-1", "a-1"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
