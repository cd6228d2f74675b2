package step

import (
	"errors"
	"flag"
	"log"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// TestMain fixes the seed of the model test. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "25"), flag.Set("rapid.steps", "20"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func (w *world) want(what string, got []string, want ...string) {
	w.t.Helper()
	if !slices.Equal(got, want) {
		w.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (w *world) wantAtRest() {
	w.t.Helper()
	before := w.installation.Status
	w.now = w.now.Add(time.Hour)
	if w.step(); !cmp.Equal(before, w.installation.Status) || w.Agents.Spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		w.t.Fatalf("it is not at rest, with the strategy %s:\n%s", w.Agents.Spec.UpdateStrategy.Type, cmp.Diff(before, w.installation.Status))
	}
}

func TestAFirstInstallationCountsNoAgentsBeforeTheyExist(t *testing.T) {
	w := newWorld(t, 3)
	w.ask("v1")
	w.step()
	w.want("the message", []string{w.message()}, "Installing v1: the agents have no pods yet")
}

func TestAnUpgradeTakesOneManagedNodeAndThenATenthAtATime(t *testing.T) {
	w := installed(t, 30)
	w.Nodes[nodeName(7)] = Node{Ready: true, Managed: true}
	w.ask("v2")
	w.until(v1alpha1.InstallationUpgrading, "the first agent, on node-07, is ready")
	ready := w.now
	for len(w.touched["v2"]) == 1 {
		w.step()
	}
	if waited := w.now.Sub(ready); waited <= soak || len(w.touched["v2"]) != 1+3 {
		t.Errorf("%s after the first agent, these are replaced: %q", waited, sets.List(w.touched["v2"]))
	}
	w.want("the controller", w.versions(manifests.Controller), "v1")
	w.until(v1alpha1.InstallationRunning, "v2")
	w.want("the pods", w.versions(), "v2")
	w.wantAtRest()
}

func TestABadVersionIsRolledBack(t *testing.T) {
	for version, test := range map[string]struct {
		cause string
		nodes int
	}{
		agentCrashes:     {"the first agent, on node-00, is not ready", 1},
		agentDiesYoung:   {"the first agent, on node-00, is not ready", 1},
		agentKillsNode:   {"the first agent, on node-00, is on a node that has stopped being ready", 1},
		schedulerCrashes: {"0 of the scheduler's 2 new pods are ready", 4},
	} {
		t.Run(version, func(t *testing.T) {
			w := installed(t, 4)
			w.ask(version)
			w.until(v1alpha1.InstallationRolledBack, "Returned to v1", test.cause)
			w.step()
			w.want("the pods", w.versions(), "v1")
			if got := sets.List(w.touched[version]); len(got) != test.nodes {
				t.Errorf("it has run on %q, want %d nodes", got, test.nodes)
			}
			w.wantAtRest()

			w.installation.Annotations = map[string]string{v1alpha1.AnnotationRetry: "1"}
			w.until(v1alpha1.InstallationUpgrading)
			w.until(v1alpha1.InstallationRolledBack)
			w.ask("v2")
			w.until(v1alpha1.InstallationRunning, "v2")
		})
	}
}

func TestWhatWasBrokenBeforeFailsNoUpgrade(t *testing.T) {
	w := installed(t, 4)
	w.setReady(nodeName(0), false)
	w.hostile.Insert(nodeName(1))
	w.until(v1alpha1.InstallationDegraded, "2 of 3 agents are ready", nodeName(1))
	w.ask("v2")
	w.until(v1alpha1.InstallationUpgrading, "the first agent, on node-02")
	w.until(v1alpha1.InstallationDegraded)
	w.want("the scheduler", w.versions(manifests.Scheduler), "v2")

	w.setReady(nodeName(0), true)
	clear(w.hostile)
	w.until(v1alpha1.InstallationDegraded, nodeName(0))
	w.until(v1alpha1.InstallationRunning)
	w.want("the pods", w.versions(), "v2")
}

func TestANodeThatRefusesItsAgentFailsNoUpgrade(t *testing.T) {
	w := installed(t, 3)
	w.pressed = sets.New(nodeName(0))
	w.until(v1alpha1.InstallationDegraded, "node-00 has failed: The node had condition: [DiskPressure]")
	w.ask("v2")
	w.until(v1alpha1.InstallationUpgrading)
	w.until(v1alpha1.InstallationDegraded)
	w.want("the pods", w.versions(), "v2")
}

func TestAReleaseWhoseWebhookIsOutOfReachIsRolledBack(t *testing.T) {
	w := installed(t, 1)
	w.ask("v2")
	w.Admitting = false
	w.until(v1alpha1.InstallationRollingBack, "does not reach the admission webhook")
}

func TestAHealthyReleaseKeepsThePodsThatAnEarlierOperatorRendered(t *testing.T) {
	w := installed(t, 2)
	name, pods := string(manifests.Scheduler), w.installation.Status.LastHealthyPods
	earlier := pods[name]
	earlier.Spec.Containers[0].Args, earlier.Annotations[manifests.AnnotationRevision] = []string{"--earlier"}, "earlier"
	w.until(v1alpha1.InstallationUpgrading)
	w.until(v1alpha1.InstallationRunning)
	w.wantAtRest()
	w.ask(schedulerCrashes)
	w.until(v1alpha1.InstallationRolledBack)
	w.want("the scheduler's arguments", w.Deployments[name].Spec.Template.Spec.Containers[0].Args, "--earlier")
}

func TestAnAgentThatFailsOnOneLaterNodeIsRolledBack(t *testing.T) {
	w := installed(t, 4)
	w.ask("v2")
	for !w.touched["v2"].Has(nodeName(2)) {
		w.step()
	}
	w.hostile.Insert(nodeName(2))
	w.until(v1alpha1.InstallationRollingBack, "2 of 4 new agents are ready, and the one on node-02 is not ready")
	w.want("the upgraded nodes", sets.List(w.touched["v2"]), nodeName(0), nodeName(1), nodeName(2))
	w.until(v1alpha1.InstallationFailed, "The return from v2 to v1 has made no progress", nodeName(2))
	clear(w.hostile)
	w.until(v1alpha1.InstallationRolledBack)
	w.want("the pods", w.versions(), "v1")
}

func TestACorrectionTriesTheNodeThatTheBadVersionBroke(t *testing.T) {
	w := installed(t, 4)
	w.Nodes[nodeName(2)] = Node{Ready: true, Managed: true}
	w.ask(agentCrashes)
	w.until(v1alpha1.InstallationUpgrading, "node-02, is not ready")
	w.Nodes[nodeName(0)] = Node{Ready: true, Managed: true}
	w.ask("v2")
	w.until(v1alpha1.InstallationUpgrading, "node-02, is ready")
}

func TestAnotherNodeGoesFirstWhenTheFirstIsRemoved(t *testing.T) {
	w := installed(t, 3)
	w.ask("v2")
	w.until(v1alpha1.InstallationUpgrading, "node-00, is ready")
	delete(w.Nodes, nodeName(0))
	w.until(v1alpha1.InstallationUpgrading, "the first agent, on node-01")
	w.until(v1alpha1.InstallationRunning, "v2")
}

func TestTimeWithoutTheClusterIsNotHeldAgainstAnUpgrade(t *testing.T) {
	w := installed(t, 3)
	w.ask("v2")
	w.step()
	Report{Status: &w.installation.Status, Now: w.now}.Unreachable(v1alpha1.ReasonUnreachable, "gone")
	w.now = w.now.Add(10 * deadline)
	w.until(v1alpha1.InstallationRunning, "v2")
}

func TestAFirstInstallationKeepsTrying(t *testing.T) {
	w := newWorld(t, 3)
	w.Admitting = false
	w.ask("v1")
	w.until(v1alpha1.InstallationInstalling, "9443")
	w.until(v1alpha1.InstallationFailed, "no other release to return to", "9443")
	w.Admitting = true
	w.until(v1alpha1.InstallationRunning)
}

func TestOneBadNodeDoesNotFailAFirstInstallation(t *testing.T) {
	w := newWorld(t, 3)
	w.hostile.Insert(nodeName(1))
	w.ask("v1")
	w.until(v1alpha1.InstallationDegraded, "2 of 3 agents")
	if status := w.installation.Status; status.LastHealthy == nil || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAvailable) {
		t.Errorf("want a release to return to, and not Available: %+v", status)
	}
}

