package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

const priorityClassName = "stowage"

// priorityClass is the highest that is not the system's. The stock ones would
// have an installation evict users' pods from full nodes.
func priorityClass() *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: priorityClassName},
		Value:      1_000_000_000, PreemptionPolicy: new(corev1.PreemptNever), Description: "Stowage's own pods",
	}
}

// component is one program, and how it is run.
type component struct {
	account           Account
	namespace         string
	program           Program
	registry, version string
	pullSecrets       []corev1.LocalObjectReference
	settings          v1alpha1.PodSettings

	replicas int32
	// alone is for a program of which two must never run.
	alone bool

	args     []string
	requests corev1.ResourceList
	ports    []port
	health   Health
	volumes  []corev1.Volume
	mounts   []corev1.VolumeMount
}

// port is one of the container's, with a Service of its own.
type port struct {
	name, service     string
	number, exposedAs int32
	headless          bool
}

// metrics are scraped pod by pod, so their Service needs no address.
func (c *component) metrics(number int32) port {
	return port{name: "metrics", service: string(c.account) + "-metrics", number: number, exposedAs: number, headless: true}
}

func (c *component) mountSecret(name string, secret v1alpha1.ObjectName, dir string) {
	c.volumes = append(c.volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: string(secret)}}})
	c.mounts = append(c.mounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true})
}

// mountHost mounts a directory at its own path, unless the mount has another.
func (c *component) mountHost(name, dir string, kind corev1.HostPathType, mount corev1.VolumeMount) {
	mount.Name, mount.MountPath = name, cmp.Or(mount.MountPath, dir)
	c.volumes = append(c.volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: &kind}}})
	c.mounts = append(c.mounts, mount)
}

func (c *component) objects() (objects []client.Object) {
	for _, p := range c.ports {
		objects = append(objects, c.service(p))
	}
	if c.account == Agent {
		return append(objects, c.daemonSet())
	}
	return append(objects, DisruptionBudget(c.meta(string(c.account)), c.selector()), c.deployment())
}

func (c *component) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.namespace, Name: name, Labels: c.selector().MatchLabels}
}

// selector cannot change between releases.
func (c *component) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{LabelName: string(c.account)}}
}

func (c *component) service(p port) *corev1.Service {
	service := &corev1.Service{ObjectMeta: c.meta(p.service), Spec: corev1.ServiceSpec{
		Selector: c.selector().MatchLabels,
		Ports:    []corev1.ServicePort{{Name: p.name, Protocol: corev1.ProtocolTCP, Port: p.exposedAs, TargetPort: intstr.FromString(p.name)}},
	}}
	if p.headless {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

func (c *component) deployment() *appsv1.Deployment {
	template := c.template()
	pod := &template.Spec
	Confine(pod)
	for _, key := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly"} {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
		{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: c.selector(), TopologyKey: corev1.LabelHostname}},
	}}}

	// No old pod goes before a new one is ready, so a bad release takes nothing down.
	strategy := appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0)),
	}}
	if c.alone {
		strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	return &appsv1.Deployment{ObjectMeta: c.meta(string(c.account)), Spec: appsv1.DeploymentSpec{
		Replicas: new(c.replicas), Selector: c.selector(), Template: template, Strategy: strategy, RevisionHistoryLimit: new(int32(2)),
	}}
}

func (c *component) daemonSet() *appsv1.DaemonSet {
	template := c.template()
	pod, container := &template.Spec, &template.Spec.Containers[0]
	// The agent opens the driver's devices, and matches the host's processes to containers.
	pod.HostPID = true
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)}
	container.Env = []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "spec.nodeName"}}}}
	pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	return &appsv1.DaemonSet{ObjectMeta: c.meta(string(c.account)), Spec: appsv1.DaemonSetSpec{
		Selector: c.selector(), Template: template, RevisionHistoryLimit: new(int32(2)),
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
			Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(1))},
		},
	}}
}

func (c *component) template() corev1.PodTemplateSpec {
	container := corev1.Container{
		Name:    strings.TrimPrefix(string(c.account), "stowage-"),
		Image:   c.program.Image(c.registry, c.version),
		Command: []string{string(c.program)},
		Args:    slices.Concat(c.args, c.settings.Args),
		// Spelled out, since the default depends on the tag that the object was created with.
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Resources:                corev1.ResourceRequirements{Requests: c.requests},
		VolumeMounts:             c.mounts,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	c.health.AddTo(&container)
	if given := c.settings.Resources; given != nil {
		container.Resources = given.Requirements()
	}
	for _, p := range c.ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: p.name, ContainerPort: p.number, Protocol: corev1.ProtocolTCP})
		if !p.headless && !c.alone {
			// A Service goes on sending to a deleted pod for a moment, and a call that the webhook misses refuses a pod.
			container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
		}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: c.selector().MatchLabels},
		Spec: corev1.PodSpec{
			ServiceAccountName: string(c.account),
			Containers:         []corev1.Container{container},
			Volumes:            c.volumes,
			ImagePullSecrets:   c.pullSecrets,
			NodeSelector:       labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, c.settings.NodeSelector),
			Tolerations:        slices.Clone(c.settings.Tolerations),
			PriorityClassName:  string(cmp.Or(c.settings.PriorityClassName, priorityClassName)),
			EnableServiceLinks: new(false),
		},
	}
}

func anyAddress(port int32) string { return fmt.Sprintf(":%d", port) }
