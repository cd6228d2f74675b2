package main

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"stowage.dev/stowage/api/v1alpha1"
)

// The first tenant's quota never changes, so it is held to it without any allowance for lag.
// The last has no quota, and has the Rollouts.
const steadyTenant, fickleTenant, freeTenant = "steady", "fickle", "free"

var namespaces = []string{steadyTenant, fickleTenant, freeTenant}

const (
	urgent        = "urgent"
	exclusivePool = "radio"
	sharedPool    = "misc"
)

func amount(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func (c *churn) newLimits() corev1.ResourceList {
	share, cores := amount(pick(c.dice, 10, 25, 30, 50, 70)), amount(pick(c.dice, 1, 2))
	return pick(c.dice, []corev1.ResourceList{
		{v1alpha1.ResourceGPUPercent: share},
		{v1alpha1.ResourceGPUPercent: share},
		{v1alpha1.ResourceGPUPercent: share, v1alpha1.ResourceGPU: amount(2)},
		{v1alpha1.ResourceGPUPercent: share, v1alpha1.ResourcePrefixCores + exclusivePool: cores},
		{v1alpha1.ResourceGPUMemory: resource.MustParse("6Gi")},
		{v1alpha1.ResourceGPU: amount(1)},
		{v1alpha1.ResourcePrefixCores + exclusivePool: cores},
		{v1alpha1.ResourcePrefixMilliCPU + sharedPool: amount(pick(c.dice, 500, 1500))},
	}...)
}

func podSpec(image string, limits, requests corev1.ResourceList) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", Image: image, Resources: corev1.ResourceRequirements{Limits: maps.Clone(limits), Requests: requests}},
	}}
}

func (c *churn) newPod(name string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pick(c.dice, namespaces...), Name: name, Annotations: map[string]string{
			v1alpha1.AnnotationSandboxStopAfter:              pick(c.dice, "0s", "0s", "2s"),
			"cluster-autoscaler.kubernetes.io/safe-to-evict": pick(c.dice, "true", "true", "true", ""),
		}},
		Spec: podSpec("app", c.newLimits(), nil),
	}
	switch c.dice.IntN(10) {
	case 0:
		pod.Spec.PriorityClassName = urgent
	case 1:
		pod.Spec.RestartPolicy, pod.Annotations[v1alpha1.AnnotationSandboxRunFor] = corev1.RestartPolicyNever, "2s"
	case 2:
		pod.Annotations[v1alpha1.AnnotationGPUModels] = pick(c.dice, "T4", "A100")
	}
	return pod
}

func (c *churn) newQuota(namespace string) *v1alpha1.GPUQuota {
	return &v1alpha1.GPUQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "cards"},
		Spec: v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{
			{Model: "T4", Cards: resource.MustParse(pick(c.dice, "1", "1.5", "2.5"))},
			{Model: "*", Cards: resource.MustParse(pick(c.dice, "0.5", "1"))},
		}},
	}
}

func (c *churn) newProfile() *v1alpha1.CPUProfile {
	return &v1alpha1.CPUProfile{
		ObjectMeta: metav1.ObjectMeta{Name: "all"},
		Spec: v1alpha1.CPUProfileSpec{Pools: []v1alpha1.CPUPool{
			{Name: "default", Type: v1alpha1.PoolDefault},
			{Name: sharedPool, Type: v1alpha1.PoolShared, Cores: pick[int32](c.dice, 1, 2)},
			{Name: exclusivePool, Type: v1alpha1.PoolExclusive, Cores: pick[int32](c.dice, 2, 3, 4), SMT: pick(c.dice, v1alpha1.SMTOneThread, v1alpha1.SMTAllThreads)},
		}},
	}
}

func budget(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }

var strategies = []v1alpha1.RolloutStrategy{
	{MaxSurge: budget("1"), MaxUnavailable: budget("0")},
	{MaxSurge: budget("0"), MaxUnavailable: budget("1")},
	{Order: v1alpha1.OrderDeleteFirst, MaxUnavailable: budget("34%")},
	{},
	{MaxSurge: budget("50%"), MaxUnavailable: budget("2")},
	{Order: v1alpha1.OrderCreateFirst, MaxSurge: budget("2"), MaxUnavailable: budget("0")},
}

// release is what changes of a Rollout.
type release struct {
	replicas, version int
	milliCPU          int64
	limits            corev1.ResourceList
	strategy          v1alpha1.RolloutStrategy
}

func (r release) rollout(number int) *v1alpha1.Rollout {
	name := fmt.Sprint("app-", number)
	labels := map[string]string{"app": name}
	return &v1alpha1.Rollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: freeTenant, Name: name},
		Spec: v1alpha1.RolloutSpec{
			Replicas: new(int32(r.replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Strategy: r.strategy,
			Template: &corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{v1alpha1.AnnotationSandboxStopAfter: "1s"}},
				Spec: podSpec(fmt.Sprint("app:v", r.version), r.limits,
					corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(100+r.milliCPU, resource.DecimalSI)}),
			},
		},
	}
}
