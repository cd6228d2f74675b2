package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/verb"
	"stowage.dev/stowage/internal/sandbox"
)

// meddledLab has a cluster of its own, with two nodes of two cards. Each call of the function starts a controller behind the proxy.
func meddledLab(t *testing.T, meddle meddling) (*lab, func() (stop func(syscall.Signal))) {
	t.Helper()
	dir, address := apiServer(t, ""), freeAddress(t)
	startScheduler(t, "--kubeconfig="+dir.KubeconfigOf(sandbox.Scheduler), "--leader-elect=false")
	start(t, sandbox.Nodes, string(dir))
	kubeconfig := writeFile(t, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`,
		proxyFor(t, dir, sandbox.Controller, meddle))
	return newLab(t, dir, 2, 2), func() func(syscall.Signal) {
		return startController(t, dir, address, "--kubeconfig="+kubeconfig, "--leader-elect=false")
	}
}

// writesForRollout reports whether a request changes a Rollout, its pods or its revisions.
func writesForRollout(r *http.Request) bool {
	about := func(resource string) bool { return strings.Contains(r.URL.Path, "/"+resource) }
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && slices.ContainsFunc([]string{"pods", "controllerrevisions", "rollouts"}, about)
}

func TestRolloutSurvivesAKillAfterEveryWrite(t *testing.T) {
	t.Parallel()
	var oneAtATime sync.Mutex
	var mortal, doomed atomic.Bool
	l, startOne := meddledLab(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !mortal.Load() || !writesForRollout(r) {
			server.ServeHTTP(w, r)
			return
		}
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if answer := httptest.NewRecorder(); !doomed.Load() {
			server.ServeHTTP(answer, r)
			doomed.Store(answer.Code < http.StatusMultipleChoices)
		}
		w.WriteHeader(http.StatusServiceUnavailable) // it never learns of a write that has landed
	})
	stop, kills := startOne(), 0
	killUntil := func(what string, holds func(*v1alpha1.Rollout) bool) {
		for done := false; !done; {
			eventually(t, func() error {
				rollout := l.rollout("asr")
				done = !doomed.Load() && holds(rollout)
				return unless(done || doomed.Load(), fmt.Sprintf("the controller writes nothing, and yet %s: %+v", what, rollout.Status))
			})
			if !done {
				stop(syscall.SIGKILL)
				oneAtATime.Lock()
				doomed.Store(false)
				oneAtATime.Unlock()
				stop, kills = startOne(), kills+1
			}
		}
	}

	// Every card is taken, so each new pod has to be given an old one's room.
	l.deploy(l.newRollout("asr", 2, 1, limit(v1alpha1.ResourceGPU, "2")))
	stillWait, seen := l.rivals(1), l.watchBudget("asr")
	mortal.Store(true)
	l.roll("asr", limit(v1alpha1.ResourceGPU, "2"), image("v2"))
	killUntil("no pod is updated", func(*v1alpha1.Rollout) bool {
		return slices.ContainsFunc(l.podsOf("asr"), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == "v2" && pod.Spec.NodeName != "" })
	})
	l.roll("asr", limit(v1alpha1.ResourceGPU, "2"), image("v3"))
	killUntil("it is not complete", func(r *v1alpha1.Rollout) bool {
		return r.Status.ObservedGeneration == r.Generation && r.Status.Phase == v1alpha1.PhaseRunning && r.Status.UpdatedReplicas == 2
	})

	l.awaitImages("asr", map[string]int{"v3": 2})
	if got := seen(); got.FewestReady != 1 || got.MostPods > 3 || kills < 12 {
		t.Errorf("want 1 pod ready and at most 3 in all through at least 12 kills, got %+v through %d", got, kills)
	}
	stillWait()
	l.kill("rival-0")
	l.wantInstances("asr", "0", "1")
}

// wantInstances checks that the lab has no other pods than a Rollout's, with those numbers.
func (l *lab) wantInstances(name string, want ...string) {
	l.Helper()
	var instances []string
	for _, pod := range l.pods() {
		if instances = append(instances, pod.Annotations[v1alpha1.AnnotationInstance]); !metav1.IsControlledBy(&pod, l.rollout(name)) {
			l.Errorf("pod %s has the owners %+v", pod.Name, pod.OwnerReferences)
		}
	}
	slices.Sort(instances)
	wantEqual(l.T, "instances", instances, want)
}

func TestRolloutCreatesNoPodTwiceWhileItsCacheLags(t *testing.T) {
	t.Parallel()
	var podWatch sync.RWMutex
	var rolloutWatch atomic.Int64
	l, startOne := meddledLab(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch watch := r.URL.Query().Has("watch"); {
		case watch && r.URL.Path == "/api/v1/pods":
			w = gatedWriter{w, &podWatch}
		case watch && strings.HasSuffix(r.URL.Path, "/rollouts"):
			w = countingWriter{w, &rolloutWatch}
		}
		server.ServeHTTP(w, r)
	})
	startOne()
	l.deploy(l.newRollout("asr", 1, 1, percent(10)))
	seen := l.watchBudget("asr")

	podWatch.Lock()
	catchUp := sync.OnceFunc(podWatch.Unlock)
	defer catchUp()
	must(t, l.tell("asr", verb.Scale(4)))
	l.awaitImages("asr", map[string]int{"app": 4})
	// Each change has the controller look again, at a cache that shows one pod.
	for i := range 20 {
		sent := rolloutWatch.Load()
		l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) { spec.RevisionHistoryLimit = new(int32(20 + i)) })
		eventually(t, func() error { return unless(rolloutWatch.Load() > sent, "the controller has not been told") })
	}
	catchUp()
	l.complete("asr")
	wantEqual(t, "pods", seen(), extremes{FewestReady: 1, MostPods: 4, MostInAll: 4, Created: 3})
}

type countingWriter struct {
	http.ResponseWriter
	writes *atomic.Int64
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w countingWriter) Write(data []byte) (int, error) {
	defer w.writes.Add(1)
	return w.ResponseWriter.Write(data)
}

func TestHeldRoomOutlastsAFailedAttempt(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.run("old", percent(100), slowToStop)
	l.remove("old")
	l.refuse("rival", percent(100))

	holder := l.newPod("holder", percent(100), annotated(v1alpha1.AnnotationRoomOn, l.node(1)))
	holder.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.GateRoom}}
	l.create(holder)
	holder.Status.NominatedNodeName = l.node(1)
	must(t, l.Status().Update(t.Context(), unconditionally(holder)))
	l.edit(holder, func() { holder.Spec.SchedulingGates = nil })
	l.unschedulable("holder")
	wantEqual(t, "nomination", l.pod("holder").Status.NominatedNodeName, l.node(1))

	l.kill("old")
	l.running("holder")
	l.unschedulable("rival")
}

func TestAnUnreadableRolloutHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	l, startOne := meddledLab(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) })
	// With no webhook yet, nothing checks the template.
	broken, stray := l.newRollout("broken", 1, 1), l.newRollout("stray", 1, 1)
	stray.Spec.Template.Labels = l.template("other").Labels
	must(t, errors.Join(l.Create(t.Context(), broken), l.Create(t.Context(), stray)))
	must(t, l.Patch(t.Context(), broken, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"template": {"spec": {"containers": "app"}}}}`))))

	holder := l.newPod("holder")
	holder.OwnerReferences, holder.Spec.SchedulingGates = []metav1.OwnerReference{revision.Owner(broken)}, []corev1.PodSchedulingGate{{Name: v1alpha1.GateRoom}}
	l.create(holder)

	startOne()
	l.running("holder")
	l.kill("holder")
	l.deploy(l.newRollout("asr", 1, 1))
	wantText(t, l.inState("broken", v1alpha1.PhaseFailed, v1alpha1.ReasonInvalidSpec).Status.Message, "cannot be read", "containers")
	wantText(t, l.inState("stray", v1alpha1.PhaseFailed, v1alpha1.ReasonInvalidSpec).Status.Message, "does not match the labels")
	l.wantInstances("asr", "0")
}
