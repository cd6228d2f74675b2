package render

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

const portName = "metrics"

// Selector is that of a HostedScheduler's parts and pods. It cannot change between releases.
func Selector(owner *v1alpha1.HostedScheduler) labels.Set {
	return labels.Set{v1alpha1.LabelHostedScheduler: owner.Name}
}

// Files returns the Secret that the pods mount. Other content has another name, so
// that an old pod keeps its own files, across restarts too, for as long as it is needed.
func (s *Scheduler) Files() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: s.meta("-" + s.hash), Immutable: new(true), Data: s.files}
}

// Objects returns all the parts, in the order in which to apply them. live is the present Deployment, or nil.
func (s *Scheduler) Objects(live *appsv1.Deployment) []client.Object {
	return []client.Object{
		s.Files(),
		&corev1.Service{ObjectMeta: s.meta("-metrics"), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: Selector(s.owner),
			Ports: []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromString(portName)}},
		}},
		manifests.DisruptionBudget(s.meta(""), s.selector()),
		s.deployment(live),
	}
}

func (s *Scheduler) deployment(live *appsv1.Deployment) *appsv1.Deployment {
	spec := &s.owner.Spec
	deployment := &appsv1.Deployment{ObjectMeta: s.meta(""), Spec: appsv1.DeploymentSpec{
		Replicas: new(ptr.Deref(spec.Replicas, 2)), Selector: s.selector(), Template: s.template(live), RevisionHistoryLimit: new(int32(2)),
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge:       intstr.ValueOrDefault(spec.Strategy.MaxSurge, intstr.FromInt32(1)),
			MaxUnavailable: intstr.ValueOrDefault(spec.Strategy.MaxUnavailable, intstr.FromInt32(0)),
		}},
	}}
	if live != nil {
		deployment.ResourceVersion = live.ResourceVersion // or resources that were tuned since would be undone
	}
	return deployment
}

func (s *Scheduler) meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: s.owner.Namespace, Name: s.owner.Name + suffix, Labels: s.labels(),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s.owner, v1alpha1.GroupVersion.WithKind("HostedScheduler"))},
	}
}

func (s *Scheduler) labels() labels.Set {
	return labels.Merge(Selector(s.owner), labels.Set{manifests.LabelName: "stowage-hosted-scheduler"})
}

func (s *Scheduler) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: Selector(s.owner)}
}
