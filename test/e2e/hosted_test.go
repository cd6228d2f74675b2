package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

// keeping is a HostedScheduler whose pods are simulated. The shared sandbox is its own tenant, through a wiretap.
type keeping struct {
	hosting
	tap *wiretap
}

func TestAHostedSchedulerIsKept(t *testing.T) {
	t.Parallel()
	l, tap := newLab(t, shared, 2, 1), newWiretap(t, shared)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	l.edit(namespace, func() { namespace.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"} })
	l.create(&corev1.Service{ObjectMeta: hosting{l, "a"}.meta("-metrics"), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}})
	h := l.host("a", kubeconfigFor(tap.Server, ""), hostedSpec{
		Configuration: hosting{l, "a"}.document("config.yaml", schedulerConfigHeader),
		NodeSelector:  map[string]string{v1alpha1.LabelNodeGroup: l.name}, PriorityClassName: "high", Spread: v1alpha1.SpreadRequired,
	})

	// Each chapter leaves it running for the next.
	for _, chapter := range []struct {
		name string
		run  func(keeping)
	}{
		{"a name that is taken stops it", keeping.meetsAForeignObject},
		{"it runs, spread over the nodes", keeping.runs},
		{"edits to metadata, and a second reconcile, write nothing", keeping.rests},
		{"new content replaces the pods, and tuned resources survive", keeping.rolls},
		{"it repairs", keeping.repairs},
		{"what would not start is refused", keeping.refuses},
		{"a lost tenant is a condition", keeping.losesItsTenant},
		{"a tenant that hangs holds up no other", keeping.hasASlowNeighbour},
	} {
		if !t.Run(chapter.name, func(t *testing.T) { chapter.run(keeping{h.in(t), tap}) }) {
			return
		}
	}
}

func (k keeping) parts() []client.Object {
	return []client.Object{k.files(), k.workload(),
		reread(k.lab, &corev1.Service{ObjectMeta: k.meta("-metrics")}), reread(k.lab, &policyv1.PodDisruptionBudget{ObjectMeta: k.meta("")})}
}

// applied counts the operator's writes to the parts. A resourceVersion would not show those that change nothing.
func (k keeping) applied() (count int) {
	for line := range strings.Lines(textOfFile(k.T, shared.Log(sandbox.Operator))) {
		if strings.Contains(line, `"Applying"`) && strings.Contains(line, k.name) {
			count++
		}
	}
	return count
}

// reconcileAgain edits the sources' metadata, and returns once a whole reconcile has seen that.
func (k keeping) reconcileAgain() {
	k.Helper()
	// Reconciles take turns, so the third to ask the tenant follows one that began after the first edit.
	for _, source := range []client.Object{&corev1.Secret{ObjectMeta: k.meta("")}, &corev1.ConfigMap{ObjectMeta: k.meta("")}, k.object()} {
		k.tap.take()
		k.edit(source, func() { source.SetAnnotations(map[string]string{"touched": rand.String(8)}) })
		eventually(k.T, func() error {
			return unless(slices.Contains(k.tap.take(), "POST v1/selfsubjectreviews"), "the operator has not asked the tenant")
		})
	}
}

// refuseWritesToParts holds for the Service and the files, which nothing but the operator writes to.
func (k keeping) refuseWritesToParts() (allow func()) {
	k.Helper()
	named, updates := metav1.ObjectMeta{Name: k.name}, []admissionv1.OperationType{admissionv1.Update}
	service := &corev1.Service{ObjectMeta: k.meta("-metrics")}
	k.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: metav1.SetAsLabelSelector(labels.Set{corev1.LabelMetadataName: service.Namespace}),
			ResourceRules: []admissionv1.NamedRuleWithOperations{{
				ResourceNames: []string{service.Name, k.files().Name}, RuleWithOperations: manifests.Rule(updates, corev1.GroupName, "services", "secrets"),
			}},
		},
		Validations: []admissionv1.Validation{{Expression: "false"}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	k.create(binding)
	try := func() error { return k.Update(k.Context(), reread(k.lab, service), client.DryRunAll) }
	eventually(k.T, func() error { return unless(apierrors.IsInvalid(try()), "the policy is not in force") })
	return func() {
		k.Helper()
		must(k.T, k.Delete(k.Context(), binding))
		eventually(k.T, try)
	}
}

func (k keeping) meetsAForeignObject() {
	k.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonNameTaken, "Service a-metrics")
	foreign := reread(k.lab, &corev1.Service{ObjectMeta: k.meta("-metrics")})
	if len(foreign.Spec.Ports) > 0 || k.exists(&appsv1.Deployment{ObjectMeta: k.meta("")}) {
		k.Error("the operator went ahead")
	}
	must(k.T, k.Delete(k.Context(), foreign))
}

