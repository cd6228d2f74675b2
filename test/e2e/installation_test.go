package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

// remote is an Installation in the shared sandbox, and its cluster.
type remote struct {
	*installation
	tenant *plainCluster
	tap    *wiretap
}

func (r remote) in(t *testing.T) remote {
	home, tenant := *r.lab, *r.tenant.lab
	home.T, tenant.T = t, t
	return remote{&installation{&home, r.key}, &plainCluster{&tenant, r.tenant.machines}, r.tap}
}

func TestAnInstallationKeepsStowageInAnotherCluster(t *testing.T) {
	t.Parallel()
	tenant := newPlainCluster(t, sandbox.Config{}, 3)
	tenant.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: string(manifests.Agent)}})
	tap := newWiretap(t, tenant.dir)
	r := remote{namespaceIn(t, shared).installIn("tenant", kubeconfigFor(tap.Server, ""), v1alpha1.Release{Version: "v1"}), tenant, tap}

	// Each chapter leaves Stowage running for the next.
	for _, chapter := range []struct {
		name string
		run  func(remote)
	}{
		{"a name that is taken stops it", remote.meetsAForeignObject},
		{"it installs", remote.installs},
		{"a second reconcile writes nothing", remote.rests},
		{"a second Installation keeps out", remote.hasARival},
		{"it repairs", remote.repairs},
		{"it upgrades, one agent first", remote.upgrades},
		{"a bad version is rolled back", remote.rollsBack},
		{"a spec that the cluster would refuse changes nothing", remote.hasABadSpec},
		{"an optional component comes and goes", remote.addsAGateway},
		{"a lost cluster is a condition", remote.losesItsCluster},
		{"removal waits for dependents, and takes admission first", remote.removes},
	} {
		if !t.Run(chapter.name, func(t *testing.T) { chapter.run(r.in(t)) }) {
			return
		}
	}
}

func (r remote) wantNoWrites() {
	r.Helper()
	if writes := r.tap.take(); len(writes) > 0 {
		r.Errorf("the operator wrote %q", writes)
	}
}

func (r remote) meetsAForeignObject() {
	r.reaches(v1alpha1.InstallationBlocked, "ClusterRole stowage-agent", v1alpha1.AnnotationTakeOver)
	r.wantNoWrites()
	r.change(func(i *v1alpha1.Installation) { i.Annotations = map[string]string{v1alpha1.AnnotationTakeOver: "true"} })
}

func (r remote) installs() {
	got := r.reaches(v1alpha1.InstallationRunning)
	if diff := cmp.Diff([]v1alpha1.ComponentStatus{
		{Name: "agent", Desired: 3, Ready: 3, Updated: 3}, {Name: "controller", Desired: 2, Ready: 2, Updated: 2}, {Name: "scheduler", Desired: 2, Ready: 2, Updated: 2},
	}, got.Status.Components); diff != "" || len(got.Annotations) > 0 {
		r.Errorf("annotations %v, components (-want +got):\n%s", got.Annotations, diff)
	}
	r.event(r.key.Name, string(v1alpha1.InstallationRunning))

	r.tenant.reportCards()
	r.tenant.setManageGPUs(r.tenant.node(2), "true")
	eventually(r.T, func() error { // an API server takes a moment to load the webhook
		pod, err := r.tenant.admit(percent(30), scheduledBy(""))
		return unless(err == nil && pod.Spec.SchedulerName == v1alpha1.SchedulerName, fmt.Sprint("a share is not routed: ", err))
	})
	r.tenant.submit("share", percent(30), scheduledBy(""))
	r.tenant.cardOf(r.tenant.running("share"))
}

