package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

const timeoutSeconds = 5

// configuration returns the webhooks. Until they are switched on there is only
// the probe's, which matches nothing but the controller's own dry runs.
func (o *Options) configuration(bundle []byte, switchedOn bool) *admissionv1.MutatingWebhookConfiguration {
	webhooks := []admissionv1.MutatingWebhook{{
		Name:              manifests.ProbeWebhook,
		Rules:             []admissionv1.RuleWithOperations{manifests.Rule(create, coordinationv1.GroupName, "leases")},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: o.Namespace}},
		ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{manifests.ProbeLabel: "true"}},
		FailurePolicy:     new(admissionv1.Fail),
	}}
	if switchedOn {
		webhooks = slices.Concat(webhooks, o.forPods(), o.forWorkloads(), o.forAliases(), o.forRollouts())
	}
	for i := range webhooks {
		w := &webhooks[i]
		w.ClientConfig = o.clientConfig(bundle)
		w.AdmissionReviewVersions, w.SideEffects, w.TimeoutSeconds = []string{"v1"}, new(admissionv1.SideEffectClassNone), new(int32(timeoutSeconds))
		// A later webhook may add a container, or name its own scheduler. After any
		// change the API server also runs LimitRanger again, which puts a CPU limit back.
		w.ReinvocationPolicy = new(admissionv1.IfNeededReinvocationPolicy)
	}
	return &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manifests.WebhookConfiguration}, Webhooks: webhooks}
}

var (
	create = []admissionv1.OperationType{admissionv1.Create}
	update = []admissionv1.OperationType{admissionv1.Update}
	write  = slices.Concat(create, update)
)

// forPods fail closed: a pod that slipped by would not be routed, and so not be held to a quota.
func (o *Options) forPods() []admissionv1.MutatingWebhook {
	return o.inEachDialect("object.spec", admissionv1.MutatingWebhook{
		Name:          "pods.stowage.dev",
		Rules:         []admissionv1.RuleWithOperations{manifests.Rule(create, corev1.GroupName, "pods")},
		FailurePolicy: new(admissionv1.Fail),
	})
}

// forWorkloads are a courtesy, and fail open: the pods are checked in any case.
func (o *Options) forWorkloads() []admissionv1.MutatingWebhook {
	const spec = "object.spec.?jobTemplate.?spec.?template.?spec.or(object.spec.?template.?spec).orValue(object.spec)"
	return o.inEachDialect(spec, admissionv1.MutatingWebhook{
		Name: "workloads.stowage.dev",
		Rules: []admissionv1.RuleWithOperations{
			manifests.Rule(write, appsv1.GroupName, "deployments", "replicasets", "statefulsets", "daemonsets"),
			manifests.Rule(write, batchv1.GroupName, "jobs", "cronjobs"),
			manifests.Rule(write, corev1.GroupName, "replicationcontrollers"),
			manifests.Rule(update, corev1.GroupName, "pods", "pods/resize"),
		},
		MatchConditions: []admissionv1.MatchCondition{{Name: "changes-the-spec", Expression: "oldObject == null || object.spec != oldObject.spec"}},
		FailurePolicy:   new(admissionv1.Ignore),
	})
}

// forAliases fails open, since most such names are of network cards, which are
// no business of ours. A pod of ours that slips by only waits for a scheduler.
func (o *Options) forAliases() []admissionv1.MutatingWebhook {
	const spec = "object.spec"
	return []admissionv1.MutatingWebhook{{
		Name:              "aliases.stowage.dev",
		Rules:             []admissionv1.RuleWithOperations{manifests.Rule(write, corev1.GroupName, "pods")},
		NamespaceSelector: o.outsideOurs(manifests.ManagedNamespaces()),
		MatchConditions: []admissionv1.MatchCondition{
			{Name: "may-ask-by-an-alias-only", Expression: fmt.Sprintf("%s && (oldObject == null || object.spec != oldObject.spec) && !%s && !%s",
				manifests.MayAskForPool(spec), manifests.AsksInForeignDialect(spec), manifests.UsesOwnNames(spec))},
			o.namesNoThirdScheduler(spec),
		},
		FailurePolicy: new(admissionv1.Ignore),
	}}
}

