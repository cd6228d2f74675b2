package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// tenancy is a HostedScheduler in the shared sandbox, and a tenant in which nothing else schedules.
type tenancy struct {
	hosting
	tenant *plainCluster
	// busy is a node that is half full, and idle an empty one.
	busy, idle string
}

func newTenancy(t *testing.T) tenancy {
	t.Helper()
	dir := apiServerWith(t, sandbox.Config{WithoutStowage: true, EmulatedVersion: "1.34"})
	tenant := &plainCluster{lab: namespaceIn(t, dir)}
	var err error
	tenant.machines, _, err = input.ReadNodes(input.Stdin, strings.NewReader(
		fmt.Sprintf("nodeGroups: [{name: %s, count: 2, cpu: {sockets: 1, coresPerSocket: 8, threadsPerCore: 2}, memory: 64Gi, gpus: {count: 1, model: T4, memory: 16Gi}}]", tenant.name)))
	must(t, err)
	for _, machine := range tenant.machines {
		must(t, simnode.RegisterNode(t.Context(), tenant, machine, sandbox.KubernetesVersion))
	}
	busy, idle := tenant.machines[0].Node.Name, tenant.machines[1].Node.Name
	tenant.submit("ballast", onNode(busy), scheduledBy(""), limit(corev1.ResourceCPU, "8"), limit(corev1.ResourceMemory, "32Gi"))
	return tenancy{namespaceIn(t, shared).host("tenant", textOfFile(t, dir.Kubeconfig()), hostedSpec{Replicas: new(int32(0))}), tenant, busy, idle}
}

func TestEveryHostedProfileSchedulesInAnotherCluster(t *testing.T) {
	t.Parallel()
	whole := newTenancy(t)
	for _, chapter := range []struct {
		name string
		run  func(tenancy)
	}{
		{"LowNodeUtilization, and its port", tenancy.spreads},
		{"HighNodeUtilization, in a stock image", tenancy.packs},
		{"NoScoring, with a certificate and profiling", tenancy.doesNotScore},
		{"a configuration", tenancy.runsAConfiguration},
		{"a policy", tenancy.runsAPolicy},
		{"a gate that is newer than the tenant is refused", tenancy.hasANewGate},
		{"Stowage, with an administrator's kubeconfig", tenancy.grantsShares},
	} {
		t.Run(chapter.name, func(t *testing.T) {
			chapter.run(tenancy{whole.in(t), &plainCluster{whole.tenant.during(t), whole.tenant.machines}, whole.busy, whole.idle})
		})
	}
}

// become replaces the spec. It has no replicas, since real processes stand in for them.
func (y tenancy) become(user string, spec hostedSpec) {
	y.Helper()
	y.change(func(s *hostedSpec) { s.KubeconfigSecret.Name = "none" }) // so that no status is of a spec and a Secret that do not belong together
	y.setKubeconfig(textOfFile(y.T, user))
	spec.KubeconfigSecret.Name, spec.Replicas = v1alpha1.ObjectName(y.id), new(int32(0))
	y.change(func(s *hostedSpec) { *s = spec })
}

func (y tenancy) admin() string         { return y.tenant.dir.Kubeconfig() }
func (y tenancy) kubeScheduler() string { return y.tenant.dir.KubeconfigOf(sandbox.KubeScheduler) }

// serve runs the scheduler once the spec is accepted, and returns where its port is.
func (y tenancy) serve() (_ *containerRun, address string) {
	y.Helper()
	y.isAccepted()
	return y.runPod()
}

// finish also checks that the scheduler stops cleanly, which frees its lease for the next.
func (y tenancy) finish(scheduler *containerRun) {
	y.Helper()
	if code := scheduler.stop(); code != 0 {
		y.Errorf("the scheduler exited with %d", code)
	}
}

func (y tenancy) nodeChosenBy(scheduler string) string {
	y.Helper()
	y.tenant.submit("pod", scheduledBy(scheduler), limit(corev1.ResourceCPU, "1"), limit(corev1.ResourceMemory, "4Gi"))
	defer y.tenant.kill("pod")
	return y.tenant.bound("pod").Spec.NodeName
}

func (y tenancy) wantChoice(scheduler, node string) {
	y.Helper()
	if got := y.nodeChosenBy(scheduler); got != node {
		y.Errorf("%s chose %s, want %s", scheduler, got, node)
	}
}

func (y tenancy) wantAnswer(address, path, token string, want int) string {
	y.Helper()
	got, body, err := getUnverified(y.T, "https://"+address+path, token)
	if err != nil || got != want {
		y.Errorf("%s answers %d, want %d: %.200s %v", path, got, want, body, err)
	}
	return body
}

func (y tenancy) adminToken() string { return textOfFile(y.T, y.tenant.dir.Token()) }

func (y tenancy) hasScored(address string) bool {
	y.Helper()
	return strings.Contains(y.wantAnswer(address, "/metrics", y.adminToken(), http.StatusOK), `scheduler_plugin_evaluation_total{extension_point="Score"`)
}

func handshake(t *testing.T, address string, config *tls.Config) error {
	t.Helper()
	connection, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (y tenancy) spreads() {
	y.become(y.kubeScheduler(), hostedSpec{Profile: v1alpha1.ProfileLowNodeUtilization, TLS: v1alpha1.ServingTLS{Profile: v1alpha1.TLSModern}})
	scheduler, address := y.serve()
	y.wantChoice(corev1.DefaultSchedulerName, y.idle)
	if !y.hasScored(address) {
		y.Error("the metrics show no scoring")
	}

	account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: y.tenant.name, Name: "default"}}, &authenticationv1.TokenRequest{}
	must(y.T, y.tenant.SubResource("token").Create(y.Context(), account, request))
	wantText(y.T, y.wantAnswer(address, "/metrics", request.Status.Token, http.StatusForbidden), y.tenant.name+":default")
	y.wantAnswer(address, "/metrics", "", http.StatusForbidden)
	y.wantAnswer(address, "/metrics", textOfFile(y.T, shared.Token()), http.StatusUnauthorized) // the hosting cluster's administrator is nobody here
	y.wantAnswer(address, "/debug/pprof/", y.adminToken(), http.StatusNotFound)
	wantText(y.T, fmt.Sprint(handshake(y.T, address, &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12})), "protocol version")
	y.finish(scheduler)
}

