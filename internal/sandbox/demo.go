package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
)

//go:embed nodes.yaml
var defaultNodes string

// DefaultFleet returns the nodes of a sandbox that was given none.
func DefaultFleet() (*input.Fleet, error) {
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(defaultNodes))
	return fleet, err
}

const demoLabel = "sandbox.stowage.dev/demo"

// demoApp is one Deployment of the demo.
type demoApp struct {
	name     string
	replicas int32
	models   string
	limits   map[corev1.ResourceName]string
}

// demoApps come in this order. The last finds no room on the default nodes, so
// that there is a pod to ask `stowage why` about.
var demoApps = []demoApp{
	{"train", 1, "A100", map[corev1.ResourceName]string{v1alpha1.ResourceGPU: "2"}},
	{"llm", 2, "", map[corev1.ResourceName]string{v1alpha1.ResourceGPUMemory: "24Gi"}},
	{"speech", 3, "", map[corev1.ResourceName]string{v1alpha1.ResourceGPUPercent: "60"}},
	{"embed", 4, "", map[corev1.ResourceName]string{v1alpha1.ResourceGPUPercent: "20", v1alpha1.ResourceGPUMemory: "2Gi"}},
	{"notebook", 2, "", map[corev1.ResourceName]string{v1alpha1.ResourceGPUPercent: "35"}},
	{"finetune", 1, "A100", map[corev1.ResourceName]string{v1alpha1.ResourceGPUPercent: "80"}},
}

// RunDemo submits a small workload, and returns once each of its pods runs or has been refused.
func RunDemo(ctx context.Context, c client.Client) error {
	for _, app := range demoApps {
		deployment := app.deployment()
		if err := client.IgnoreAlreadyExists(c.Create(ctx, deployment)); err != nil {
			return err
		}
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return settled(ctx, c, deployment)
		})
		if err != nil {
			return fmt.Errorf("waiting for the pods of the demo's Deployment %s: %w", app.name, err)
		}
	}
	return nil
}

func settled(ctx context.Context, c client.Client, deployment *appsv1.Deployment) (bool, error) {
	var pods corev1.PodList
	err := errors.Join(
		c.Get(ctx, client.ObjectKeyFromObject(deployment), deployment), // it may have been scaled since an earlier demo
		c.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)),
	)
	decided := int32(0)
	for _, pod := range pods.Items {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		if pod.Status.Phase == corev1.PodRunning || scheduled != nil && scheduled.Reason == corev1.PodReasonUnschedulable {
			decided++
		}
	}
	return decided >= *deployment.Spec.Replicas, err
}

func (a demoApp) deployment() *appsv1.Deployment {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		Limits:   corev1.ResourceList{},
	}
	for name, amount := range a.limits {
		resources.Limits[name] = resource.MustParse(amount)
	}
	labels := map[string]string{demoLabel: a.name}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "demo", Resources: resources}}},
	}
	if a.models != "" {
		template.Annotations = map[string]string{v1alpha1.AnnotationGPUModels: a.models}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: a.name, Labels: labels},
		Spec:       appsv1.DeploymentSpec{Replicas: &a.replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}
}
