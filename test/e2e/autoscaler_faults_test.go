package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// The driver is Heat, which answers a wrong name by removing the newest server.
// The faults are the whole cloud's, so these take turns.
func TestAutoscalingThroughFaults(t *testing.T) {
	t.Parallel()
	dir := impatientSandbox(t, openstack.Heat)
	run := func(name string, scenario func(*farm)) {
		t.Run(name, func(t *testing.T) { scenario(newFarm(t, dir).addGroup("t4", 0, 1, t4s(1))) })
	}
	run("expired tokens and 5xx replies", outlastsABadCloud)
	run("kill -9 while the cloud has a request", diesInAResize)
	run("kill -9 in a drain", diesInADrain)
	run("two groups take turns", takesTurns)
	run("another autoscaler", standsBack)
	run("a cache that lags", keepsANodeThatItsCacheLacks)
	run("a dry run", onlyReports)
	run("a bad start", refusesToStart)
	run("a driver that ignores names", refusesToShrinkBlindly)
}

func (f *farm) fail(outages ...openstack.Outage) {
	f.Helper()
	must(f.T, f.cloud.ExpireTokens(f.Context()))
	for _, outage := range outages {
		must(f.T, f.cloud.Fail(f.Context(), outage))
	}
}

func outlastsABadCloud(f *farm) {
	outages := []openstack.Outage{
		{Path: "/auth/tokens", Status: http.StatusInternalServerError},
		{Method: http.MethodGet, Count: 3},
		{Path: "/resize", Status: http.StatusBadGateway},
		{Path: "/resize", Status: http.StatusGatewayTimeout, AfterEffect: true},
	}
	logins := f.overview().Logins
	f.fail(outages...)
	f.run("first", f.here, percent(70))
	kept := f.run("second", f.here, percent(70))
	f.fail(outages...)
	f.kill("first")
	f.restsWith("t4", 2)
	f.wantResizes("t4", 1, 2, 1)
	f.wantOn(f.running(kept.Name), "t4-2")
	if now := f.overview(); len(now.Outages) > 0 || now.Logins < logins+2 {
		f.Errorf("not all faults were met: %d logins, and %+v are left", now.Logins-logins, now.Outages)
	}
}

// dieWithRequest kills the autoscaler when Magnum has accepted a size, and shows nothing of it yet.
func (f *farm) dieWithRequest(size int, cause func()) {
	f.Helper()
	queued := func(requests int) {
		eventually(f.T, func() error {
			return unless(f.overview().Queued >= requests && slices.Contains(f.resizes("t4"), size), fmt.Sprint("Magnum has not had request ", requests))
		})
	}
	f.configure(func(s *openstack.Settings) { s.HoldConductor = true })
	cause()
	queued(1)
	f.crashAutoscaler()
	queued(2)
	f.configure(func(s *openstack.Settings) { s.HoldConductor = false })
}

func diesInAResize(f *farm) {
	f.run("first", f.here, percent(70))
	f.restsWith("t4", 1)
	f.dieWithRequest(2, func() { f.submit("second", f.here, percent(70)) })
	f.running("second")
	f.restsWith("t4", 1, 2)
	eventually(f.T, func() error {
		return unless(f.overview().Status == openstack.UpdateComplete, "the cluster has not settled")
	})
	f.dieWithRequest(1, func() { f.kill("first") })
	f.restsWith("t4", 2)
	f.wantResizes("t4", 1, 2, 1)
	f.wantOn(f.running("second"), "t4-2")
}

func diesInADrain(f *farm) {
	f.run("notebook", f.here, percent(10))
	f.run("filler", f.here, percent(90))
	f.replicate(1, percent(30), slowToStop)
	moved := f.podsOf("app")[0].Name
	f.kill("filler")
	wantText(f.T, f.event(moved, "ScaleDown"), f.named("t4-2"))

	// The next autoscaler finds a node that is closed, and wanted after all.
	f.signalAutoscaler(syscall.SIGSTOP)
	node := &corev1.Node{}
	must(f.T, f.Get(f.Context(), client.ObjectKey{Name: f.named("t4-2")}, node))
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintRemoving }) {
		f.Errorf("the node is drained while it is open: %v", node.Spec.Taints)
	}
	f.edit(node, func() { metav1.SetMetaDataAnnotation(&node.ObjectMeta, decide.AnnotationScaleDownDisabled, "true") })
	f.crashAutoscaler()
	f.restsWith("t4", 1, 2)
	f.wantResizes("t4", 1, 2)
}