func (k keeping) runs() {
	status := k.isRunning()
	if status.Profile != "Configuration" || status.Lease != "kube-system/kube-scheduler" || status.ReadyReplicas != 2 || status.Tenant.Version != "1.37" {
		k.Errorf("the status is %+v", status)
	}
	pods := k.pods()
	if pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		k.Error("the pods share a node")
	}
	if pod := pods[0].Spec; len(pod.Volumes) != 1 || *pod.Priority != 1000 {
		k.Errorf("want only the files and no token, at the priority 1000, in %+v", pod)
	}
	for _, part := range k.parts() {
		if !metav1.IsControlledBy(part, k.object()) {
			k.Errorf("%T is not owned", part)
		}
	}
}

func (k keeping) rests() {
	status, applied := k.object().Status, k.applied()
	k.reconcileAgain()
	// A dry run leaves no other trace than the refusal, which the status would report.
	allow := k.refuseWritesToParts()
	k.reconcileAgain()
	if conditions := k.object().Status.Conditions; !meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionAccepted) {
		k.Errorf("the operator has tried to write: %+v", conditions)
	}
	allow()
	if got := k.applied(); applied == 0 || got != applied {
		k.Errorf("the operator had applied %d objects, and now %d", applied, got)
	}
	if diff := cmp.Diff(status, k.object().Status); diff != "" {
		k.Errorf("the status changed:\n%s", diff)
	}
}

func (k keeping) rolls() {
	workload := k.workload()
	k.edit(workload, func() {
		workload.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Gi")
	})
	for _, change := range []func(){
		func() { k.document("config.yaml", schedulerConfigHeader+"parallelism: 4") },
		func() { k.setKubeconfig(kubeconfigFor(k.tap.Server, "") + "\n# renewed") },
	} {
		old := k.files()
		change()
		// The old files go last, so this waits for a rollout that has had to surge on two nodes.
		eventually(k.T, func() error { return unless(!k.exists(old), "the old files are still there") })
	}
	k.isRunning()
	if got := k.workload().Spec.Template.Spec.Containers[0].Resources.Requests.Memory().String(); got != "1Gi" {
		k.Errorf("the memory request is %s again", got)
	}
}

func (k keeping) repairs() {
	workload := k.workload()
	args := workload.Spec.Template.Spec.Containers[0].Args
	k.edit(workload, func() { workload.Labels, workload.Spec.Template.Spec.Containers[0].Args = nil, []string{"--help"} })
	eventually(k.T, func() error {
		return unless(slices.Equal(k.workload().Spec.Template.Spec.Containers[0].Args, args), "the arguments stay changed")
	})
	for _, part := range k.parts() {
		deleted := part.GetUID()
		must(k.T, k.Delete(k.Context(), part))
		eventually(k.T, func() error {
			return unless(k.exists(part) && part.GetUID() != deleted, fmt.Sprintf("%T stays deleted", part))
		})
	}

	// Files can only be replaced, and a refusal keeps the operator from being quicker.
	k.change(func(s *hostedSpec) { s.Configuration.Key = "absent" })
	k.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonBadConfiguration)
	forged := k.files()
	must(k.T, k.Delete(k.Context(), forged))
	forged.ResourceVersion, forged.Data["config.yaml"] = "", []byte("forged")
	k.create(forged)
	k.change(func(s *hostedSpec) { s.Configuration.Key = "" })
	k.isRunning()
	wantText(k.T, string(k.files().Data["config.yaml"]), "parallelism: 4")
}

