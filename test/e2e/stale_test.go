package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

// These are the components acting on an old view of the cluster. test/soak meets such moments by chance.

// startDeposable starts a leader. The function freezes it until a successor has its lease, calls
// meanwhile, wakes it, and returns once it has exited.
func (l *lab) startDeposable(component sandbox.Component, key client.ObjectKey, flags ...string) (depose func(meanwhile func())) {
	const leaseDuration = 8 * time.Second
	signalAndWait := start(l.T, component, append(flags, "--kubeconfig="+l.dir.KubeconfigOf(component),
		"--leader-elect-lease-duration="+leaseDuration.String(), "--leader-elect-renew-deadline=6s", "--leader-elect-retry-period=1s")...)
	return func(meanwhile func()) {
		l.Helper()
		go signalAndWait(syscall.SIGSTOP)
		lease := &coordinationv1.Lease{}
		eventually(l.T, func() error {
			must(l.T, l.Get(l.Context(), key, lease))
			return unless(time.Since(lease.Spec.RenewTime.Time) > leaseDuration, "the lease has not run out")
		})
		l.edit(lease, func() {
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("a-successor"), new(int32(3600))
		})
		meanwhile()
		signalAndWait(syscall.SIGCONT)
		wantEqual(l.T, "the lease's holder", *reread(l, lease).Spec.HolderIdentity, "a-successor")
	}
}

func TestASchedulerThatWakesAfterItsLeaseBindsNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 1, 1)
	depose := l.startDeposable(sandbox.Scheduler, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: v1alpha1.SchedulerName}, "--secure-port=0")
	l.submit("early", percent(10))
	l.bound("early")
	depose(func() { l.submit("late", percent(10)) })
	wantEqual(t, "the late pod's node", l.pod("late").Spec.NodeName, "")
}

func TestAnOperatorThatWakesAfterItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 1, 1)
	depose := l.startDeposable(sandbox.Operator, client.ObjectKey{Namespace: manifests.DefaultNamespace, Name: string(manifests.Operator)}, "--health-address=0")
	l.host("early", "no kubeconfig", hostedSpec{}).reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonBadKubeconfig)
	depose(func() { l.host("late", "no kubeconfig", hostedSpec{}) })
	wantEqual(t, "the late one's conditions", len(hosting{l, "late"}.object().Status.Conditions), 0)
}

func TestRolloutRemovesNoPodOnTheWordOfALaggingCache(t *testing.T) {
	t.Parallel()
	var podWatch sync.RWMutex
	var looks, deletions atomic.Int32
	l, startOne := meddledLab(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch"):
			w = gatedWriter{w, &podWatch}
		case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/pods") && r.URL.Query().Has("labelSelector"):
			looks.Add(1)
		case r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/pods/"):
			deletions.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	startOne()
	rollout := l.newRollout("asr", 3, 1, percent(10))
	rollout.Spec.Strategy.Order = v1alpha1.OrderDeleteFirst
	l.deploy(rollout)
	seen, pods := l.watchBudget("asr"), l.podsOf("asr")

	podWatch.Lock()
	catchUp := sync.OnceFunc(podWatch.Unlock)
	defer catchUp()
	// The budget goes on the pod that the update would have taken last.
	l.kill(pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationInstance] == "0" })].Name)
	l.roll("asr", percent(10), image("v2"))
	eventually(t, func() error { return unless(looks.Load() > 1 || deletions.Load() > 0, "the update has not begun") })
	catchUp()
	l.awaitImages("asr", map[string]int{"v2": 3})
	l.complete("asr")
	wantEqual(t, "fewest pods ready", seen().FewestReady, 2)
}

// keepsANodeThatItsCacheLacks gives the server so little time that it seems never to have joined.
func keepsANodeThatItsCacheLacks(f *farm) {
	f.signalAutoscaler(syscall.SIGSTOP)
	defer f.signalAutoscaler(syscall.SIGCONT)
	var nodeWatch sync.RWMutex
	var watching, lookedAgain atomic.Bool
	proxy := proxyFor(f.T, f.dir, sandbox.Autoscaler, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.URL.Path == "/api/v1/nodes" && r.URL.Query().Has("watch"):
			w = gatedWriter{w, &nodeWatch}
		case r.URL.Path == "/api/v1/nodes":
			lookedAgain.Store(watching.Load())
		case strings.HasSuffix(r.URL.Path, "/nodegroups") && r.URL.RawQuery == "": // a pass has begun, so the caches are filled
			watching.Store(true)
		}
		server.ServeHTTP(w, r)
	})
	kubeconfig := writeFile(f.T, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, proxy)
	stop := start(f.T, sandbox.Autoscaler, f.autoscalerFlags("--kubeconfig="+kubeconfig, "--leader-elect=false",
		"--nodes=0:10:"+f.named("t4"), "--scan-interval=1s", "--max-node-provision-time=5s")...)
	defer stop(syscall.SIGKILL)
	eventually(f.T, func() error { return unless(watching.Load(), "the autoscaler has not started") })

	nodeWatch.Lock()
	catchUp := sync.OnceFunc(nodeWatch.Unlock)
	defer catchUp()
	f.run("a", f.here, percent(40))
	eventually(f.T, func() error {
		return unless(lookedAgain.Load() || len(f.resizes("t4")) > 1, "the server is not overdue yet")
	})
	catchUp()
	f.restsWith("t4", 1)
	f.wantResizes("t4", 1)
}
