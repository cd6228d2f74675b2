package render

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

const (
	schedulerContainer = "scheduler"
	filesVolume        = "files"
)

func (s *Scheduler) template(live *appsv1.Deployment) corev1.PodTemplateSpec {
	spec := &s.owner.Spec
	annotations := map[string]string{v1alpha1.AnnotationConfigHash: s.hash}
	if restart, ok := s.owner.Annotations[v1alpha1.AnnotationRestart]; ok {
		annotations[v1alpha1.AnnotationRestart] = restart
	}
	waiter, scheduler := s.waiter(), s.scheduler()
	scheduler.Resources = s.resources(live)
	// A quota may ask every container for resources. Following the live scheduler's would roll the pods twice for one change.
	waiter.Resources = s.resources(nil)
	pod := corev1.PodSpec{
		InitContainers: []corev1.Container{waiter},
		Containers:     []corev1.Container{scheduler},
		Volumes: []corev1.Volume{{Name: filesVolume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: s.Files().Name, DefaultMode: new(int32(0o440))},
		}}},
		// It has no business with the cluster that it runs in.
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),

		ImagePullSecrets:  spec.ImagePullSecrets,
		NodeSelector:      labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, spec.NodeSelector),
		Tolerations:       spec.Tolerations,
		PriorityClassName: string(spec.PriorityClassName),
		Affinity:          &corev1.Affinity{PodAntiAffinity: s.spread()},
	}
	manifests.Confine(&pod)
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: s.labels(), Annotations: annotations}, Spec: pod}
}

func container(name, image string, command, args []string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, Command: command, Args: args,
		// Spelled out, since the default depends on the tag that the object was created with.
		ImagePullPolicy:          corev1.PullIfNotPresent,
		VolumeMounts:             []corev1.VolumeMount{{Name: filesVolume, MountPath: filesDir, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func (s *Scheduler) waiter() corev1.Container {
	return container("wait", s.waitImage, []string{string(manifests.ControlProgram)}, []string{"wait", "--kubeconfig=" + mounted(kubeconfigFile)})
}

func (s *Scheduler) scheduler() corev1.Container {
	c := container(schedulerContainer, s.image, s.command, s.args)
	c.Ports = []corev1.ContainerPort{{Name: portName, ContainerPort: port, Protocol: corev1.ProtocolTCP}}
	manifests.HTTPHealth(corev1.URISchemeHTTPS, port).AddTo(&c)
	return c
}

// resources are the spec's, or else those that someone may have tuned on the live container.
func (s *Scheduler) resources(live *appsv1.Deployment) corev1.ResourceRequirements {
	if given := s.owner.Spec.Resources; given != nil {
		return given.Requirements()
	}
	if live != nil {
		for _, c := range live.Spec.Template.Spec.Containers {
			if c.Name == schedulerContainer {
				return c.Resources
			}
		}
	}
	return corev1.ResourceRequirements{Requests: manifests.Requests("25m", "150Mi")}
}

// spread holds for any number of replicas, so that scaling replaces no pod. It
// counts only pods of one revision, so that a surge needs no further node or zone.
func (s *Scheduler) spread() *corev1.PodAntiAffinity {
	apart := &corev1.PodAntiAffinity{}
	for _, domain := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		term := corev1.PodAffinityTerm{LabelSelector: s.selector(), MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey}, TopologyKey: domain}
		if s.owner.Spec.Spread == v1alpha1.SpreadRequired {
			apart.RequiredDuringSchedulingIgnoredDuringExecution = append(apart.RequiredDuringSchedulingIgnoredDuringExecution, term)
		} else {
			apart.PreferredDuringSchedulingIgnoredDuringExecution = append(apart.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
		}
	}
	return apart
}
