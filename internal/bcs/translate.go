package bcs

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	// stepDeadline is how long BCS waits for a step's new pods before it suspends the update.
	stepDeadline = 360 * time.Second
	// maxWaitSeconds is BCS's longest wait before a restart.
	maxWaitSeconds = 85920
	// maxNameBytes is small, since placeholders copy a name any number of times.
	maxNameBytes = 253
	nameTooLong  = "takes %d bytes, and may take %d"
)

// Translate returns the Rollout that runs the document, with the document in
// [AnnotationDocument]. Its errors are of type [*Error].
//
// application is BCS's name for the revision: the deployment's name at first,
// and NAME-vSECONDS after an update. It is a label of the pods, so another name
// makes another revision.
//
// For a document without a template, the caller has yet to say what the Rollout adopts.
func Translate(doc *Deployment, application string) (*v1alpha1.Rollout, error) {
	switch name := doc.Metadata.Name; {
	case name == "":
		return nil, place("metadata.name").refuse("is required")
	case strings.Contains(name, "."):
		return nil, place("metadata.name").refuse("cannot contain a dot")
	case len(name) > maxNameBytes:
		return nil, place("metadata.name").refuse(nameTooLong, len(name), maxNameBytes)
	case len(doc.Metadata.Namespace) > maxNameBytes:
		return nil, place("metadata.namespace").refuse(nameTooLong, len(doc.Metadata.Namespace), maxNameBytes)
	}
	restart, err := restartOf(doc.RestartPolicy)
	if err != nil {
		return nil, err
	}
	stored, err := store(doc, application)
	if err != nil {
		return nil, err
	}
	name := KubernetesName(doc.Metadata.Name)
	rollout := &v1alpha1.Rollout{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: KubernetesNamespace(doc.Metadata.Namespace), Name: name,
			Labels:      Labels(doc),
			Annotations: map[string]string{AnnotationDocument: stored},
		},
		Spec: v1alpha1.RolloutSpec{Strategy: strategyOf(doc.Spec.Strategy.RollingUpdate), Restart: restart},
	}
	if doc.Spec.Template == nil {
		return rollout, nil
	}
	if n := doc.Spec.Instance; n < 1 || n > v1alpha1.MaxReplicas {
		return nil, place("spec.instance").refuse("is %d, and must be from 1 to %d", n, v1alpha1.MaxReplicas)
	}
	rollout.Spec.Replicas = new(int32(doc.Spec.Instance))
	rollout.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{LabelDeployment: name}}
	if rollout.Spec.Template, err = templateOf(doc, application); err != nil {
		return nil, err
	}
	return rollout, nil
}

// Labels returns those that the document gives its Rollout.
func Labels(doc *Deployment) map[string]string {
	labels := map[string]string{LabelDeployment: KubernetesName(doc.Metadata.Name)}
	for _, key := range slices.Sorted(maps.Keys(doc.Metadata.Labels)) {
		if key != LabelDeployment {
			labels[labelKey(key)] = labelValue(doc.Metadata.Labels[key])
		}
	}
	return labels
}

func ownLabels(doc *Deployment, application string) map[string]string {
	return map[string]string{LabelDeployment: KubernetesName(doc.Metadata.Name), labelApplication: KubernetesName(application)}
}

func strategyOf(rolling *RollingUpdate) v1alpha1.RolloutStrategy {
	rolling = cmp.Or(rolling, &RollingUpdate{})
	pods := func(n int) *intstr.IntOrString { return new(intstr.FromInt32(clamp(n, 1, v1alpha1.MaxReplicas))) }
	return v1alpha1.RolloutStrategy{
		Order:            orderOf(rolling),
		MaxSurge:         pods(rolling.MaxSurge),
		MaxUnavailable:   pods(rolling.MaxUnavailable),
		StepInterval:     seconds(clamp(int(rolling.UpgradeDuration), 0, math.MaxInt32)),
		Manual:           rolling.RollingManually,
		ProgressDeadline: &metav1.Duration{Duration: stepDeadline},
		OnFailure:        v1alpha1.OnFailurePause,
	}
}

// orderOf takes any other order for Auto, since BCS does not check it at create.
func orderOf(rolling *RollingUpdate) v1alpha1.Order {
	if order := v1alpha1.Order(rolling.RollingOrder); order == v1alpha1.OrderCreateFirst || order == v1alpha1.OrderDeleteFirst {
		return order
	}
	return v1alpha1.OrderAuto
}

func restartOf(p RestartPolicy) (v1alpha1.Restart, error) {
	const at place = "restartPolicy"
	restart := v1alpha1.Restart{
		Policy:   cmp.Or(corev1.RestartPolicy(p.Policy), corev1.RestartPolicyOnFailure),
		Interval: seconds(clamp(p.Interval, 0, maxWaitSeconds)),
		Backoff:  seconds(clamp(p.Backoff, 0, maxWaitSeconds)),
		MaxTimes: clamp(p.MaxTimes, 0, math.MaxInt32),
	}
	if p.HostRetainTime > 0 {
		return restart, at.child("hostRetainTime").refuse("a replacement cannot be held to its host; remove it, and name the hosts in a CLUSTER constraint")
	}
	switch restart.Policy {
	case corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever:
		return restart, nil
	}
	return restart, at.child("policy").refuseAs(CodeBadTemplate, "is %q, and must be OnFailure, Always or Never", p.Policy)
}

func clamp(n, least, most int) int32 { return int32(min(max(n, least), most)) }

func seconds(n int32) metav1.Duration {
	return metav1.Duration{Duration: time.Duration(n) * time.Second}
}
