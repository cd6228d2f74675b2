package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

const examplesFolder = "../../examples/"

// trial is one example in the default namespace of a sandbox.
type trial struct {
	*lab
	path string
}

// The examples are applied as they are written. Their pods would land on other tests' nodes, so they have a sandbox of their own.
func TestEveryExampleDoesWhatItSays(t *testing.T) {
	t.Parallel()
	// Each leaves the sandbox empty for the next, but for its nodes.
	examples := []struct {
		file string
		try  func(trial)
	}{
		{"launch.yaml", trial.plans},
		{"trace.csv", trial.replays},
		{"nodes.yaml", trial.startsTheSandbox},
		{"shares.yaml", trial.asksInThreeWays},
		{"dialects.yaml", trial.grantsOtherDialects},
		{"vllm.yaml", trial.tellsTheFraction},
		{"quota.yaml", trial.holdsAPodBack},
		{"rollout.yaml", trial.updatesAFullCluster},
		{"pools.yaml", trial.pinsBesideTheCard},
		{"bcs-deployment.json", trial.importsADeployment},
		{"cpu-pooler.yaml", trial.importsPools},
		{"gpuquota-configmap.yaml", trial.importsQuotas},
		{"scheduler-policy.yaml", trial.importsAPolicy},
		{"autoscaling-nodes.yaml", trial.growsAndShrinks},
		{"nodegroup.yaml", trial.keepsANodeReady},
		{"hosted-scheduler.yaml", trial.hostsAScheduler},
		{"installation.yaml", trial.installsForATenant},
	}
	var present, tried []string
	entries, err := os.ReadDir(examplesFolder)
	must(t, err)
	for _, entry := range entries {
		present = append(present, entry.Name())
	}
	for _, example := range examples {
		tried = append(tried, example.file)
	}
	if diff := cmp.Diff(present, slices.Sorted(slices.Values(tried))); diff != "" {
		t.Fatalf("every example needs a trial (-examples +trials):\n%s", diff)
	}

	l := &lab{T: t, dir: sandbox.Dir(t.TempDir()), name: metav1.NamespaceDefault}
	t.Cleanup(func() { mustStowage(t, "down", "--dir", string(l.dir)) })
	mustStowage(t, "up", "--detach", "--dir", string(l.dir), "--nodes", examplesFolder+"nodes.yaml", "--scale-down-after=1s")
	l.WithWatch, err = l.dir.Client()
	must(t, err)
	for _, example := range examples {
		if !t.Run(example.file, func(t *testing.T) { example.try(trial{l.during(t), examplesFolder + example.file}) }) {
			return
		}
	}
}

func (e trial) text() string { return textOfFile(e.T, e.path) }

func (e trial) imported() string { return mustStowage(e.T, "import", e.path) }