func TestADeploymentThatIsDeletedDuringTheAgentsTurnComesBackAsItWas(t *testing.T) {
	w := installed(t, 3)
	w.ask(agentCrashes)
	w.step()
	delete(w.Deployments, string(manifests.Scheduler))
	w.step()
	w.step()
	w.want("the scheduler", w.versions(manifests.Scheduler), "v1")
}

func TestAComponentGoesOnlyOnceTheReleaseWithoutItIsHealthy(t *testing.T) {
	w := installed(t, 2)
	w.installation.Spec.Gateway = &v1alpha1.GatewaySettings{ClusterID: "c", TLSSecret: "tls"}
	w.MissingSecrets = []string{"tls"}
	w.until(v1alpha1.InstallationUpgrading, "create the Secret tls in the namespace stowage-system")
	w.until(v1alpha1.InstallationRunning)
	w.installation.Spec.Gateway = nil
	w.ask(schedulerCrashes)
	for w.step(); w.installation.Status.Attempt != nil; w.step() {
		w.want("the gateway", w.versions(manifests.Gateway), "v1")
	}
	w.ask("v1")
	w.until(v1alpha1.InstallationRunning)
	w.step()
	w.want("the gateway", w.versions(manifests.Gateway))
}

func TestAilmentNamesTheCause(t *testing.T) {
	container := func(status corev1.ContainerStatus) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}
	}
	exited := func(log string) corev1.PodStatus {
		return container(corev1.ContainerStatus{LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2, Reason: "OOMKilled", Message: log}}})
	}
	for want, status := range map[string]corev1.PodStatus{
		"is starting":                                    {},
		"is not ready":                                   {Phase: corev1.PodRunning},
		"is not scheduled: 0/3 nodes":                    {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes"}}},
		"cannot start (ErrImagePull): denied":            container(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "denied"}}}),
		"keeps exiting with code 2: Error: unknown flag": exited("starting\nError: unknown flag\nSee --help.\n"),
		"keeps exiting with code 2: last words":          exited("starting\nlast words\n"),
		"keeps exiting with code 2: OOMKilled":           exited(""),
	} {
		if got := ailment(&corev1.Pod{Status: status}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Each step's plan is checked too.
func TestWhateverHasHappenedAGoodVersionEndsUpEverywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		joined := rapid.SampledFrom([]int{1, 2, 3, 5, 21}).Draw(t, "nodes")
		w := installed(t, joined)
		node := func(t *rapid.T) string { return rapid.SampledFrom(slices.Sorted(maps.Keys(w.Nodes))).Draw(t, "node") }
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				w.ask(rapid.SampledFrom([]string{"v1", "v2", "v3", agentCrashes, agentDiesYoung, agentKillsNode, schedulerCrashes}).Draw(t, "version"))
			},
			"a node fails or recovers": func(t *rapid.T) { w.setReady(node(t), rapid.Bool().Draw(t, "ready")) },
			"a node turns hostile":     func(t *rapid.T) { w.hostile.Insert(node(t)) },
			"a node is replaced": func(t *rapid.T) {
				delete(w.Nodes, node(t))
				w.Nodes[nodeName(joined)] = Node{Ready: true, Managed: rapid.Bool().Draw(t, "managed")}
				joined++
			},
			"a pod is evicted": func(t *rapid.T) {
				w.Pods[rapid.IntRange(0, len(w.Pods)-1).Draw(t, "pod")].DeletionTimestamp = new(metav1.NewTime(w.now))
			},
			"a Deployment is deleted":                 func(*rapid.T) { delete(w.Deployments, string(manifests.Controller)) },
			"the operator is quicker than Kubernetes": func(*rapid.T) { w.reconcile() },
			"": func(t *rapid.T) {
				for range rapid.SampledFrom([]int{0, 1, 1, 3, 8}).Draw(t, "ticks") {
					w.step()
				}
			},
		})

		w.ask("good")
		clear(w.hostile)
		w.reconcile()
		// Someone takes the agents off the nodes that they have killed, and repairs those.
		w.Pods = slices.DeleteFunc(w.Pods, func(pod corev1.Pod) bool { return isAgent(&pod) && versionOf(&pod.Spec) == agentKillsNode })
		for name := range w.Nodes {
			w.setReady(name, true)
		}
		w.until(v1alpha1.InstallationRunning, "good")
		w.want("the pods", w.versions(), "good")
		w.wantAtRest()
	})
}
