package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// samples are by series, written as in a scrape: the name, and the labels in the order of the alphabet.
type samples map[string]float64

// sum adds up the series that begin so, and tells how many they are.
func (s samples) sum(prefix string) (sum float64, series int) {
	for name, value := range s {
		if strings.HasPrefix(name, prefix) {
			sum, series = sum+value, series+1
		}
	}
	return sum, series
}

func nearly(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

// endpoint is a process's /metrics.
type endpoint struct {
	*testing.T
	client *http.Client
	url    string
}

func newTarget(t *testing.T, config *rest.Config, server string) endpoint {
	t.Helper()
	httpClient, err := rest.HTTPClientFor(config)
	must(t, err)
	return endpoint{t, httpClient, server + "/metrics"}
}

// scrape returns Stowage's own series.
func (t endpoint) scrape() (samples, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, t.url, nil)
	must(t.T, err)
	response, err := t.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s: %s", t.url, response.Status, body)
	}
	got := samples{}
	for line := range strings.Lines(string(body)) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "stowage_") {
			got[series], err = strconv.ParseFloat(value, 64)
			must(t.T, err)
		}
	}
	return got, nil
}

// await returns the first scrape of which something holds.
func (t endpoint) await(what string, holds func(samples) bool) (got samples) {
	t.Helper()
	eventually(t.T, func() (err error) {
		if got, err = t.scrape(); err != nil {
			return err
		}
		return unless(holds(got), fmt.Sprintf("want %s in %v", what, got))
	})
	return got
}

func (t endpoint) shows(want samples) samples {
	t.Helper()
	return t.await(fmt.Sprint(want), func(got samples) bool {
		for series, value := range want {
			if has, ok := got[series]; !ok || !nearly(has, value) {
				return false
			}
		}
		return true
	})
}

func (t endpoint) showsNo(prefix string) {
	t.Helper()
	t.await("no "+prefix, func(got samples) bool { _, series := got.sum(prefix); return series == 0 })
}

// showsWaiting waits until pods wait for those reasons, and for no other.
func (t endpoint) showsWaiting(reasons ...string) {
	t.Helper()
	const metric = "stowage_scheduler_waiting_pods"
	t.await(fmt.Sprint("pods waiting for ", reasons), func(got samples) bool {
		for _, reason := range reasons {
			got[fmt.Sprintf("%s{reason=%q}", metric, reason)]--
		}
		for series, value := range got {
			if strings.HasPrefix(series, metric) && value != 0 {
				return false
			}
		}
		_, series := got.sum(metric)
		return series > 0
	})
}

// These are a whole cluster's metrics, so they take turns in a sandbox of their own.
func TestMetricsOfTheSchedulerAndTheAutoscaler(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	dir := impatientSandbox(t, openstack.Heat, "--metrics-address="+address)
	state, err := dir.State()
	must(t, err)
	admin, err := dir.RESTConfig()
	must(t, err)
	scheduler := func(t *testing.T) endpoint { return newTarget(t, admin, state.URLs[sandbox.Scheduler]) }

	t.Run("waiting pods", func(t *testing.T) { countsWaitingPods(newLab(t, dir, 0, 1), scheduler(t)) })
	t.Run("stranded GPU", func(t *testing.T) {
		countsStrandedGPU(newLabOf(t, dir, 1, "memory: 64Gi, gpus: {count: 2, model: A10, memory: 24Gi}"), scheduler(t))
	})
	t.Run("a standby", func(t *testing.T) { leavesVerdictsToTheLeader(t, dir) })
	t.Run("node groups", func(t *testing.T) {
		reportsGroups(newFarm(t, dir).addGroup("t4", 0, 1.25, t4s(1)), newTarget(t, &rest.Config{}, "http://"+address))
	})
}

func countsWaitingPods(l *lab, scheduler endpoint) {
	scheduler.showsWaiting()
	l.refuse("first", percent(70))
	scheduler.showsWaiting("NoNodes")
	l.addNodes(1, t4s(1))
	l.running("first")
	scheduler.showsWaiting()

	l.submit("second", percent(70))
	l.submit("third", percent(70))
	l.submit("picky", percent(10), annotated(v1alpha1.AnnotationGPUModels, "V100"))
	l.submit("astray", percent(10), func(pod *corev1.Pod) { pod.Spec.NodeSelector["example.com/rack"] = "none" })
	l.submit("gated", percent(10), func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
	})
	l.submit("invalid", vcuda(150, 1)) // admission does not check a foreign dialect in this namespace
	l.submit("not-ours", scheduledBy("volcano"))
	scheduler.showsWaiting("CardCompute", "CardCompute", "WrongModel", "OtherFilter", "Gated", "Invalid")

	for _, name := range []string{"third", "picky", "astray", "gated", "invalid"} {
		l.kill(name)
	}
	scheduler.showsWaiting("CardCompute")
	l.kill("first")
	l.running("second")
	scheduler.showsWaiting()
	l.kill("second")
}

