package target

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/installation/step"
)

// Observe reads what runs. It reads the pods after their workloads, so that they are never the older news.
func (c *Cluster) Observe(ctx context.Context, release *v1alpha1.Release) (*step.Cluster, error) {
	seen := &step.Cluster{Namespace: c.Namespace, Deployments: map[string]*appsv1.Deployment{}, Nodes: map[string]step.Node{}}
	var (
		daemonSets  appsv1.DaemonSetList
		deployments appsv1.DeploymentList
		pods        corev1.PodList
	)
	for _, list := range []client.ObjectList{&daemonSets, &deployments, &pods} {
		if err := c.List(ctx, list, client.InNamespace(c.Namespace)); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(daemonSets.Items, func(d appsv1.DaemonSet) bool { return d.Name == string(manifests.Agent) }); i >= 0 {
		seen.Agents = &daemonSets.Items[i]
	}
	for i, deployment := range deployments.Items {
		seen.Deployments[deployment.Name] = &deployments.Items[i]
	}
	seen.Pods = pods.Items

	webhook, err := c.webhook(ctx)
	if err != nil {
		return nil, err
	}
	seen.Admitting = webhook != nil && manifests.IsSwitchedOn(webhook) && c.reachesWebhook(ctx)
	if seen.MissingSecrets, err = c.missingSecrets(ctx, release); err != nil {
		return nil, err
	}
	pooled, err := c.pooledNodes(ctx)
	return seen, errors.Join(err, kube.EachPage(ctx, c, &corev1.NodeList{}, func(page *corev1.NodeList) {
		for i := range page.Items {
			node := &page.Items[i]
			seen.Nodes[node.Name] = step.Node{Ready: kube.IsNodeReady(node), Managed: givesCards(node) || pooled.Has(node.Name)}
		}
	}))
}

// reachesWebhook asks anew each time, since a release can have ready pods that the API server cannot call.
func (c *Cluster) reachesWebhook(ctx context.Context) bool {
	probe := manifests.Probe(c.Namespace)
	return c.Create(ctx, probe, client.DryRunAll) == nil && probe.Annotations[manifests.ProbeLabel] == manifests.ProbeAnswer
}

func (c *Cluster) missingSecrets(ctx context.Context, release *v1alpha1.Release) (missing []string, _ error) {
	for _, name := range manifests.SecretsOf(release) {
		ref := RefOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}})
		if err := c.Get(ctx, ref.ObjectKey, ref.stub()); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err != nil {
			missing = append(missing, name)
		}
	}
	return missing, nil
}
