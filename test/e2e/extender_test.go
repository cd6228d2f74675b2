package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
)

const (
	predicateNode = "tencent.com/predicate-node"
	firstCards    = "tencent.com/predicate-gpu-idx-0"
)

// runGPUManager makes a node one of gpu-manager's, with two cards of 16Gi.
func (l *lab) runGPUManager(name string, labels map[string]string) {
	l.Helper()
	l.advertise(name, map[corev1.ResourceName]int64{"tencent.com/vcuda-core": 200, "tencent.com/vcuda-memory": 128})
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelManageGPUs: "", v1alpha1.LabelGPUModel: ""}}}
	l.edit(node, func() { node.Labels = labels })
}

func TestAStockSchedulerPlacesVCudaPodsThroughTheExtender(t *testing.T) {
	t.Parallel()
	state, err := shared.State()
	must(t, err)
	for _, nodeCacheCapable := range []bool{false, true} {
		t.Run(fmt.Sprint("nodeCacheCapable=", nodeCacheCapable), func(t *testing.T) {
			l := newLab(t, shared, 3, 2) // the third stays Stowage's
			for _, node := range []string{l.node(1), l.node(2)} {
				l.runGPUManager(node, map[string]string{"gaia.tencent.com/gpu-model": "T4", "gaia.tencent.com/gpu-pool": "east"})
			}
			quota := &v1alpha1.GPUQuota{
				ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "team"},
				Spec:       v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{{Model: "T4", Cards: resource.MustParse("2.6")}}, GPUPools: []string{"east"}},
			}
			l.create(quota)
			start(t, sandbox.KubeScheduler, "--secure-port=0", "--config="+writeFile(t, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: %s}]
extenders:
- {urlPrefix: %s/scheduler, filterVerb: predicates, preemptVerb: preemption, nodeCacheCapable: %t, managedResources: [{name: tencent.com/vcuda-core}]}
`, shared.KubeconfigOf(sandbox.Scheduler), l.name, state.URLs[sandbox.Extender], nodeCacheCapable))
			stock := scheduledBy(l.name)

			for _, c := range []struct {
				name  string
				ask   podOption
				node  int
				cards string
			}{
				{"a", vcuda(60, 8), 1, "0"},
				{"b", vcuda(70, 8), 1, "1"},
				{"c", vcuda(30, 8), 1, "1"},
				{"d", vcuda(10, 60), 2, "0"}, // the first node has the cores, but no card there has the memory
			} {
				pod := l.run(c.name, c.ask, stock)
				got := []string{pod.Spec.NodeName, pod.Annotations[predicateNode], pod.Annotations[firstCards], pod.Annotations["tencent.com/gpu-assigned"], pod.Annotations[v1alpha1.AnnotationGrant]}
				if diff := cmp.Diff([]string{l.node(c.node), l.node(c.node), c.cards, "false", ""}, got); diff != "" {
					t.Errorf("pod %s (-want +got):\n%s", c.name, diff)
				}
			}
			l.run("no-cards", stock)
			wantText(t, l.refuse("invalid", vcuda(150, 1), stock), "vcuda-core is 150")
			l.kill("invalid")

			const over = "ExceedsGPUQuota: needs 1 of the 2.6 T4 cards that GPUQuota team allows, with 2.5375 in use"
			wantText(t, l.refuse("whole", vcuda(100, 1), stock), over)
			wantText(t, l.refuse("init", vcuda(1, 1), initContainer(vcuda(100, 1)), stock), over)
			l.kill("init")
			l.awaitSummary(quota, "T4: 2.5375/2.6")

			t.Log("A pod over quota evicts nobody, although the scheduler finds victims for it.")
			l.refuse("urgent", vcuda(200, 1), highPriority, stock)
			for _, pod := range l.pods() {
				if pod.DeletionTimestamp != nil || pod.Status.NominatedNodeName != "" {
					t.Errorf("pod %s is being evicted, or has evicted others", pod.Name)
				}
			}
			l.kill("urgent")

			l.setLimit(quota, "4")
			if pod := l.running("whole"); pod.Spec.NodeName != l.node(2) || pod.Annotations[firstCards] != "1" {
				t.Errorf("the whole card is on %s: %v", pod.Spec.NodeName, pod.Annotations)
			}
			l.setLimit(quota, "8")
			l.run("urgent-within-quota", vcuda(200, 1), highPriority, stock)
		})
	}
}

func TestTheExtendersChoices(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.runGPUManager(l.node(1), map[string]string{"example.com/model": "P4"})
	l.create(&v1alpha1.GPUQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "team"},
		Spec:       v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{{Model: "P4", Cards: resource.MustParse("1.5")}}},
	})
	address, pki := freeAddress(t), filepath.Join(string(shared), "pki")
	startExtender := func(lifetime string) func(syscall.Signal) {
		return start(t, sandbox.Extender, "--kubeconfig="+shared.KubeconfigOf(sandbox.Extender), "--address="+address, "--choice-lifetime="+lifetime,
			"--config="+writeFile(t, `{"GPUModelLabel": "example.com/model", "GPUPoolLabel": "example.com/pool", "SkipBindTime": 300000}`),
			"--tls-cert-file="+pki+"/serving.crt", "--tls-private-key-file="+pki+"/serving.key", "--client-ca-file="+pki+"/ca.crt")
	}
	admin, err := shared.RESTConfig()
	must(t, err)
	call := func(config *rest.Config, pod *corev1.Pod) (result extenderv1.ExtenderFilterResult, _ error) {
		secure, err := rest.TLSConfigFor(config)
		must(t, err)
		body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: pod, NodeNames: &[]string{l.node(1), "gone"}})
		must(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+address+"/scheduler/predicates", bytes.NewReader(body))
		must(t, err)
		response, err := (&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return result, err
		}
		defer response.Body.Close()
		return result, json.NewDecoder(response.Body).Decode(&result)
	}
	// offer returns the card that the pod was given, or why it has none.
	offer := func(pod *corev1.Pod) (answer string) {
		eventually(t, func() error {
			result, err := call(admin, pod)
			if answer = result.Error + result.FailedNodes[l.node(1)]; err == nil && answer == "" {
				answer = fmt.Sprint(*result.NodeNames, " #", l.pod(pod.Name).Annotations[firstCards])
			}
			return err
		})
		return answer
	}
	unscheduled := func(name string, ask podOption) *corev1.Pod {
		l.submit(name, ask, scheduledBy("nobody"))
		return l.pod(name)
	}
	card := func(index int) string { return fmt.Sprintf("[%s] #%d", l.node(1), index) }
	a, b, c := unscheduled("a", vcuda(60, 1)), unscheduled("b", vcuda(60, 1)), unscheduled("c", vcuda(60, 1))
	stop := startExtender("1h")

	t.Log("A repeated call works, and choices count before they are bound.")
	wantText(t, offer(a), card(0))
	wantText(t, offer(l.pod("a")), card(0))
	wantText(t, offer(b), card(1))
	wantText(t, offer(c), "needs 0.6 of the 1.5 P4 cards that GPUQuota team allows, with 1.2 in use")
	if _, err := call(rest.AnonymousClientConfig(admin), a); err == nil {
		t.Error("a caller without a certificate was answered")
	}
	if status, version := get(t, admin, "https://"+address+"/version"); status != http.StatusOK || !strings.HasPrefix(version, "stowage-") {
		t.Errorf("/version answers %d %s", status, version)
	}

	t.Log("The pod is taken from the API server, not from the call.")
	smaller, replaced := l.newPod("c", vcuda(1, 1)), c.DeepCopy()
	replaced.UID = "another"
	l.submit("bound", vcuda(1, 1), onNode("elsewhere"))
	wantText(t, offer(smaller), "needs 0.6 of")
	wantText(t, offer(replaced), "has been replaced")
	wantText(t, offer(l.newPod("missing", vcuda(1, 1))), "not found")
	wantText(t, offer(l.newPod("bound", vcuda(1, 1))), "already bound")
	wantText(t, offer(l.newPod(unscheduled("no-cards", all()).Name, vcuda(1, 1))), "does not ask for")
	for _, name := range []string{"c", "bound", "no-cards"} {
		if written := l.pod(name).Annotations[predicateNode]; written != "" {
			t.Errorf("pod %s was given %s", name, written)
		}
	}
	l.kill("bound")

	t.Log("A call that finds no node withdraws the earlier choice.")
	l.edit(b, func() { annotated(v1alpha1.AnnotationGPUModels, "A100")(b) })
	wantText(t, offer(b), "no card of an allowed model")
	if b = l.pod("b"); b.Annotations[predicateNode]+b.Annotations[firstCards] != "" {
		t.Errorf("the pod keeps %v", b.Annotations)
	}
	l.edit(b, func() { delete(b.Annotations, v1alpha1.AnnotationGPUModels) })

	t.Log("Of calls at the same time, one gets the last of the quota.")
	var rivals []*corev1.Pod
	for i := range 8 {
		rivals = append(rivals, unscheduled(fmt.Sprint("rival-", i), vcuda(60, 1)))
	}
	var calls errgroup.Group
	for _, rival := range rivals {
		calls.Go(func() error { _, err := call(admin, rival); return err })
	}
	must(t, calls.Wait())
	chosen := 0
	for _, rival := range rivals {
		if l.pod(rival.Name).Annotations[predicateNode] != "" {
			chosen++
		}
		l.kill(rival.Name)
	}
	if chosen != 1 {
		t.Errorf("%d were given a card", chosen)
	}
	eventually(t, func() error { answer := offer(b); return unless(answer == card(1), answer) })

	t.Log("Choices outlast a restart, and then run out, which prompts the scheduler.")
	stop(syscall.SIGKILL)
	forgotten := unscheduled("forgotten", vcuda(60, 1))
	forgotten.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	must(t, l.Status().Update(t.Context(), forgotten))
	stop = startExtender("1h")
	l.await("forgotten", "prompted", func(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationRetry] != "" })
	wantText(t, offer(c), "with 1.2 in use")
	stop(syscall.SIGTERM)
	startExtender("5s")
	eventually(t, func() error { // on a slow machine they may run out too soon
		offer(a)
		offer(b)
		return unless(strings.Contains(offer(c), "with 1.2 in use"), "c was not refused")
	})
	before := l.pod("c").Annotations[v1alpha1.AnnotationRetry]
	l.await("c", "prompted", func(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationRetry] != before })
	eventually(t, func() error { answer := offer(c); return unless(answer == card(0), answer) })
}

func TestTheExtenderKeepsOffANodeThatStillHasAGrant(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.run("granted", percent(10))
	l.runGPUManager(l.node(1), nil)
	state, err := shared.State()
	must(t, err)
	l.submit("vcuda", scheduledBy("nobody"), limit("tencent.com/vcuda-core", "100"))
	answers := func(want string) {
		eventually(t, func() error {
			body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: l.pod("vcuda"), NodeNames: &[]string{l.node(1)}})
			must(t, err)
			response, err := http.Post(state.URLs[sandbox.Extender]+"/scheduler/predicates", "application/json", bytes.NewReader(body))
			must(t, err)
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			return unless(err == nil && bytes.Contains(answer, []byte(want)), string(answer))
		})
	}
	answers("still had a pod with cards from Stowage")
	l.kill("granted")
	answers(`["` + l.node(1) + `"]`)
}