// apply is kubectl's, on the server's side. The function deletes the objects, and waits until the namespace has no pods.
func (e trial) apply(manifests string) (remove func()) {
	e.Helper()
	var objects []client.Object
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		obj := &unstructured.Unstructured{}
		must(e.T, yaml.Unmarshal([]byte(document), obj))
		if obj.GetNamespace() == "" {
			obj.SetNamespace(e.name)
		}
		must(e.T, e.Apply(e.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("kubectl"), client.ForceOwnership))
		objects = append(objects, obj)
	}
	return func() {
		e.Helper()
		for _, obj := range slices.Backward(objects) {
			must(e.T, e.Delete(e.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		eventually(e.T, func() error {
			return unless(len(e.pods())+len(e.remaining(objects)) == 0, "the example's pods or objects are still there")
		})
	}
}

// shares waits until that many pods run, and describes the cards of each by its image.
func (e trial) shares(pods int) map[string][]string {
	e.Helper()
	eventually(e.T, func() error {
		running := slices.DeleteFunc(e.pods(), func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
		return unless(len(running) == pods, fmt.Sprint(len(running), " pods run, want ", pods))
	})
	shares := map[string][]string{}
	for _, pod := range e.pods() {
		container := pod.Spec.Containers[0]
		shares[container.Image] = nil
		for _, card := range e.grantOf(&pod).Containers[container.Name].GPUs {
			shares[container.Image] = append(shares[container.Image], fmt.Sprintf("%d%% and %d MiB of %s", card.Percent, card.MemoryMiB, card.Model))
		}
	}
	return shares
}

// wantCards checks that there are that many cards, and that each is one of the choices.
func (e trial) wantCards(got []string, count int, choices ...string) {
	e.Helper()
	if len(got) != count || slices.ContainsFunc(got, func(card string) bool { return !slices.Contains(choices, card) }) {
		e.Errorf("got %q, want %d of %q", got, count, choices)
	}
}

// The whole cards of nodes.yaml.
var wholeCards = []string{"100% and 16384 MiB of T4", "100% and 46080 MiB of L40S"}

func (e trial) plans() {
	plan, _, code := stowage(e.T, "plan", "-f", e.path, "--nodes", examplesFolder+"autoscaling-nodes.yaml")
	wantEqual(e.T, "the exit code", code, 1)
	wantText(e.T, strings.Join(strings.Fields(plan), " "), "default/web 3 0 3 0 0", "default/transcribe 16 0 0 16 0", "default/chat 2 0 0 2 0", "default/train 1 0 0 0 1")
}

func (e trial) replays() {
	wantText(e.T, mustStowage(e.T, "simulate", "--autoscale", "--nodes", examplesFolder+"autoscaling-nodes.yaml", "--pods", e.path), "6 replayed", "23.60 GPU-hours", "EXCESS SAVED")
}

func (e trial) startsTheSandbox() {
	wantText(e.T, e.stowage("top"), "t4-1", "t4-2", "l40s-1")
	wantText(e.T, mustStowage(e.T, "simulate", "--nodes", e.path, "--pods", examplesFolder+"shares.yaml"), "5 placed, 0 refused")
}

func (e trial) asksInThreeWays() {
	remove := e.apply(e.text())
	shares := e.shares(5)
	e.wantCards(shares["transcribe"], 1, "30% and 4915 MiB of T4")
	e.wantCards(shares["rerank"], 1, "37% and 6144 MiB of T4", "13% and 6144 MiB of L40S")
	e.wantCards(shares["distil"], 2, wholeCards...)
	remove()
}

func (e trial) grantsOtherDialects() {
	remove := e.apply(e.text())
	shares := e.shares(3)
	e.wantCards(shares["train"], 1, wholeCards...)
	e.wantCards(shares["transcribe"], 1, "25% and 3000 MiB of T4")
	e.wantCards(shares["rerank"], 1, "30% and 4096 MiB of T4", "30% and 4096 MiB of L40S")
	remove()
}

// argument returns a container's argument as the kubelet expands it, from the variables that admission has declared.
func (e trial) argument(pod *corev1.Pod, index int) string {
	container := pod.Spec.Containers[0]
	argument := container.Args[index]
	for _, variable := range container.Env {
		key := strings.TrimSuffix(strings.TrimPrefix(variable.ValueFrom.FieldRef.FieldPath, "metadata.annotations['"), "']")
		argument = strings.ReplaceAll(argument, "$("+variable.Name+")", pod.Annotations[key])
	}
	return argument
}

func (e trial) tellsTheFraction() {
	remove := e.apply(e.text())
	e.shares(2)
	for _, pod := range e.pods() {
		fraction := map[string]string{"T4": "0.375", "L40S": "0.133"}[e.grantOf(&pod).Containers["server"].GPUs[0].Model]
		wantEqual(e.T, "the argument", e.argument(&pod, 2), "--gpu-memory-utilization="+fraction)
	}
	remove()
}

func (e trial) holdsAPodBack() {
	remove := e.apply(e.text())
	eventually(e.T, func() error { return unless(len(e.pods()) == 3, "the pods are not all there") })
	e.settle(2, "GPUQuota team")
	for _, pod := range e.pods() {
		if pod.Spec.NodeName == "" {
			wantText(e.T, e.stowage("why", pod.Name), "GPUQuota team")
		}
	}
	remove()
}

func (e trial) updatesAFullCluster() {
	remove := e.apply(e.text())
	e.stowage("rollout", "status", "asr", "--watch")
	story := e.watchBudget("asr")
	e.apply(strings.Replace(e.text(), "asr:v1", "asr:v2", 1))
	e.stowage("rollout", "status", "asr", "--watch")
	e.awaitImages("asr", map[string]int{"asr:v2": 4})
	wantEqual(e.T, "the fewest ready pods", story().FewestReady, 3)

	running := e.uidsOf("asr")
	e.apply(strings.NewReplacer("asr:v1", "asr:v3", "maxUnavailable: 1", "maxUnavailable: 0").Replace(e.text()))
	wantText(e.T, e.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "needs 80% of one T4")
	wantEqual(e.T, "the pods", e.uidsOf("asr"), running)
	remove()
}

func (e trial) pinsBesideTheCard() {
	remove := e.apply(e.text())
	e.wantCards(e.shares(3)["baseband"], 1, "40% and 6553 MiB of T4")
	for _, pod := range e.pods() {
		grant := e.grantOf(&pod).Containers
		phy := grant["phy"]
		cpus, err := cpuset.Parse(phy.Exclusive[0].CPUs)
		must(e.T, err)
		if cpus.Size() != 3 || phy.NUMANode == nil || grant["stats"].Shared.MilliCPU != 250 {
			e.Errorf("the grant is %s", pod.Annotations[v1alpha1.AnnotationGrant])
		}
		wantEqual(e.T, "the argument", e.argument(&pod, 0), "--lcores="+cpus.String())
	}
	remove()
}

func (e trial) importsADeployment() {
	remove := e.apply(e.imported())
	e.complete("speech")
	e.wantCards(e.shares(2)["registry.example.com/speech:1.4"], 1, "30% and 4915 MiB of T4", "30% and 13824 MiB of L40S")
	remove()
}

func (e trial) importsPools() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "t4-1"}}
	e.edit(node, func() { node.Labels = map[string]string{"role": "edge"} })
	remove := e.apply(e.imported())
	eventually(e.T, func() error {
		profile := reread(e.lab, &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}).Status.CPUProfile
		return unless(profile == "edge-role", "the node has the profile "+profile)
	})
	pod := e.run("by-alias", limit("nokia.k8s.io/baseband", "1"), scheduledBy(""), func(pod *corev1.Pod) { pod.Spec.NodeSelector = nil })
	wantEqual(e.T, "the pool", e.grantOf(pod).Containers["app"].Exclusive[0].Pool, "exclusive_radio")
	e.kill(pod.Name)
	remove()
}