func takesTurns(f *farm) {
	f.addGroup("v100", 0, 1, "gpus: {count: 1, model: V100, memory: 16Gi}")
	f.configure(func(s *openstack.Settings) { s.HoldConductor = true })
	f.fail(openstack.Outage{Path: "/resize", Status: http.StatusGatewayTimeout, AfterEffect: true, Count: 1000})
	groups := []string{"v100", "t4"}
	for _, group := range groups {
		f.submit(group, f.here, percent(40), annotated(v1alpha1.AnnotationGPUModels, strings.ToUpper(group)))
		f.awaitGroup(group, "to be resized", func(status v1alpha1.NodeGroupStatus) bool { return status.Resize != nil })
	}
	before := f.overview().Queued
	eventually(f.T, func() error {
		return unless(f.overview().Queued >= before+2, "the first request has not been sent again")
	})
	f.wantResizes("t4")

	must(f.T, f.cloud.EndOutages(f.Context()))
	f.configure(func(s *openstack.Settings) { s.HoldConductor = false })
	for _, group := range groups {
		f.running(group)
		f.wantResizes(group, 1)
	}
}

func standsBack(f *farm) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: manifests.ClusterAutoscalerLease},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(time.Now().Add(time.Hour)))},
	}
	f.create(lease)
	f.groupSays("t4", v1alpha1.ConditionCanGrow, v1alpha1.ReasonAnotherAutoscaler, "kube-system/cluster-autoscaler")
	f.submit("a", f.here, percent(40))
	wantText(f.T, f.event("a", "NotTriggerScaleUp"), "another autoscaler is at work")

	f.configure(func(s *openstack.Settings) { s.AutoScalingEnabled = true })
	f.groupSays("t4", v1alpha1.ConditionCanGrow, v1alpha1.ReasonAnotherAutoscaler)
	must(f.T, f.Delete(f.Context(), lease))
	f.groupSays("t4", v1alpha1.ConditionCanGrow, v1alpha1.ReasonAnotherAutoscaler, "auto_scaling_enabled")
	f.wantResizes("t4")
	f.configure(func(s *openstack.Settings) { s.AutoScalingEnabled = false })
	f.running("a")
}

func (f *farm) autoscalerFlags(more ...string) []string {
	return append([]string{
		"--kubeconfig", f.dir.KubeconfigOf(sandbox.Autoscaler), "--cloud-config", f.dir.CloudConf(), "--cluster-name=sandbox", "--health-address=0",
	}, more...)
}

func onlyReports(f *farm) {
	f.signalAutoscaler(syscall.SIGSTOP)
	defer f.signalAutoscaler(syscall.SIGCONT)
	stop := start(f.T, sandbox.Autoscaler, f.autoscalerFlags("--dry-run", "--cloud-config", f.dir.CloudsYAML(), "--os-cloud=sandbox", "--node-group-auto-discovery=magnum:role=worker")...)
	defer stop(syscall.SIGTERM)
	f.submit("a", f.here, percent(40))
	defer f.kill("a")
	wantText(f.T, f.decision("t4", v1alpha1.ActionDryRun), "Would grow from 0 to 1")
	wantText(f.T, f.event("a", "NotTriggerScaleUp"), "this is a dry run")
	f.wantResizes("t4")
}

func refusesToStart(f *farm) {
	credentials, err := os.ReadFile(f.dir.CloudConf())
	must(f.T, err)
	password := openstack.CredentialsFor(f.cloud.Secret).TrusteePassword
	wrong := f.TempDir() + "/cloud.conf"
	must(f.T, os.WriteFile(wrong, bytes.ReplaceAll(credentials, []byte(password), []byte("not-"+password)), 0o600))
	for want, flags := range map[string][]string{
		`--nodes names "absent"`: {"--nodes=0:1:absent"},
		"nowhere":                {"--nodes=0:1:absent", "--cluster-name=nowhere"},
		"401":                    {"--nodes=0:1:absent", "--cloud-config", wrong},
	} {
		stderr, exitCode := runToItsEnd(f.T, sandbox.Autoscaler, f.autoscalerFlags(flags...)...)
		if wantText(f.T, stderr, want); exitCode == 0 || strings.Contains(stderr, password) {
			f.Errorf("with %v it exits with %d, or shows the password:\n%s", flags, exitCode, stderr)
		}
	}
}

func refusesToShrinkBlindly(f *farm) {
	f.configure(func(s *openstack.Settings) { s.Driver = openstack.CAPIHelm })
	f.run("first", f.here, percent(70))
	f.run("second", f.here, percent(70))
	f.kill("second")
	f.groupSays("t4", v1alpha1.ConditionCanShrink, v1alpha1.ReasonRemovalUnsafe, "magnum-capi-helm")
	f.restsWith("t4", 1, 2)
}