func (r remote) rests() {
	r.tap.take()
	// Another kubeconfig is another connection, which remembers nothing.
	r.setKubeconfig(kubeconfigFor(r.tap.Server, "") + "\n# renewed")
	for _, deadline := range []*metav1.Duration{seconds(100), seconds(101)} {
		r.change(func(i *v1alpha1.Installation) { i.Spec.Upgrade.ProgressDeadline = deadline })
		r.reaches(v1alpha1.InstallationRunning)
	}
	r.wantNoWrites()
	if out := r.stowage("diff", r.key.Name, "--version", "v1", "--exit-code"); out != "" {
		r.Errorf("diff finds:\n%s", out)
	}
}

func (r remote) hasARival() {
	rival := r.installIn("rival", kubeconfigFor(r.tap.Server, ""), v1alpha1.Release{Version: "v9"})
	rival.reaches(v1alpha1.InstallationBlocked, "kept by the Installation "+r.key.String())
	must(r.T, r.Delete(r.Context(), rival.stub()))
	rival.awaitGone()
	r.wantNoWrites()
}

func (r remote) repairs() {
	tenant := r.tenant
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "stowage-grants"}}
	agents, scheduler := &appsv1.DaemonSet{ObjectMeta: own(manifests.Agent)}, tenant.deployment(manifests.Scheduler)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: string(manifests.Agent)}}
	tenant.exists(role)
	rules := len(role.Rules)

	must(r.T, tenant.Delete(r.Context(), policy))
	must(r.T, tenant.Delete(r.Context(), agents))
	tenant.edit(scheduler, func() {
		scheduler.Spec.Replicas, scheduler.Labels = new(int32(0)), map[string]string{"team": "platform"}
	})
	tenant.edit(role, func() {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}})
	})
	eventually(r.T, func() error {
		scheduler = tenant.deployment(manifests.Scheduler)
		return unless(tenant.exists(policy) && tenant.exists(agents) && agents.Status.NumberReady == 3 &&
			tenant.exists(role) && len(role.Rules) == rules && *scheduler.Spec.Replicas == 2 && scheduler.Status.ReadyReplicas == 2, "not all is repaired")
	})
	if scheduler.Labels["team"] != "platform" || scheduler.Labels[manifests.LabelPartOf] == "" {
		r.Errorf("the scheduler has the labels %v, want both ours and the user's", scheduler.Labels)
	}

	var pods corev1.PodList
	eventually(r.T, func() error { // the deleted DaemonSet's pods may still be going
		must(r.T, tenant.List(r.Context(), &pods, client.MatchingLabels{manifests.LabelName: string(manifests.Agent)}))
		return unless(len(pods.Items) == 3, "there are not 3 agents")
	})
	sick := &pods.Items[0]
	tenant.edit(sick, func() { sick.Annotations[v1alpha1.AnnotationSandboxReady] = "false" })
	r.reaches(v1alpha1.InstallationDegraded, "2 of 3 agents", sick.Spec.NodeName)
	tenant.edit(sick, func() { sick.Annotations[v1alpha1.AnnotationSandboxReady] = "true" })
	r.reaches(v1alpha1.InstallationRunning)
}

func (r remote) upgrades() {
	r.tap.take()
	wantText(r.T, r.stowage("diff", r.key.Name, "--version", "v2"),
		"--- DaemonSet stowage-system/stowage-agent", "-        image: localhost/stowage-agent:v1", "+        image: localhost/stowage-agent:v2")
	r.wantNoWrites()

	r.change(func(i *v1alpha1.Installation) { i.Spec.Version, i.Spec.Upgrade.Soak = "v2", seconds(80) })
	// The one node that has opted in.
	r.reaches(v1alpha1.InstallationUpgrading, "the first agent, on "+r.tenant.node(2)+", is ready")
	if writes := r.tap.take(); len(writes) != 2 || writes[0] != "PATCH daemonsets/stowage-agent" || !strings.HasPrefix(writes[1], "DELETE pods/") {
		r.Errorf("during the soak, the operator has written %q", writes)
	}
	r.change(func(i *v1alpha1.Installation) { i.Spec.Upgrade = brisk() })
	r.reaches(v1alpha1.InstallationRunning, "v2")
	writes := r.tap.take()
	if len(writes) < 4 || !strings.HasPrefix(writes[0], "DELETE pods/") || !strings.HasPrefix(writes[1], "DELETE pods/") {
		r.Errorf("want the other two agents replaced first, and got %q", writes)
	}
	r.tenant.wantVersion("v2", manifests.Agent, manifests.Controller, manifests.Scheduler)
}