// forRollouts fails open, since the controller reports a bad template too. A
// Rollout that has one must still be able to scale, pause and be deleted.
func (o *Options) forRollouts() []admissionv1.MutatingWebhook {
	return []admissionv1.MutatingWebhook{{
		Name:              "rollouts.stowage.dev",
		Rules:             []admissionv1.RuleWithOperations{manifests.Rule(write, v1alpha1.GroupName, "rollouts")},
		NamespaceSelector: o.outsideOurs(&metav1.LabelSelector{}),
		MatchConditions: []admissionv1.MatchCondition{{
			Name: "changes-the-template-or-the-selector",
			Expression: "oldObject == null || !has(oldObject.metadata.deletionTimestamp) && " +
				"(object.?spec.?template != oldObject.?spec.?template || object.?spec.?selector != oldObject.?spec.?selector)",
		}},
		FailurePolicy: new(admissionv1.Ignore),
	}}
}

func (o *Options) outsideOurs(selector *metav1.LabelSelector) *metav1.LabelSelector {
	selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{o.Namespace}}}
	return selector
}

func (o *Options) namesNoThirdScheduler(spec string) admissionv1.MatchCondition {
	return admissionv1.MatchCondition{
		Name: "names-no-third-scheduler",
		Expression: fmt.Sprintf("%s.?schedulerName.orValue(%q) in %s",
			spec, corev1.DefaultSchedulerName, manifests.List(append(o.takesOver(), v1alpha1.SchedulerName))),
	}
}

// inEachDialect returns the webhook twice: for Stowage's names anywhere, and for
// the foreign ones where they have been handed over. spec is CEL for the pod spec.
func (o *Options) inEachDialect(spec string, webhook admissionv1.MutatingWebhook) []admissionv1.MutatingWebhook {
	own, foreign := webhook.DeepCopy(), webhook.DeepCopy()

	// Our scheduler serves a pod that names it in any namespace, and one in a pool needs admission's changes.
	own.NamespaceSelector = o.outsideOurs(&metav1.LabelSelector{})
	own.MatchConditions = append(own.MatchConditions, admissionv1.MatchCondition{
		Name: "uses-stowages-names",
		Expression: fmt.Sprintf("%s || %s.?schedulerName.orValue('') == %q && %s",
			manifests.UsesOwnNames(spec), spec, v1alpha1.SchedulerName, manifests.MayAskForPool(spec)),
	})

	foreign.Name = "foreign-" + foreign.Name
	foreign.NamespaceSelector = o.outsideOurs(manifests.ManagedNamespaces())
	foreign.MatchConditions = append(foreign.MatchConditions,
		admissionv1.MatchCondition{
			Name:       "asks-in-a-foreign-dialect-only",
			Expression: fmt.Sprintf("%s && !%s", manifests.AsksInForeignDialect(spec), manifests.UsesOwnNames(spec)),
		},
		o.namesNoThirdScheduler(spec),
	)
	return []admissionv1.MutatingWebhook{*own, *foreign}
}

func (o *Options) clientConfig(bundle []byte) admissionv1.WebhookClientConfig {
	if o.URL != nil {
		return admissionv1.WebhookClientConfig{CABundle: bundle, URL: new(o.URL.JoinPath(reviewPath).String())}
	}
	return admissionv1.WebhookClientConfig{
		CABundle: bundle,
		Service:  &admissionv1.ServiceReference{Namespace: o.Namespace, Name: manifests.WebhookService, Path: new(reviewPath)},
	}
}

// probe has the API server call the webhook. A check from this side would miss
// a Service without endpoints, or a firewall in front of the control plane.
func probe(ctx context.Context, c client.Client, namespace string) error {
	lease := manifests.Probe(namespace)
	if err := c.Create(ctx, lease, client.DryRunAll); err != nil {
		return err
	}
	if lease.Annotations[manifests.ProbeLabel] != manifests.ProbeAnswer {
		return errors.New("the API server has not loaded the webhook's configuration yet")
	}
	return nil
}
