package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

const briskInstallation = "{apiVersion: stowage.dev/v1alpha1, kind: Installation, spec: {version: %s, upgrade: {soak: 0s, progressDeadline: %s}}}"

// admin runs a command without -n.
func (l *lab) admin(wantCode int, args ...string) string {
	l.Helper()
	stdout, stderr, code := stowage(l.T, append(args, "--kubeconfig", l.dir.Kubeconfig())...)
	if code != wantCode {
		l.Fatalf("stowage %v exited with %d, want %d:\n%s%s", args, code, wantCode, stdout, stderr)
	}
	return stdout + stderr
}

func allOfStowage() []client.Object {
	return slices.Concat(manifests.Installable(manifests.DefaultNamespace), manifests.OperatorObjects(manifests.DefaultNamespace, &v1alpha1.Release{}))
}

func TestInstallingAndUninstallingChangeNothingForDevicePluginPods(t *testing.T) {
	t.Parallel()
	p := newPlainCluster(t, sandbox.Config{}, 2)
	node := p.node(1)
	onPluginCard := func(name string) *corev1.Pod {
		t.Helper()
		pod := p.run(name, scheduledBy(""), limit(nvidiaGPU, "1"))
		if pod.Spec.SchedulerName != corev1.DefaultSchedulerName || pod.Spec.NodeName != node || len(pod.Annotations) > 0 {
			t.Errorf("pod %s was put on %s by %s, with %v", name, pod.Spec.NodeName, pod.Spec.SchedulerName, pod.Annotations)
		}
		return pod
	}
	p.advertise(node, map[corev1.ResourceName]int64{nvidiaGPU: 2})
	before, nodeBefore := onPluginCard("before"), p.nodeNamed(node)

	wantText(t, p.admin(0, "diff"), "create Deployment stowage-system/stowage-operator", "create CustomResourceDefinition rollouts.stowage.dev")
	wantText(t, p.admin(0, "install", "-f", writeFile(t, briskInstallation, "v1", "80s"), "--registry", "registry.example/stowage"),
		"The operator is running", "Stowage v1 is installed")
	p.reportCards()
	if diff := cmp.Diff(before, p.pod("before")) + cmp.Diff(nodeBefore, p.nodeNamed(node)); diff != "" {
		t.Errorf("installing has changed a pod or its node:\n%s", diff)
	}
	onPluginCard("after")
	wantText(t, p.refuse("third", scheduledBy(""), limit(nvidiaGPU, "1")), "Insufficient nvidia.com/gpu")
	wantText(t, p.admin(0, "diff", "--version", "v1", "--exit-code"), "Nothing would change")

	// An upgrade keeps the settings, and takes the operator along.
	p.admin(0, "install", "--version", "v2")
	p.wantVersion("v2", manifests.Operator, manifests.Agent, manifests.Scheduler)
	wantText(t, p.deployment(manifests.Scheduler).Spec.Template.Spec.Containers[0].Image, "registry.example/stowage/")
	wantText(t, p.admin(1, "install", "-f", writeFile(t, briskInstallation, "v3"+v1alpha1.SandboxUnpullable, "1s")), "The operator is back at v2")
	eventually(t, func() error {
		return unless(slices.Equal(p.versions(manifests.Operator), []string{"v2"}), "the bad operator is still there")
	})
	wantText(t, p.admin(0, "diff", "--version", "v2", "--exit-code"), "Nothing would change")

	// The device plugin stops, and the node's cards go to Stowage.
	for _, name := range []string{"third", "before", "after"} {
		p.kill(name)
	}
	p.advertise(node, map[corev1.ResourceName]int64{nvidiaGPU: 0})
	p.mustHandOver(handover.Adopt)
	p.managed()
	p.cardOf(p.run("granted", scheduledBy(""), limit(nvidiaGPU, "1")))

	uninstalled := stowageUntil(t, "delete their CPUProfiles): "+node, "uninstall", "--kubeconfig", p.dir.Kubeconfig(), "--timeout", (2 * patience).String())
	p.kill("granted")
	// The pod keeps the uninstall waiting while the node is handed back.
	p.submit("waiting", percent(10), annotated(v1alpha1.AnnotationGPUModels, "A100"))
	p.mustHandOver(handover.Release)
	p.advertise(node, map[corev1.ResourceName]int64{nvidiaGPU: 2})
	// Stowage's scheduler places this one, yet it does not depend on Stowage.
	routed := p.run("routed", scheduledBy(""), limit(nvidiaGPU, "1"))
	p.kill("waiting")
	output, code := uninstalled()
	if wantText(t, output, p.name+"/waiting", "Removing admission", "Removing the operator", "Stowage is removed"); code != 0 {
		t.Fatalf("uninstall exited with %d:\n%s", code, output)
	}
	if diff := cmp.Diff(usersData, p.remaining(allOfStowage())) + cmp.Diff(routed, p.pod("routed")); diff != "" {
		t.Errorf("after uninstalling (-want +got):\n%s", diff)
	}
	eventually(t, func() error { // an API server takes a moment to drop the webhook
		pod, err := p.admit(scheduledBy(""), limit(nvidiaGPU, "1"))
		return unless(err == nil && pod.Spec.SchedulerName == corev1.DefaultSchedulerName, fmt.Sprint("admission is still there: ", err))
	})
	onPluginCard("at-last")

	p.admin(0, "uninstall", "--delete-data")
	eventually(t, func() error {
		left := p.remaining(append(manifests.OperatorDefinitions(), allOfStowage()...))
		return unless(len(left) == 0 || slices.Equal(left, []string{"Namespace stowage-system"}) && p.isTerminating(manifests.DefaultNamespace), fmt.Sprint("these are left: ", left))
	})
}