func (e trial) importsQuotas() {
	for _, name := range []string{"lab", "speech"} {
		e.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	remove := e.apply(e.imported())
	eventually(e.T, func() error {
		summary := reread(e.lab, &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "lab", Name: "gpuquota"}}).Status.Summary
		return unless(summary == "T4: 0/3, V100: 0/1", "the quota says "+summary)
	})
	remove()
}

// The sandbox is its own tenant from here on.
func (e trial) importsAPolicy() {
	configuration := e.imported()
	wantText(e.T, configuration, "MostAllocated")
	remove := e.apply(configuration)
	h := e.host("packer", textOfFile(e.T, e.dir.Kubeconfig()), hostedSpec{Configuration: &v1alpha1.ConfigMapKey{Name: "scheduler-config"}, Replicas: new(int32(0))})
	h.isAccepted()
	must(e.T, e.Delete(e.Context(), h.object()))
	remove()
}

// awaitT4s returns the nodes of the group t4 once there are that many, and the autoscaler has counted them.
func (e trial) awaitT4s(count int) []corev1.Node {
	e.Helper()
	var nodes corev1.NodeList
	eventually(e.T, func() error {
		must(e.T, e.List(e.Context(), &nodes, client.MatchingLabels{v1alpha1.LabelNodeGroup: "t4"}))
		status := reread(e.lab, &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: "t4"}}).Status
		return unless(len(nodes.Items) == count && int(status.Size) == count && status.Coming == 0, fmt.Sprintf("t4 has %d nodes, want %d: %+v", len(nodes.Items), count, status))
	})
	return nodes.Items
}

func (e trial) growsAndShrinks() {
	fleet, _, err := input.ReadFleet(e.path, nil)
	must(e.T, err)
	_, err = e.dir.Furnish(e.Context(), fleet) // as a later `up --nodes` does
	must(e.T, err)
	e.awaitT4s(0)
	remove := e.apply(textOfFile(e.T, examplesFolder+"shares.yaml"))
	e.wantCards(e.shares(5)["transcribe"], 1, "30% and 4915 MiB of T4")
	remove()
	e.awaitT4s(0)
}

func (e trial) keepsANodeReady() {
	e.apply(e.text())
	node := &e.awaitT4s(1)[0]
	eventually(e.T, func() error {
		return unless(reread(e.lab, node).Labels[v1alpha1.LabelGPUPool] == "east", fmt.Sprint("the new node has the labels ", node.Labels))
	})
}

// tenant gives the Installation tenant-a of a namespace its Secret.
func (e trial) tenant(namespace string) *installation {
	e.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	i := &installation{e.lab, client.ObjectKey{Namespace: namespace, Name: "tenant-a"}}
	i.setKubeconfig(textOfFile(e.T, e.dir.Kubeconfig()))
	return i
}

func (e trial) hostsAScheduler() {
	tenant := e.tenant(e.name)
	e.apply(e.text())
	tenant.reaches(v1alpha1.InstallationRunning)
	status := hosting{e.lab, "tenant-a-scheduler"}.isRunning()
	if status.ReadyReplicas != 2 || status.Lease != "kube-system/stowage-scheduler" || len(e.versions(manifests.Scheduler)) > 0 {
		e.Errorf("the status is %+v, and the tenant runs the schedulers %v", status, e.versions(manifests.Scheduler))
	}
	// Removing it would take Stowage out of the sandbox.
	tenant.change(func(i *v1alpha1.Installation) { i.Spec.Suspend = true })
}

// The cluster is the last example's, so this one takes it over: first the agents, and then the rest.
func (e trial) installsForATenant() {
	tenant := e.tenant("tenants")
	mustStowage(e.T, "install", "-f", e.path, "--take-over", "--kubeconfig", e.dir.Kubeconfig())
	wantEqual(e.T, "the annotation that takes over", tenant.reaches(v1alpha1.InstallationRunning).Annotations[v1alpha1.AnnotationTakeOver], "")
	wantText(e.T, strings.Join(e.deployment(manifests.Controller).Spec.Template.Spec.Containers[0].Args, " "), "--evict-overruns=memory")
}
