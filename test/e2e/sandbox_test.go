package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/sandbox"
)

// These cannot run beside the other tests, which would lose their scheduler
// and their environment. They mostly wait, so they run beside each other.
func TestCrashesAndRestarts(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "config"))
	t.Run("the life of a sandbox", func(t *testing.T) {
		t.Parallel()
		livesAsASandbox(t, home)
	})
	t.Run("the shared scheduler", func(t *testing.T) {
		t.Parallel()
		t.Run("a burst overbooks nothing", killsTheSchedulerInABurst)
		t.Run("a burst never exceeds its quota", killsTheSchedulerAtAQuota)
	})
}

func livesAsASandbox(t *testing.T, home string) {
	dir := sandbox.Dir(filepath.Join(t.TempDir(), "my sandbox"))
	up := []string{"up", "--detach", "--dir", string(dir)}
	t.Cleanup(func() { mustStowage(t, "down", "--dir", string(dir)) })
	top := func() string { return mustStowage(t, "top", "--kubeconfig", dir.Kubeconfig()) }

	story := mustStowage(t, append(up, "--demo")...)
	wantText(t, story, "The nodes are simulated", "t4-1", "█ speech-", " why finetune-", "/my sandbox/kubeconfig'",
		"Dashboard: http://127.0.0.1:", "12 pods on 8 cards", "of the exclusive pool radio; app is aligned to NUMA node", "is waiting: needs 55% of one T4", "it runs on t4-3",
		"One more pod of speech fits nowhere", "all 3 pods are new", "plan -f examples/launch.yaml")
	before := top()
	wantSuggestionsToApply(t, dir, story)
	wantText(t, mustStowage(t, "doctor", "--kubeconfig", dir.Kubeconfig()), "0 errors and 0 warnings")
	if _, stderr, code := stowage(t, up...); code != 1 || !strings.Contains(stderr, "already running") {
		t.Errorf("a second up exits with %d: %s", code, stderr)
	}

	t.Log("A component that dies is restarted.")
	first, err := dir.State()
	must(t, err)
	for _, component := range []sandbox.Component{sandbox.Etcd, sandbox.APIServer} {
		must(t, syscall.Kill(first.PIDs[component], syscall.SIGKILL))
	}
	eventually(t, func() error {
		_, stderr, code := stowage(t, "top", "--kubeconfig", dir.Kubeconfig())
		return unless(code == 0, stderr)
	})
	state, err := dir.State()
	must(t, err)
	if state.PIDs[sandbox.APIServer] == first.PIDs[sandbox.APIServer] {
		t.Errorf("sandbox.json has the dead API server's process id: %v", state.PIDs)
	}

	// As in a folder from a release that knew nothing of CPUs.
	c, err := dir.Client()
	must(t, err)
	inventory := &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: "t4-1"}}
	eventually(t, func() error {
		return c.Status().Patch(t.Context(), inventory, client.RawPatch(types.MergePatchType, []byte(`{"status":{"cpuTopology":null}}`)))
	})

	t.Log("No component outlives the supervisor.")
	must(t, syscall.Kill(state.PIDs[sandbox.Supervisor], syscall.SIGKILL))
	eventually(t, func() error { return allEnded(state.PIDs) })

	// As in a folder from a release that had no gateway or dashboard.
	delete(state.URLs, sandbox.Gateway)
	delete(state.URLs, sandbox.Dashboard)
	earlier, err := json.Marshal(state)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(string(dir), "sandbox.json"), earlier, 0o600), os.Remove(dir.Token())))

	t.Log("The state survives, and the scheduler knows what is taken.")
	wantText(t, mustStowage(t, append(up, "--demo")...), "The demo has run in this sandbox before")
	if diff := cmp.Diff(before, top()); diff != "" {
		t.Errorf("after a restart (-want +got):\n%s", diff)
	}
	c, err = dir.Client()
	must(t, err)
	must(t, c.Get(t.Context(), client.ObjectKeyFromObject(inventory), inventory))
	if topology := inventory.Status.CPUTopology; len(topology) != 2 || topology[1].Cores[0] != "8,24" {
		t.Errorf("an inventory without CPUs was given %v", topology)
	}
	l := &lab{t, c, dir, metav1.NamespaceDefault}
	anywhere := func(pod *corev1.Pod) { pod.Spec.NodeSelector = nil }
	l.refuse("whole", limit(v1alpha1.ResourceGPU, "1"), anywhere)
	l.run("share", percent(30), anywhere)
	l.audit()
	must(t, l.routes(v1alpha1.SchedulerName, limit(nvidiaGPU, "1")))
	l.bcsClient(bcsDriver).lookUp().is(bcsNoRecord)
	eventually(t, func() error {
		_, _, page := fetch(t, "GET", dashboardOf(t, dir).at("/groups", ""), nil, "")
		return unless(strings.Contains(page, "from 2 to 8"), "the group that the demo has held is not free again:\n"+page)
	})

	state, err = dir.State()
	must(t, err)
	wantText(t, mustStowage(t, "down", "--dir", string(dir)), "has stopped")
	delete(state.PIDs, sandbox.Supervisor) // it is in the act of exiting
	must(t, allEnded(state.PIDs))

	t.Log("A sandbox that loses its folder stops.")
	mustStowage(t, up...)
	state, err = dir.State()
	must(t, errors.Join(err, os.Rename(string(dir), string(dir)+" moved"))) // unlike removing, it cannot race with a write
	eventually(t, func() error { return allEnded(state.PIDs) })

	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("the sandbox wrote to the user's home or kubeconfig: %v", entries)
	}
}