func (r remote) rollsBack() {
	r.change(func(i *v1alpha1.Installation) { i.Spec.Version = "v3" + v1alpha1.SandboxUnpullable })
	r.reaches(v1alpha1.InstallationUpgrading, "ImagePullBackOff")
	r.change(func(i *v1alpha1.Installation) { i.Spec.Upgrade.ProgressDeadline = seconds(1) })
	got := r.reaches(v1alpha1.InstallationRolledBack, "Returned to v2", "ImagePullBackOff", "stowage-agent:v3")
	if !meta.IsStatusConditionTrue(got.Status.Conditions, v1alpha1.ConditionAvailable) || meta.IsStatusConditionTrue(got.Status.Conditions, v1alpha1.ConditionReady) {
		r.Errorf("want it Available and not Ready: %v", got.Status.Conditions)
	}
	r.tenant.wantVersion("v2", manifests.Agent, manifests.Controller, manifests.Scheduler)
	writes := r.tap.take()
	if slices.ContainsFunc(writes, func(write string) bool { return strings.Contains(write, "deployments/") }) || strings.Count(strings.Join(writes, " "), "DELETE") != 2 {
		r.Errorf("want one agent replaced and put back, and nothing else touched; got %q", writes)
	}
	r.change(func(i *v1alpha1.Installation) { i.Spec.Version, i.Spec.Upgrade = "v2", brisk() })
	r.reaches(v1alpha1.InstallationRunning)
	r.wantNoWrites()
}

func (r remote) hasABadSpec() {
	r.change(func(i *v1alpha1.Installation) {
		i.Spec.Version, i.Spec.Scheduler.NodeSelector = "v4", map[string]string{"no spaces": "here"}
	})
	r.reaches(v1alpha1.InstallationBlocked, "Deployment stowage-system/stowage-scheduler", "no spaces")
	r.change(func(i *v1alpha1.Installation) { i.Spec.Version, i.Spec.Scheduler.NodeSelector = "v2", nil })
	r.reaches(v1alpha1.InstallationRunning)
	r.wantNoWrites()
}

func (r remote) addsAGateway() {
	parts := []client.Object{
		&appsv1.Deployment{ObjectMeta: own(manifests.Gateway)}, &corev1.Service{ObjectMeta: own(manifests.Gateway)}, &corev1.ServiceAccount{ObjectMeta: own(manifests.Gateway)},
	}
	r.change(func(i *v1alpha1.Installation) {
		i.Spec.Gateway = &v1alpha1.GatewaySettings{ClusterID: "c", TLSSecret: "gateway"}
	})
	r.reaches(v1alpha1.InstallationRunning)
	if got := r.tenant.remaining(parts); len(got) != len(parts) {
		r.Errorf("the gateway has only %q", got)
	}
	without := writeFile(r.T, "{apiVersion: stowage.dev/v1alpha1, kind: Installation, metadata: {name: tenant}, spec: {version: v2, kubeconfigSecret: {name: tenant}}}")
	wantText(r.T, r.stowage("diff", "-f", without), "delete Deployment stowage-system/stowage-gateway")
	r.change(func(i *v1alpha1.Installation) { i.Spec.Gateway = nil })
	r.reaches(v1alpha1.InstallationRunning)
	if got := r.tenant.remaining(parts); len(got) > 0 {
		r.Errorf("the gateway has left %q", got)
	}
}