func (y tenancy) packs() {
	y.become(y.kubeScheduler(), hostedSpec{Profile: v1alpha1.ProfileHighNodeUtilization, Image: "example/kube-scheduler:" + sandbox.KubernetesVersion})
	scheduler, _ := y.serve()
	y.wantChoice(corev1.DefaultSchedulerName, y.busy)
	y.finish(scheduler)
}

func (y tenancy) doesNotScore() {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("scheduler.example", nil, nil)
	must(y.T, err)
	y.create(&corev1.Secret{ObjectMeta: y.meta("-tls"), Data: map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}})
	y.become(y.kubeScheduler(), hostedSpec{
		Profile: v1alpha1.ProfileNoScoring, Profiling: true, FeatureGates: map[string]bool{"ComponentFlagz": true, "ContextualLogging": false},
		TLS: v1alpha1.ServingTLS{Profile: v1alpha1.TLSOld, CertificateSecret: v1alpha1.ObjectName(y.id + "-tls")},
	})
	scheduler, address := y.serve()
	if y.nodeChosenBy(corev1.DefaultSchedulerName); y.hasScored(address) {
		y.Error("the metrics show scoring")
	}
	y.wantAnswer(address, "/debug/pprof/", y.adminToken(), http.StatusOK)
	y.wantAnswer(address, "/flagz", y.adminToken(), http.StatusOK) // in 1.34, only with the gate
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	must(y.T, handshake(y.T, address, &tls.Config{RootCAs: trusted, ServerName: "scheduler.example", MinVersion: tls.VersionTLS11, MaxVersion: tls.VersionTLS11}))
	y.finish(scheduler)
}

func (y tenancy) runsAConfiguration() {
	spec := hostedSpec{Configuration: y.document("config.yaml", schedulerConfigHeader+`
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
leaderElection: {resourceNamespace: default}
profiles:
- schedulerName: loose
- schedulerName: tight
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`)}
	y.become(y.kubeScheduler(), spec)
	y.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonTenantNotPrepared, "system:kube-scheduler may not update leases default/loose")
	y.setKubeconfig(textOfFile(y.T, y.admin()))
	scheduler, _ := y.serve()
	y.wantChoice("loose", y.idle)
	y.wantChoice("tight", y.busy)
	y.finish(scheduler)
}

func (y tenancy) runsAPolicy() {
	y.become(y.admin(), hostedSpec{SchedulerName: "legacy", Policy: y.document("policy.cfg", `{"kind": "Policy", "apiVersion": "v1",
		"predicates": [{"name": "GeneralPredicates"}], "priorities": [{"name": "MostRequestedPriority", "weight": 1}], "alwaysCheckAllPredicates": true}`)})
	wantText(y.T, fmt.Sprint(y.isAccepted().Notes), "alwaysCheckAllPredicates")
	scheduler, _ := y.serve()
	y.wantChoice("legacy", y.busy)
	y.finish(scheduler)
}

func (y tenancy) hasANewGate() {
	y.become(y.admin(), hostedSpec{Profile: v1alpha1.ProfileNoScoring, FeatureGates: map[string]bool{"NodeDeclaredFeatures": true}})
	y.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonBadConfiguration, "As Kubernetes 1.34", "NodeDeclaredFeatures", "PreAlpha")
}

func (y tenancy) grantsShares() {
	y.become(y.kubeScheduler(), hostedSpec{ServeDefaultScheduler: true})
	y.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonTenantNotPrepared, "system:kube-scheduler may not impersonate")
	y.setKubeconfig(textOfFile(y.T, y.admin()))
	y.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonTenantNotPrepared, "lacks Stowage", "spec.scheduler.hosted")

	installation := y.installIn(y.id, "", v1alpha1.Release{Version: "v1", Scheduler: v1alpha1.SchedulerSettings{Hosted: true}})
	installation.reaches(v1alpha1.InstallationInstalling)
	installation.change(func(i *v1alpha1.Installation) { i.Spec.Suspend = true }) // the tenant runs no pods, so it would never finish
	y.tenant.submit("share", percent(30))
	eventually(y.T, func() error {
		err := y.tenant.SubResource("binding").Create(y.Context(), y.tenant.newPod("share"), &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: "share", Annotations: map[string]string{v1alpha1.AnnotationGrant: "{}"}}, Target: corev1.ObjectReference{Name: y.idle},
		}, client.DryRunAll)
		return unless(apierrors.IsForbidden(err), fmt.Sprint("the administrator may still write a grant: ", err))
	})
	y.tenant.reportCards()

	y.change(func(s *hostedSpec) { s.Verbosity = new(int32(1)) }) // sooner than the next retry
	scheduler, address := y.serve()
	if share := y.tenant.grantOf(y.tenant.bound("share")).Containers["app"].GPUs[0]; share.Percent != 30 {
		y.Errorf("the grant is %+v", share)
	}
	y.wantChoice(corev1.DefaultSchedulerName, y.idle)
	y.wantAnswer(address, "/metrics", y.adminToken(), http.StatusOK)
	y.wantAnswer(address, "/debug/pprof/", y.adminToken(), http.StatusNotFound)
	y.finish(scheduler)
}