// wantSuggestionsToApply tries each file that the demo says to apply next.
func wantSuggestionsToApply(t *testing.T, dir sandbox.Dir, story string) {
	t.Helper()
	c, err := dir.Client()
	must(t, err)
	suggestions := regexp.MustCompile(`kubectl apply -f (\S+)`).FindAllStringSubmatch(story, -1)
	wantEqual(t, "suggested files", len(suggestions), 3)
	for _, suggestion := range suggestions {
		text, err := os.ReadFile(filepath.Join("../..", suggestion[1]))
		must(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			obj := &unstructured.Unstructured{}
			must(t, yaml.Unmarshal([]byte(document), obj))
			obj.SetNamespace(metav1.NamespaceDefault)
			must(t, kube.Apply(t.Context(), client.NewDryRunClient(c), obj, "test"))
		}
	}
}

func TestUpInTheForegroundStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	dir := sandbox.Dir(t.TempDir())
	cmd := exec.CommandContext(t.Context(), os.Args[0], "up", "--dir", string(dir), "--nodes", "../../examples/nodes.yaml")
	stdout, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	greeting, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	wantText(t, greeting, "with 3 nodes and 6 cards")
	state, err := dir.State()
	must(t, err)

	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, cmd.Wait())
	must(t, allEnded(state.PIDs))
}

func allEnded(pids map[sandbox.Component]int) error {
	living := maps.Clone(pids)
	maps.DeleteFunc(living, func(_ sandbox.Component, pid int) bool {
		// In a container, nobody may be there to reap an orphan.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || strings.Contains(string(stat), ") Z ")
	})
	return unless(len(living) == 0, fmt.Sprint("still running: ", living))
}

func TestUpLeavesSomebodyElsesKubeconfigAlone(t *testing.T) {
	t.Parallel()
	dir := sandbox.Dir(t.TempDir())
	must(t, os.WriteFile(dir.Kubeconfig(), []byte("mine"), 0o600))
	_, stderr, code := stowage(t, "up", "--detach", "--dir", string(dir))
	if kept, _ := os.ReadFile(dir.Kubeconfig()); code != 1 || string(kept) != "mine" {
		mustStowage(t, "down", "--dir", string(dir))
		t.Errorf("up exits with %d (%s), and the file holds %.20q", code, stderr, kept)
	}
}

func get(t *testing.T, config *rest.Config, url string) (status int, body string) {
	t.Helper()
	httpClient, err := rest.HTTPClientFor(config)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	response, err := httpClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(data)
}

func TestEndpoints(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	must(t, l.editCards(l.node(1), func(gpus []v1alpha1.GPU) []v1alpha1.GPU { gpus[0].Model, gpus[1].Model = l.name, l.name; return gpus }))
	l.run("a", percent(30), annotated(v1alpha1.AnnotationGPUModels, l.name))
	state, err := shared.State()
	must(t, err)
	admin, err := shared.RESTConfig()
	must(t, err)
	stranger, scheduler, server := rest.AnonymousClientConfig(admin), state.URLs[sandbox.Scheduler], state.URLs[sandbox.APIServer]

	for url, want := range map[string]int{
		scheduler + "/livez": http.StatusOK, scheduler + "/readyz": http.StatusOK,
		scheduler + "/metrics": http.StatusForbidden, server + "/api/v1/pods": http.StatusForbidden,
	} {
		if got, _ := get(t, stranger, url); got != want {
			t.Errorf("%s answers a stranger with %d, want %d", url, got, want)
		}
	}
	_, metrics := get(t, admin, scheduler+"/metrics")
	wantText(t, metrics, `stowage_gpu_cards{healthy="true",model="`+l.name+`"} 2`, `stowage_gpu_allocated_cards{healthy="true",model="`+l.name+`"} 0.3`,
		`stowage_scheduler_searches_total{search="cheapest-first"}`, "scheduler_schedule_attempts_total", "rest_client_requests_total", "leader_election_master_status")
	_, version := get(t, admin, server+"/version")
	goMod, err := os.ReadFile("../../go.mod")
	must(t, err)
	wantText(t, version, `"gitVersion": "`+sandbox.KubernetesVersion+`"`)
	wantText(t, string(goMod), "k8s.io/kubernetes "+sandbox.KubernetesVersion+"\n")
	for component, url := range state.URLs {
		if host, _, _ := net.SplitHostPort(url[strings.Index(url, "//")+2:]); !net.ParseIP(host).IsLoopback() {
			t.Errorf("%s serves on %s", component, url)
		}
	}
}