func (l *lab) isTerminating(name string) bool {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return l.exists(namespace) && namespace.DeletionTimestamp != nil
}

// Nothing runs the operator here.
func TestAnInstallationThatNeverStartedCanBeRemoved(t *testing.T) {
	t.Parallel()
	dir := apiServerWith(t, sandbox.Config{WithoutStowage: true})
	l := namespaceIn(t, dir)
	l.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: manifests.DefaultNamespace, Labels: map[string]string{manifests.LabelPodSecurity: "restricted"}}})
	// A tenant's Deployment is not taken for the operator.
	for _, obj := range manifests.OperatorObjects(l.name, &v1alpha1.Release{Version: "v1"}) {
		if manifests.TemplateOf(obj) != nil {
			l.create(obj)
		}
	}
	foreign := &corev1.Service{ObjectMeta: own(manifests.WebhookService), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	l.create(foreign)

	wantText(t, l.admin(1, "install"), "Service stowage-system/stowage-admission", "enforce=restricted of the Namespace", "Nothing was changed", "--take-over")
	if left := l.remaining(manifests.OperatorDefinitions()); len(left) > 0 {
		t.Errorf("a refused install has made %q", left)
	}
	wantText(t, l.admin(2, "install", "--take-over", "-f", writeFile(t, briskInstallation, "v1", "-1s")), "shorter than progressDeadline")
	l.admin(0, "install", "--take-over", "--wait=false")
	wantText(t, l.admin(2, "install", "-n", "elsewhere"), "give -n stowage-system")

	i := &installation{l, client.ObjectKey{Namespace: manifests.DefaultNamespace, Name: manifests.DefaultInstallation}}
	i.change(func(i *v1alpha1.Installation) { i.Finalizers = []string{v1alpha1.FinalizerUninstall} })
	stray := l.newPod("stray")
	stray.Spec.Containers[0].Resources.Limits[v1alpha1.ResourceGPU] = resource.MustParse("1")
	l.create(stray)
	wantText(t, l.admin(1, "uninstall", "--timeout", "5s"), "Nothing was removed")
	wantText(t, l.admin(0, "uninstall", "--force"), "These still depend on Stowage", l.name+"/stray")
	if left := strings.Join(l.remaining(append(allOfStowage(), i.stub())), ", "); left != "Namespace stowage-system, Service stowage-system/stowage-admission" {
		t.Errorf("want only the namespace and the foreign Service left, and got %s", left)
	}
}
