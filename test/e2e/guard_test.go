package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

const guarded = "only Stowage's scheduler may set, change or remove the annotation "

func annotation(key, valueJSON string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, valueJSON))
}

func TestATenantCannotForgeAGrant(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 1, 1)
	stop := startController(t, l.dir, freeAddress(t))
	eventually(t, func() error { return l.routes(v1alpha1.SchedulerName, percent(10)) })

	// More than any stock role gives, so that it is the policy that refuses.
	l.create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "all"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"*"}, Verbs: []string{"*"}},
	}})
	tenant := l.userWith("tenant", rbacv1.RoleRef{Kind: "Role", Name: "all"})
	keys := []string{
		v1alpha1.AnnotationGrant, "env.stowage.dev/app.EXCLUSIVE_CPUS",
		"required-plugins.noderesource.dev", "required-plugins.noderesource.dev/pod", "required-plugins.noderesource.dev/container.app",
	}
	trusted := map[string]string{}
	for _, key := range keys {
		trusted[key] = "given"
	}
	l.submit("pending", percent(10))
	l.submit("granted", percent(10))
	l.bindAsScheduler("granted", l.node(1), trusted)
	eventually(t, func() error {
		err := tenant.Patch(t.Context(), l.newPod("pending"), annotation(keys[0], `"x"`), client.DryRunAll)
		return unless(strings.Contains(fmt.Sprint(err), guarded), fmt.Sprint("the policy is not in force: ", err))
	})

	attempt := func(t *testing.T) {
		ctx := t.Context()
		for _, key := range keys {
			binding := func() *corev1.Binding {
				return &corev1.Binding{
					ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "pending", Annotations: map[string]string{key: "forged"}},
					Target:     corev1.ObjectReference{Name: l.node(1)},
				}
			}
			stripped := l.pod("granted")
			stripped.Annotations = nil
			for how, err := range map[string]error{
				"create":             tenant.Create(ctx, l.newPod("new", annotated(key, "forged"))),
				"add":                tenant.Patch(ctx, l.newPod("pending"), annotation(key, `"forged"`)),
				"add, empty":         tenant.Patch(ctx, l.newPod("pending"), annotation(key, `""`)),
				"change":             tenant.Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`)),
				"remove":             tenant.Patch(ctx, l.newPod("granted"), annotation(key, `null`)),
				"replace":            tenant.Update(ctx, stripped),
				"change by status":   tenant.Status().Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`)),
				"remove by status":   tenant.Status().Patch(ctx, l.newPod("granted"), annotation(key, `null`)),
				"pods/binding":       tenant.SubResource("binding").Create(ctx, l.newPod("pending"), binding()),
				"bindings":           tenant.Create(ctx, binding()),
				"as administrator":   l.Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`)),
				"as the extender":    l.as(sandbox.Extender).Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`)),
				"scheduler, unbound": l.as(sandbox.Scheduler).Status().Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`)),
			} {
				if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), guarded) {
					t.Errorf("%s, %s: %v", key, how, err)
				}
			}
			// These drop a change to the metadata, or else the policy refuses it.
			for _, subresource := range []string{"resize", "ephemeralcontainers"} {
				_ = tenant.SubResource(subresource).Patch(ctx, l.newPod("granted"), annotation(key, `"forged"`))
			}
			if granted, pending := l.pod("granted"), l.pod("pending"); granted.Annotations[key] != "given" || len(pending.Annotations) > 0 {
				t.Fatalf("the pods have %v and %v", granted.Annotations, pending.Annotations)
			}
		}
		must(t, tenant.Patch(ctx, l.newPod("granted"), annotation("example.com/note", fmt.Sprintf("%q", t.Name()))))
		must(t, tenant.Create(ctx, l.newPod("ordinary", onNode(l.node(1))), client.DryRunAll))
		must(t, tenant.Create(ctx, l.newPod("not-ours", scheduledBy(""), annotated(keys[2], "[balloons]")), client.DryRunAll))
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "granted", Annotations: trusted}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
		must(t, tenant.SubResource("eviction").Create(ctx, l.newPod("granted"), eviction))
	}
	t.Run("with the webhook up", attempt)
	stop(syscall.SIGKILL)
	t.Run("with the webhook down", attempt)
}

func TestAPodThatAsksForCardsCannotNameItsNode(t *testing.T) {
	t.Parallel()
	managed, other := newLab(t, shared, 0, 1).managed(), newLab(t, shared, 0, 1)
	own := &lab{t, other.WithWatch, shared, manifests.DefaultNamespace} // which the webhook never sees
	for name, c := range map[string]struct {
		lab  *lab
		ask  podOption
		want string
	}{
		"our names":                  {other, initContainer(percent(10)), "remove spec.nodeName"},
		"without the webhook":        {own, percent(10), "remove spec.nodeName"},
		"a foreign dialect":          {managed, all(limit(nvidiaGPU, "1"), scheduledBy("volcano")), "remove spec.nodeName"},
		"but only where it opted in": {other, limit(nvidiaGPU, "1"), "<nil>"},
	} {
		if _, err := c.lab.admit(c.ask, onNode("any")); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestASavedManifestGetsAnAnswerAndThenAFreshGrant(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	original := l.run("original", percent(60))
	saved := original.DeepCopy()
	saved.ObjectMeta = metav1.ObjectMeta{Namespace: l.name, Name: "copy", Annotations: saved.Annotations}
	wantText(t, fmt.Sprint(l.Create(t.Context(), saved)), "spec.nodeName")
	saved.Spec.NodeName = ""
	wantText(t, fmt.Sprint(l.Create(t.Context(), saved)), guarded+v1alpha1.AnnotationGrant, "if this manifest was saved from a running pod")
	saved.Annotations = nil
	must(t, l.Create(t.Context(), saved))
	if l.cardOf(l.running("copy")) == l.cardOf(original) {
		t.Error("the copy has the original's card")
	}
}

func TestAnAgentWritesOnlyItsOwnInventory(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 1)
	agent, stray := l.asAgentOn(l.node(1)), l.asAgentOn("")
	inventory := func(name string) *v1alpha1.NodeInventory {
		return &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	noCards := client.RawPatch(types.MergePatchType, []byte(`{"status":{"gpus":[]}}`))

	must(t, agent.Status().Patch(t.Context(), inventory(l.node(1)), noCards))
	must(t, l.Delete(t.Context(), inventory(l.node(1))))
	must(t, agent.Create(t.Context(), inventory(l.node(1))))
	for how, err := range map[string]error{
		"another's status":     agent.Status().Patch(t.Context(), inventory(l.node(2)), noCards),
		"another's metadata":   agent.Patch(t.Context(), inventory(l.node(2)), annotation("a", `"b"`)),
		"a new one":            agent.Create(t.Context(), inventory(l.node(3))),
		"a generated name":     agent.Create(t.Context(), &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{GenerateName: l.node(1)}}),
		"a token with no node": stray.Status().Patch(t.Context(), inventory(l.node(1)), noCards),
	} {
		if !strings.Contains(fmt.Sprint(err), "only the NodeInventory of its own node") {
			t.Errorf("%s: %v", how, err)
		}
	}
}

// A conflict means that applying them again would change what the server has stored.
func TestTheManifestsCanBeAppliedOverThemselves(t *testing.T) {
	t.Parallel()
	c, err := shared.Client()
	must(t, err)
	objects := manifests.Objects(manifests.DefaultNamespace)
	for _, obj := range objects {
		manifest, err := kube.Manifest(obj, c.Scheme())
		must(t, err)
		if err := c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(manifest), client.FieldOwner("kubectl"), client.DryRunAll); err != nil {
			t.Errorf("%s %s: %v", manifest.GetKind(), manifest.GetName(), err)
		}
	}
}