func (k keeping) refuses() {
	const bad = v1alpha1.ReasonBadConfiguration
	good, goodConfig := k.object().Spec, reread(k.lab, &corev1.ConfigMap{ObjectMeta: k.meta("")}).Data["config.yaml"]
	files, applied := k.files(), k.applied()
	for _, c := range []struct {
		config        string
		change        func(*hostedSpec)
		reason, words string
	}{
		{config: "profiles: [{plugins: {score: {enabled: [{name: Nonsense}]}}}]", reason: bad, words: `"Nonsense" does not exist`},
		{config: "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoring: most}}]}]", reason: bad, words: `unknown field "scoring"`},
		{config: "profiles: [{schedulerName: stowage-scheduler, pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 500}}]}]", reason: bad, words: "hardPodAffinityWeight"},
		{change: func(s *hostedSpec) { s.FeatureGates = map[string]bool{"Nonsense": true} }, reason: bad, words: "unrecognized feature gate: Nonsense"},
		{change: func(s *hostedSpec) { s.FeatureGates = map[string]bool{"DynamicResourceAllocation": false} }, reason: bad, words: "locked to true"},
		{change: func(s *hostedSpec) { s.LeaderElection.RetryPeriod = &metav1.Duration{Duration: 9 * time.Second} }, reason: bad, words: "retryPeriod 9s"},
		{change: func(s *hostedSpec) { s.Configuration.Name = "absent" }, reason: bad, words: "ConfigMap absent does not exist"},
		{change: func(s *hostedSpec) { s.Configuration.Key = "absent" }, reason: bad, words: `one of ["config.yaml"]`},
		{change: func(s *hostedSpec) { s.TLS.CertificateSecret = "absent" }, reason: v1alpha1.ReasonInvalidSpec, words: "no Secret absent"},
		{change: func(s *hostedSpec) { s.KubeconfigSecret.Name = "absent" }, reason: v1alpha1.ReasonBadKubeconfig, words: "absent does not exist"},
		{
			change: func(s *hostedSpec) { s.Profiling, s.Tolerations = true, []corev1.Toleration{{Operator: "Perhaps"}} },
			reason: v1alpha1.ReasonRefused, words: "tolerations[0].operator",
		},
	} {
		if c.change == nil {
			k.document("config.yaml", schedulerConfigHeader+c.config)
		} else {
			k.change(c.change)
		}
		if status := k.reports(v1alpha1.ConditionReady, c.reason, c.words); status.ReadyReplicas != 2 {
			k.Errorf("%s: %d pods are ready", c.words, status.ReadyReplicas)
		}
		k.document("config.yaml", goodConfig)
		k.change(func(s *hostedSpec) { *s = *good.DeepCopy() })
	}
	k.isRunning()
	if k.applied() != applied || k.files().UID != files.UID {
		k.Error("a refused spec has touched what was running")
	}
	wantText(k.T, k.event(k.id, v1alpha1.ReasonRefused), "tolerations")
}

func (k keeping) losesItsTenant() {
	k.tap.cut.Store(true)
	k.change(func(s *hostedSpec) { s.Verbosity = new(int32(4)) })
	k.reports(v1alpha1.ConditionReachable, v1alpha1.ReasonUnreachable, "status 418")
	k.isAccepted()
	pod := &k.workload().Spec.Template.Spec
	wantText(k.T, fmt.Sprint(pod.Containers[0].Args), "-v=4", "--emulated-version=1.37")
	k.change(func(s *hostedSpec) { s.LeaderElection.LeaseName = "unchecked" })
	k.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonUnreachable)

	waiter := mountPod(k.T, k, k.name, pod).start("wait")
	eventually(k.T, func() error {
		return unless(strings.Contains(waiter.log(), "Waiting for the API server"), "the init container does not wait")
	})
	k.tap.cut.Store(false)
	waiter.succeed()
	k.change(func(s *hostedSpec) { s.LeaderElection.LeaseName = "" })
	k.isRunning()
}

func (k keeping) hasASlowNeighbour() {
	var hanging atomic.Int32
	released := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		hanging.Add(1)
		defer hanging.Add(-1)
		select {
		case <-released:
		case <-request.Context().Done():
		}
		response.WriteHeader(http.StatusServiceUnavailable)
	}))
	k.Cleanup(server.Close)
	slow := k.host("slow", kubeconfigFor(server, ""), hostedSpec{Replicas: new(int32(0))})
	eventually(k.T, func() error { return unless(hanging.Load() > 0, "the slow tenant has not been called") })
	k.change(func(s *hostedSpec) { s.Replicas = new(int32(1)) })
	if k.isAccepted(); len(slow.object().Status.Conditions) > 0 {
		k.Error("the other tenant had to wait its turn")
	}

	close(released)
	slow.reports(v1alpha1.ConditionReady, v1alpha1.ReasonUnreachable)
	slow.isAccepted() // its pods would wait for the tenant
}

func TestTheHostedExampleIsValid(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	for document := range strings.SplitSeq(textOfFile(t, "../../examples/hosted-scheduler.yaml"), "---\n") {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), object))
		object.SetNamespace(l.name)
		must(t, l.Create(t.Context(), object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
	}
}