func (r remote) losesItsCluster() {
	r.tap.cut.Store(true)
	r.change(func(i *v1alpha1.Installation) { i.Spec.Upgrade.ProgressDeadline = seconds(102) })
	got := r.reaches(v1alpha1.InstallationUnreachable, "status 418")
	if text := fmt.Sprint(got.Status); strings.Contains(text, "internal page") || !meta.IsStatusConditionFalse(got.Status.Conditions, v1alpha1.ConditionReachable) {
		r.Errorf("want it not Reachable, without the server's page: %s", text)
	}
	r.tap.cut.Store(false)
	r.reaches(v1alpha1.InstallationRunning)
}

func (r remote) removes() {
	tenant := r.tenant
	quota := &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.name, Name: "kept"}}
	idle := &v1alpha1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.name, Name: "idle"}, Spec: v1alpha1.RolloutSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "idle"}},
		Template: &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "idle"}}, Spec: tenant.newPod("idle").Spec},
	}}
	tenant.create(quota)
	tenant.create(idle)
	r.tap.take()
	must(r.T, r.Delete(r.Context(), r.stub()))
	r.reaches(v1alpha1.InstallationInUse, tenant.name+"/share", tenant.name+"/idle", tenant.node(2))
	r.wantNoWrites()

	tenant.kill("share")
	must(r.T, tenant.Delete(r.Context(), idle))
	tenant.setManageGPUs(tenant.node(2), "false")
	wantText(r.T, r.stowage("uninstall", r.key.Name), "is deleted, with all")
	wantOrder(r.T, r.tap.take(), "DELETE clusterrolebindings/stowage-admission", "DELETE mutatingwebhookconfigurations/stowage",
		"DELETE validatingadmissionpolicybindings/", "DELETE daemonsets/", "DELETE deployments/stowage-controller", "DELETE serviceaccounts/", "DELETE secrets/")
	left := tenant.remaining(append(manifests.Installable(manifests.DefaultNamespace),
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manifests.WebhookConfiguration}},
		&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: string(manifests.Scheduler)}},
	))
	if diff := cmp.Diff(usersData, left); diff != "" || !tenant.exists(quota) {
		r.Errorf("what is left (-want +got), and the quota should be:\n%s", diff)
	}
}

