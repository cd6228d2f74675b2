package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
)

func killsTheSchedulerInABurst(t *testing.T) {
	const pods, room = 400, 300 // three 30% pods fit each of 100 cards
	l := newLab(t, shared, 25, 4)
	changes := l.watchPods()

	// Half of the pods come only as the kill does, or on a busy machine all could be bound before it.
	killing := make(chan struct{})
	goOn := sync.OnceFunc(func() { close(killing) })
	defer goOn()
	var burst errgroup.Group
	for first := range 8 {
		burst.Go(func() (err error) {
			for i := first; i < pods && err == nil; i += 8 {
				if i >= pods/2 {
					<-killing
				}
				err = l.Create(t.Context(), l.newPod(fmt.Sprint("p", i), percent(30)))
			}
			return err
		})
	}
	for bound := sets.New[string](); bound.Len() < 30; {
		if pod := (<-changes).Object.(*corev1.Pod); pod.Spec.NodeName != "" {
			bound.Insert(pod.Name)
		}
	}
	state, err := shared.State()
	must(t, err)
	goOn()
	must(t, syscall.Kill(state.PIDs[sandbox.Scheduler], syscall.SIGKILL))
	must(t, burst.Wait())

	eventually(t, func() error {
		for _, pod := range l.pods() {
			if pod.Spec.NodeName == "" && refusalOf(&pod) == "" {
				return fmt.Errorf("pod %s is undecided", pod.Name)
			}
		}
		return nil
	})
	if got := l.audit(); got != room {
		t.Errorf("%d pods have grants, and there is room for %d", got, room)
	}
	l.killAll()
}

func TestABindInDoubtKeepsItsShare(t *testing.T) {
	t.Parallel()
	dir := apiServer(t, "")
	deliveries := make(chan func(), 1)
	startScheduler(t, meddler(t, dir, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/delayed/binding"):
			body, _ := io.ReadAll(r.Body)
			late := r.Clone(context.WithoutCancel(r.Context()))
			late.Body = io.NopCloser(bytes.NewReader(body))
			select {
			case deliveries <- func() { server.ServeHTTP(httptest.NewRecorder(), late) }:
			default:
			}
			w.WriteHeader(http.StatusGatewayTimeout)
		case strings.HasSuffix(path, "/lost/binding"):
			w.WriteHeader(http.StatusGatewayTimeout)
		case strings.HasSuffix(path, "/forbidden/binding"):
			w.WriteHeader(http.StatusForbidden)
		default:
			server.ServeHTTP(w, r)
		}
	}))

	t.Run("until it lands", func(t *testing.T) {
		l := newLab(t, dir, 1, 1)
		l.submit("delayed", percent(60))
		deliver := <-deliveries
		l.refuse("rival", percent(60))
		wantText(t, l.event("delayed", "BindInDoubt"), "Holding the share on "+l.node(1))
		deliver()
		l.bound("delayed")
		l.submit("small", percent(40))
		l.bound("small")
		if got := l.audit(); got != 2 {
			t.Errorf("%d pods have grants, want 2", got)
		}
	})
	t.Run("until its pod is gone", func(t *testing.T) {
		l := newLab(t, dir, 1, 1)
		l.submit("first", percent(10))
		l.bound("first")
		l.submit("lost", percent(60))
		l.refuse("rival", percent(60))
		l.kill("lost")
		l.bound("rival")
	})
	t.Run("but a refused one does not", func(t *testing.T) {
		l := newLab(t, dir, 1, 1)
		l.submit("forbidden", percent(60))
		l.submit("rival", percent(60))
		l.bound("rival")
	})
}

func TestANewLeaderWaitsForTheOldOnesLastBinds(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 1, 1)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: v1alpha1.SchedulerName},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("the-old-leader"), LeaseDurationSeconds: new(int32(3600))},
	}
	l.create(lease)
	l.submit("waiting", percent(60))

	var podWatch sync.RWMutex
	var leaseReads, podLists atomic.Int32
	startScheduler(t, "--leader-elect-retry-period=200ms", meddler(t, l.dir, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch watch := r.URL.Query().Has("watch"); {
		case strings.Contains(r.URL.Path, "/leases/"):
			leaseReads.Add(1)
		case r.URL.Path == "/api/v1/pods" && watch:
			w = gatedWriter{w, &podWatch}
		case r.URL.Path == "/api/v1/pods":
			podLists.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	eventually(t, func() error { return unless(leaseReads.Load() > 2, "the standby has not asked for the lease") })
	if pod := l.pod("waiting"); pod.Spec.NodeName != "" {
		t.Fatal("a standby has scheduled a pod")
	}

	podWatch.Lock()
	catchUp := sync.OnceFunc(podWatch.Unlock)
	defer catchUp()
	grant := fmt.Sprintf(`{"v":1,"containers":{"app":{"gpus":[{"uuid":%q,"percent":60,"memoryMiB":9830}]}}}`, l.cards(l.node(1))[0].UUID)
	l.submit("last", percent(60))
	l.bindAsScheduler("last", l.node(1), map[string]string{v1alpha1.AnnotationGrant: grant})
	podLists.Store(0)
	l.edit(lease, func() { lease.Spec.HolderIdentity = new("") })
	eventually(t, func() error {
		return unless(podLists.Load() > 2 || l.pod("waiting").Spec.NodeName != "", "the standby has not taken over")
	})
	catchUp()
	l.unschedulable("waiting")
}

func TestTheSchedulerMatchesAnOlderServerAndTakesAConfigFile(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, "1.34"), 2, 1)
	var extenderCalls atomic.Int32
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		extenderCalls.Add(1)
		fmt.Fprintf(w, `{"NodeNames": [%q]}`, l.node(2))
	}))
	t.Cleanup(extender.Close)
	config := writeFile(t, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
profiles:
- schedulerName: custom
  plugins: {multiPoint: {enabled: [{name: Stowage}]}}
extenders:
- {urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true}
- {urlPrefix: %[2]q, bindVerb: bind, managedResources: [{name: example.com/fpga, ignoredByScheduler: true}]}
`, l.dir.KubeconfigOf(sandbox.Scheduler), extender.URL)
	startScheduler(t, "--config="+config)

	custom := scheduledBy("custom")
	wantText(t, l.refuse("bound-elsewhere", percent(60), limit("example.com/fpga", "1"), custom), "would bind this pod without its grant")
	l.submit("a", percent(60), custom)
	if pod := l.bound("a"); pod.Spec.NodeName != l.node(2) || extenderCalls.Load() == 0 || l.audit() != 1 {
		t.Errorf("the pod is on %s after %d calls to the extender", pod.Spec.NodeName, extenderCalls.Load())
	}
	l.submit("dialect", vcuda(10, 1), custom) // the extenders' ignored resources must not replace ours
	l.bound("dialect")
	must(t, l.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: v1alpha1.SchedulerName}, &coordinationv1.Lease{}))
}