func countsStrandedGPU(l *lab, scheduler endpoint) {
	const metric = "stowage_gpu_stranded_cards"
	want := func(smallRemainder, outOfMemory float64) {
		l.Helper()
		scraped, _ := scheduler.shows(samples{
			metric + `{cause="SmallRemainder",model="A10"}`: smallRemainder, metric + `{cause="OutOfMemory",model="A10"}`: outOfMemory,
		}).sum(metric)
		var top struct{ StrandedCards float64 }
		must(l.T, json.Unmarshal([]byte(l.stowage("top", "-o", "json")), &top))
		if !nearly(scraped, top.StrandedCards) || !nearly(scraped, smallRemainder+outOfMemory) {
			l.Errorf("the scheduler has %g stranded cards and top %g, want %g", scraped, top.StrandedCards, smallRemainder+outOfMemory)
		}
	}
	want(0, 0)
	l.run("large", percent(70), limit(corev1.ResourceMemory, "40Gi"))
	want(0.3, 1)
	// A pod that waits is part of the workload, and this one could use all that is free.
	l.refuse("small", percent(20), func(pod *corev1.Pod) { pod.Spec.NodeSelector["example.com/rack"] = "none" })
	want(0, 0)
	l.kill("small")
	want(0.3, 1)
}

func leavesVerdictsToTheLeader(t *testing.T, dir sandbox.Dir) {
	address := freeAddress(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	start(t, sandbox.Scheduler, "--kubeconfig="+dir.KubeconfigOf(sandbox.Scheduler),
		"--bind-address="+host, "--secure-port="+port, "--authorization-always-allow-paths=/metrics")
	standby := newTarget(t, &rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, "https://"+address)
	standby.shows(samples{`stowage_gpu_allocated_cards{healthy="true",model="A10"}`: 0.7})
	standby.showsNo("stowage_gpu_stranded_cards")
	standby.showsNo("stowage_scheduler_waiting_pods")
}

func reportsGroups(f *farm, autoscaler endpoint) {
	group := fmt.Sprintf("group=%q", f.named("t4"))
	const unavailable = `stowage_autoscaler_cloud_errors_total{kind="CloudUnavailable"}`
	before := autoscaler.shows(samples{
		`stowage_autoscaler_group_min_nodes{` + group + `}`:                        0,
		`stowage_autoscaler_group_max_nodes{` + group + `}`:                        10,
		`stowage_autoscaler_group_hourly_cost{` + group + `}`:                      0,
		`stowage_autoscaler_decisions_total{action="ScaleUpFailed",` + group + `}`: 0,
		`stowage_autoscaler_cloud_errors_total{kind="OutOfCapacity"}`:              0,
	})
	f.fail(openstack.Outage{Path: "/resize", Status: http.StatusBadGateway})
	f.run("first", f.here, percent(70))
	f.run("second", f.here, percent(70))
	after := autoscaler.shows(samples{
		`stowage_autoscaler_group_nodes{count="size",` + group + `}`:         2,
		`stowage_autoscaler_group_nodes{count="coming",` + group + `}`:       0,
		`stowage_autoscaler_group_nodes{count="headroom",` + group + `}`:     8,
		`stowage_autoscaler_group_hourly_cost{` + group + `}`:                2.5,
		`stowage_autoscaler_decisions_total{action="ScaleUp",` + group + `}`: 2,
	})
	if after[unavailable] <= before[unavailable] {
		f.Errorf("%s is still %g after a resize has failed", unavailable, after[unavailable])
	}
}

func TestTheLeadingControllerReportsRolloutsAndQuotas(t *testing.T) {
	t.Parallel()
	dir, webhook := apiServer(t, ""), freeAddress(t)
	startScheduler(t, "--kubeconfig="+dir.KubeconfigOf(sandbox.Scheduler), "--leader-elect=false")
	start(t, sandbox.Nodes, string(dir))
	replica := func(flags ...string) (endpoint, func(syscall.Signal)) {
		address := freeAddress(t)
		return newTarget(t, &rest.Config{}, "http://"+address), startController(t, dir, webhook, append(flags, "--metrics-address="+address)...)
	}
	leader, stopLeader := replica()
	l := newLab(t, dir, 1, 2)
	quota := func(name string, limit v1alpha1.GPULimit) {
		l.create(&v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: name}, Spec: v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{limit}}})
	}
	quota("listed", v1alpha1.GPULimit{Model: "T4", Cards: resource.MustParse("2.5")})
	quota("any", v1alpha1.GPULimit{Model: "*", Cards: resource.MustParse("3")})
	l.deploy(l.newRollout("asr", 2, 0, percent(70)))
	standby, _ := replica("--webhook-address=" + freeAddress(t))

	ofQuota := func(metric, name string) string {
		return fmt.Sprintf(`stowage_quota_%s{model="T4",namespace=%q,quota=%q}`, metric, l.name, name)
	}
	ofRollout := func(metric, label string) string {
		return fmt.Sprintf(`stowage_rollout_%s{namespace=%q,%srollout="asr"}`, metric, l.name, label)
	}
	leader.shows(samples{
		ofQuota("used_cards", "listed"): 1.4, ofQuota("limit_cards", "listed"): 2.5,
		ofQuota("used_cards", "any"): 1.4, ofQuota("limit_cards", "any"): 3,
		ofRollout("phase", `phase="Running",`): 1, ofRollout("stalled", `reason="Complete",`): 0, ofRollout("updated_pods", ""): 2,
	})

	l.roll("asr", percent(70), image("v2"))
	blocked := samples{
		ofRollout("phase", `phase="Running",`): 0, ofRollout("phase", `phase="Blocked",`): 1, ofRollout("stalled", `reason="NoRoom",`): 1,
		ofRollout("desired_pods", ""): 2, ofRollout("available_pods", ""): 2, ofRollout("updated_pods", ""): 0,
	}
	leader.shows(blocked)
	standby.showsNo("stowage_")
	stopLeader(syscall.SIGTERM)
	standby.shows(blocked)

	must(t, l.Delete(t.Context(), l.rollout("asr")))
	standby.showsNo("stowage_rollout_")
}