func TestClustersThatDoNotAnswerHoldUpNoOtherInstallation(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	var waiting atomic.Int32
	silent := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		waiting.Add(1)
		select {
		case <-request.Context().Done():
			waiting.Add(-1)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(silent.Close)
	var stuck []*installation
	for n := range 8 {
		stuck = append(stuck, l.installIn(fmt.Sprint("silent-", n), kubeconfigFor(silent, ""), v1alpha1.Release{Version: "v1"}))
	}
	eventually(t, func() error {
		return unless(int(waiting.Load()) == len(stuck), "the clusters are not all asked at once")
	})

	l.installIn("other", "", v1alpha1.Release{Version: "v1"}).reaches(v1alpha1.InstallationUnreachable, "the Secret "+l.name+"/other does not exist")
	stuck[0].reaches(v1alpha1.InstallationUnreachable, "cannot be reached")
	eventually(t, func() error {
		log, err := os.ReadFile(shared.Log(sandbox.Operator))
		must(t, err)
		slowSurvey := regexp.MustCompile(`"Slow step" .*"` + stuck[0].key.String() + `".* step="Survey" took="\d+`)
		return unless(slowSurvey.Match(log), "the slow step is not logged with its time")
	})
	// Nothing was installed, so nothing holds them.
	must(t, l.DeleteAllOf(t.Context(), &v1alpha1.Installation{}, client.InNamespace(l.name)))
	stuck[0].awaitGone()
}

func TestAForcedRemovalGivesUpOnlyOnAClusterThatStaysLost(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	var calls atomic.Int32
	failing := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(failing.Close)
	i := l.installIn("tenant", kubeconfigFor(failing, ""), v1alpha1.Release{Version: "v1"})
	lost := i.reaches(v1alpha1.InstallationBlocked, "refuses")
	setLostSince := func(when time.Time) {
		patch := fmt.Appendf(nil, `{"status":{"lostSince":%q}}`, when.UTC().Format(time.RFC3339))
		must(t, l.Status().Patch(t.Context(), lost, client.RawPatch(types.MergePatchType, patch)))
	}
	setLostSince(time.Now().Add(time.Hour)) // however slow this test is
	i.change(func(i *v1alpha1.Installation) {
		i.Finalizers, i.Spec.Removal.Force = []string{v1alpha1.FinalizerUninstall}, true
	})
	must(t, l.Delete(t.Context(), i.stub()))
	before := calls.Load()
	eventually(t, func() error { return unless(calls.Load() >= before+2, "the cluster is not tried again") })
	i.reaches(v1alpha1.InstallationBlocked)

	setLostSince(time.Now().Add(-time.Minute))
	// This spares the wait for the next try, which may also have come already.
	must(t, client.IgnoreNotFound(l.Patch(t.Context(), lost, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"look":"now"}}}`)))))
	i.awaitGone()
	wantText(t, l.event("tenant", "Abandoned"), "Stowage stays in the cluster")
}

func TestAnInstallationRunsNoProgramAndReadsNoFileOfAKubeconfig(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	var calls atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	t.Cleanup(server.Close)
	mark := filepath.Join(t.TempDir(), "ran")

	i := l.installIn("tenant", kubeconfigFor(server, fmt.Sprintf(
		"exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}", mark)), v1alpha1.Release{Version: "v1"})
	i.reaches(v1alpha1.InstallationUnreachable, "exec plugin")
	i.setKubeconfig(kubeconfigFor(server, "tokenFile: "+writeFile(t, "secret")))
	got := i.reaches(v1alpha1.InstallationUnreachable, "tokenFile")
	if _, err := os.Stat(mark); err == nil || calls.Load() > 0 || meta.FindStatusCondition(got.Status.Conditions, v1alpha1.ConditionReachable).Reason != v1alpha1.ReasonBadKubeconfig {
		t.Errorf("the program's mark: %v; %d calls; %v", err, calls.Load(), got.Status.Conditions)
	}
	must(t, l.Delete(t.Context(), i.stub()))
}

func TestAnInstallationForThisClusterCountsOnlyInTheOperatorsNamespace(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	i := &installation{l, client.ObjectKey{Namespace: l.name, Name: "local"}}
	object := i.stub()
	object.Spec.Version = "v1"
	l.create(object)
	i.reaches(v1alpha1.InstallationBlocked, "only in the namespace stowage-system")
	if l.exists(&appsv1.DaemonSet{ObjectMeta: own(manifests.Agent)}) {
		t.Error("it has installed the agent")
	}

	for want, change := range map[string]func(*v1alpha1.InstallationSpec){
		"must be an image tag":          func(s *v1alpha1.InstallationSpec) { s.Version = "v1+dirty" },
		"without a scheme":              func(s *v1alpha1.InstallationSpec) { s.Registry = "https://registry.example" },
		"shorter than progressDeadline": func(s *v1alpha1.InstallationSpec) { s.Upgrade.Soak = seconds(600) },
		"cannot move":                   func(s *v1alpha1.InstallationSpec) { s.KubeconfigSecret = &v1alpha1.KubeconfigSecret{Name: "other"} },
	} {
		changed := object.DeepCopy()
		change(&changed.Spec)
		wantText(t, fmt.Sprint(l.Patch(t.Context(), changed, client.MergeFrom(object))), want)
	}
	// It could not be decoded again, and nor could any list that has it.
	undecodable := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"agent":{"resources":{"requests":{"cpu":"1e1.5"}}}}}`))
	wantText(t, fmt.Sprint(l.Patch(t.Context(), object.DeepCopy(), undecodable)), "must be an amount")
	must(t, l.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"agent":{"resources":{"requests":{"cpu":2,"memory":"1.5Gi"}}}}}`))))
	must(t, l.Delete(t.Context(), object))
}
