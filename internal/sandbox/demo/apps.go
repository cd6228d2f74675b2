package demo

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

const (
	label = "sandbox.stowage.dev/demo"
	pool  = "radio"
)

// app is one workload.
type app struct {
	name     string
	replicas int32
	models   string
	limits   limits
}

type limits map[corev1.ResourceName]string

// On the demo's own nodes, the first five leave no card with more than 40% free, and no A100 with more than 5%.
var (
	train    = app{"train", 1, "A100", limits{v1alpha1.ResourceGPU: "2"}}
	llm      = app{"llm", 2, "A100", limits{v1alpha1.ResourceGPUMemory: "24Gi"}}
	notebook = app{"notebook", 2, "A100", limits{v1alpha1.ResourceGPUPercent: "35"}}
	vision   = app{"vision", 1, "T4", limits{v1alpha1.ResourceGPUPercent: "70"}}
	// With three pods, a Deployment's default strategy lets none go before a new one is ready.
	speech   = app{"speech", 3, "T4", limits{v1alpha1.ResourceGPUPercent: "60"}}
	embed    = app{"embed", 3, "T4", limits{v1alpha1.ResourceGPUPercent: "20", v1alpha1.ResourceGPUMemory: "2Gi"}}
	beamform = app{"beamform", 1, "T4", limits{v1alpha1.ResourceGPUPercent: "30", v1alpha1.ResourcePrefixCores + pool: "2"}}
	ocr      = app{"ocr", 2, "T4", limits{v1alpha1.ResourceGPUPercent: "55"}}
	// This one is left waiting, to ask `stowage why` about.
	finetune = app{"finetune", 1, "A100", limits{v1alpha1.ResourceGPUPercent: "80"}}
)

// among takes any model in a cluster that has none of the app's own.
func (a app) among(models []string) app {
	if !slices.ContainsFunc(models, func(model string) bool { return placement.Covers(a.models, model) }) {
		a.models = ""
	}
	return a
}

func (a app) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: a.name, Labels: map[string]string{label: a.name}}
}

func (a app) template() corev1.PodTemplateSpec {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		Limits:   corev1.ResourceList{},
	}
	for name, amount := range a.limits {
		resources.Limits[name] = resource.MustParse(amount)
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: a.meta().Labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: a.name + ":v1", Resources: resources}}},
	}
	if a.models != "" {
		template.Annotations = map[string]string{v1alpha1.AnnotationGPUModels: a.models}
	}
	return template
}

func (a app) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: a.meta().Labels}
}

func (a app) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{Replicas: &a.replicas, Selector: a.selector(), Template: a.template()}}
}

func (a app) rollout() *v1alpha1.Rollout {
	return &v1alpha1.Rollout{ObjectMeta: a.meta(), Spec: v1alpha1.RolloutSpec{Replicas: &a.replicas, Selector: a.selector(), Template: new(a.template())}}
}