func TestSimulatedNodesActAsKubelets(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	stock := scheduledBy(corev1.DefaultSchedulerName)

	if pod := l.run("ordinary", stock, limit(corev1.ResourceCPU, "10")); !podutil.IsPodReady(pod) {
		t.Error("a running pod is not ready")
	}
	if pod := l.run("unready", annotated(v1alpha1.AnnotationSandboxReady, "false")); podutil.IsPodReady(pod) {
		t.Error("a pod that is never ready is ready")
	}
	l.submit("forced", limit(corev1.ResourceCPU, "10"), onNode(l.node(1)))
	if reason := l.inPhase("forced", corev1.PodFailed).Status.Reason; reason != "OutOfcpu" {
		t.Errorf("a pod that does not fit failed with %q", reason)
	}
	l.submit("overdue", func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(1)) })
	if reason := l.inPhase("overdue", corev1.PodFailed).Status.Reason; reason != "DeadlineExceeded" {
		t.Errorf("a pod past its deadline failed with %q", reason)
	}
	l.refuse("not-opted-in", stock, limit(nvidiaGPU, "1"))
	wantText(t, l.stowage("why", "not-opted-in"), "Insufficient nvidia.com/gpu", "a namespace labelled stowage.dev/managed=true")

	worker := l.newPod("", percent(100), annotated(v1alpha1.AnnotationSandboxRunFor, "0s"))
	worker.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "job"},
		Spec: batchv1.JobSpec{
			Parallelism: new(int32(2)), Completions: new(int32(2)),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: worker.Annotations}, Spec: worker.Spec},
		},
	}
	l.create(job)
	eventually(t, func() error {
		return errors.Join(
			l.Get(t.Context(), client.ObjectKeyFromObject(job), job), unless(job.Status.Succeeded == 2, "the Job has not completed"),
			l.Get(t.Context(), client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: l.node(1)}, &coordinationv1.Lease{}),
		)
	})
}

func TestTopAndWhy(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	card := l.cardOf(l.run("a", percent(50), limit(corev1.ResourceCPU, "2")))
	l.run("b", percent(25))
	l.refuse("c", percent(50))
	l.submit("gated", func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
	})

	wantText(t, l.stowage("top", l.node(1)), "██████████▓▓▓▓▓·····  75%", "12/16Gi", "█ "+l.name+"/a 50% 8Gi", "1 pod waiting for cards: "+l.name+"/c")
	var got, want any
	must(t, json.Unmarshal([]byte(l.stowage("top", l.node(1), "-o", "json")), &got))
	must(t, json.Unmarshal(fmt.Appendf(nil, `{"cards": 1, "allocatedCards": 0.75, "strandedCards": 0, "waiting": [{"namespace": %[1]q, "name": "c"}], "nodes": [{
		"name": %[2]q, "milliCPU": 16000, "requestedMilliCPU": 2000, "memoryMiB": 65536, "requestedMemoryMiB": 0, "cards": [{
			"uuid": %[3]q, "index": 0, "model": "T4", "healthy": true, "memoryMiB": 16384, "usedPercent": 75, "usedMemoryMiB": 12288, "allocatedPercent": 75, "pods": [
				{"namespace": %[1]q, "name": "a", "percent": 50, "memoryMiB": 8192},
				{"namespace": %[1]q, "name": "b", "percent": 25, "memoryMiB": 4096}]}]}]}`, l.name, l.node(1), card), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("top -o json (-want +got):\n%s", diff)
	}

	wantText(t, l.stowage("why", "pod/a"), "is on "+l.node(1)+"; app has 50% and 8Gi of #0 (T4)")
	wantText(t, l.stowage("why", "c", "-o", "yaml"), "state: Unschedulable", "needs 50% of one card")
	wantText(t, l.stowage("why", "gated"), "scheduling gates are removed: example.com/hold")
	if _, stderr, code := stowage(t, "why", "nobody", "--kubeconfig", shared.Kubeconfig()); code != 1 || !strings.Contains(stderr, `no pod "nobody"`) {
		t.Errorf("why of a missing pod exits with %d: %s", code, stderr)
	}
}
