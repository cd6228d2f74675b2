package manifests

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file has what Stowage's own pods and those of HostedSchedulers have in common.

// Confine has a pod meet the Pod Security Standard "restricted", with a root that cannot be written.
func Confine(pod *corev1.PodSpec) {
	const nonRoot = int64(65532)
	pod.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(nonRoot), RunAsGroup: new(nonRoot), FSGroup: new(nonRoot),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].SecurityContext = &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			}
		}
	}
}

// Requests is a container's need of CPU and memory.
func Requests(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// Health is how the kubelet tells that a program is alive, and ready.
type Health struct{ live, ready corev1.ProbeHandler }

// HTTPHealth asks /livez and /readyz.
func HTTPHealth(scheme corev1.URIScheme, port int32) Health {
	get := func(path string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: scheme, Port: intstr.FromInt32(port), Path: path}}
	}
	return Health{get("/livez"), get("/readyz")}
}

func tcpHealth(port int32) Health {
	connect := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	return Health{connect, connect}
}

// AddTo gives a container its probes.
func (h Health) AddTo(container *corev1.Container) {
	// Filling the caches of a large cluster takes minutes.
	container.StartupProbe = &corev1.Probe{ProbeHandler: h.live, PeriodSeconds: 2, TimeoutSeconds: 2, FailureThreshold: 150}
	container.LivenessProbe = &corev1.Probe{ProbeHandler: h.live, PeriodSeconds: 20, TimeoutSeconds: 10, FailureThreshold: 4}
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: h.ready, PeriodSeconds: 5, TimeoutSeconds: 5}
}

// DisruptionBudget lets a drain take one ready pod at a time, and any that is not ready.
func DisruptionBudget(meta metav1.ObjectMeta, pods *metav1.LabelSelector) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: pods, MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}
