// Package manifests is the one source of the objects that make up Stowage in a
// cluster. The operator, the sandbox, `stowage install` and the chart all use it.
package manifests

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// DefaultNamespace is where Stowage's own objects live.
const DefaultNamespace = "stowage-system"

// DefaultInstallation is the name of the one that `stowage install` and the chart make.
const DefaultInstallation = "stowage"

// AnnotationHelmRelease is how Helm marks what it has installed.
const AnnotationHelmRelease = "meta.helm.sh/release-name"

// The labels of what this package makes.
const (
	// LabelPartOf is [PartOfStowage] on all that an Installation keeps, and
	// [PartOfOperator] on the operator's own objects.
	LabelPartOf    = "app.kubernetes.io/part-of"
	PartOfStowage  = "stowage"
	PartOfOperator = "stowage-operator"
	// LabelName is a component's [Account], and selects its pods.
	LabelName = "app.kubernetes.io/name"
)

// Objects returns what every program needs before it starts, for those who run
// the programs themselves: the definitions, the namespace, each account with its
// roles, and the admission policies.
func Objects(namespace string) []client.Object {
	return slices.Concat(
		partOf(PartOfStowage, groundwork(namespace, []Account{Scheduler, Controller, Agent, Extender, Autoscaler, Gateway})),
		partOf(PartOfOperator, slices.Concat(OperatorDefinitions(), operatorAccess(namespace))),
	)
}

// Installed returns all that an Installation keeps for a release, in the order in which to create it.
func Installed(namespace string, release *v1alpha1.Release) []client.Object {
	accounts := []Account{Scheduler, Controller, Agent}
	workloads := []client.Object{priorityClass()}
	for _, c := range components(namespace, release.DeepCopy()) {
		if !slices.Contains(accounts, c.account) {
			accounts = append(accounts, c.account)
		}
		workloads = append(workloads, c.objects()...)
	}
	for _, obj := range workloads {
		if template := TemplateOf(obj); template != nil {
			template.Annotations = map[string]string{AnnotationRevision: Hash(template)}
		}
	}
	return partOf(PartOfStowage, slices.Concat(groundwork(namespace, accounts), workloads))
}

// Installable returns one of each object that some release has. Only the names are of use.
func Installable(namespace string) []client.Object {
	return Installed(namespace, &v1alpha1.Release{Extender: &v1alpha1.ExtenderSettings{}, Autoscaler: &v1alpha1.AutoscalerSettings{}, Gateway: &v1alpha1.GatewaySettings{}})
}

func groundwork(namespace string, accounts []Account) []client.Object {
	objects := append(definitions("cpuprofiles", "gpuquotas", "nodegroups", "nodeinventories", "rollouts"), Namespace(namespace))
	for _, account := range accounts {
		objects = append(objects, account.access(namespace)...)
	}
	return slices.Concat(objects, usersRoles(), policies(namespace))
}

// The Pod Security level of Stowage's namespace.
const (
	LabelPodSecurity = "pod-security.kubernetes.io/enforce"
	Privileged       = "privileged"
)

// Namespace returns Stowage's own, which has to admit the privileged agent.
func Namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		LabelPartOf: PartOfStowage, LabelPodSecurity: Privileged,
	}}}
}

func partOf(whole string, objects []client.Object) []client.Object {
	for _, obj := range objects {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{LabelPartOf: whole}))
	}
	return objects
}
