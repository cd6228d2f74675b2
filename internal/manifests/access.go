package manifests

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// Account is the ServiceAccount of one component. Its roles and its lease have the same name.
type Account string

// The components' accounts.
const (
	Scheduler  Account = v1alpha1.SchedulerName
	Controller Account = "stowage-controller"
	Extender   Account = "stowage-extender"
	Agent      Account = "stowage-agent"
	Autoscaler Account = "stowage-autoscaler"
)

// UserName is what the API server knows the account as.
func (a Account) UserName(namespace string) string {
	return serviceaccount.MakeUsername(namespace, string(a))
}

var (
	read = []string{"get", "list", "watch"}
	// Server-side apply names the object even to create it, so these can be confined to one name.
	maintain = []string{"get", "list", "watch", "create", "patch"}
)

func allow(verbs []string, group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{group}, Resources: resources}
}

func only(name string, rule rbacv1.PolicyRule) rbacv1.PolicyRule {
	rule.ResourceNames = []string{name}
	return rule
}

func electionRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow([]string{"get", "create", "update"}, coordinationv1.GroupName, "leases"),
		allow([]string{"create", "patch"}, corev1.GroupName, "events"),
	}
}

// fitRules reads what decides whether a pod fits, beside the nodes and their pods.
func fitRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow(read, corev1.GroupName, "namespaces", "persistentvolumes", "persistentvolumeclaims"),
		allow(read, storagev1.GroupName, "storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"),
		allow(read, resourcev1.GroupName, "resourceclaims", "resourceslices", "deviceclasses"),
	}
}

func access(namespace string) []client.Object {
	const core, ours = corev1.GroupName, v1alpha1.GroupName
	occupancy := []rbacv1.PolicyRule{allow(read, core, "nodes", "pods"), allow(read, ours, "nodeinventories", "gpuquotas")}
	as := func(account Account) subject { return subject{string(account), namespace} }

	return slices.Concat(
		as(Scheduler).withRole(
			allow(read, ours, "nodeinventories", "gpuquotas"),
			only(string(Scheduler), allow([]string{"get", "update"}, coordinationv1.GroupName, "leases")),
		),
		[]client.Object{
			as(Scheduler).clusterBinding("-as-kube-scheduler", "system:kube-scheduler"),
			as(Scheduler).clusterBinding("-as-volume-scheduler", "system:volume-scheduler"),
			as(Scheduler).binding(metav1.NamespaceSystem, "extension-apiserver-authentication-reader"),
		},

		as(Controller).withRole(append(slices.Concat(occupancy, fitRules(), rolloutRules(), adoptionRules()),
			allow([]string{"patch"}, core, "nodes/status"),
			allow([]string{"create"}, core, "pods/eviction"),
			allow(read, ours, "cpuprofiles"),
			allow([]string{"update"}, ours, "gpuquotas/status", "cpuprofiles/status", "nodeinventories/status"),
			allow([]string{"create", "patch"}, eventsv1.GroupName, "events"),
			only(WebhookConfiguration, allow(maintain, admissionv1.GroupName, "mutatingwebhookconfigurations")),
		)...),
		[]client.Object{
			&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(Controller)}, Rules: append(electionRules(),
				only(WebhookSecret, allow(maintain, core, "secrets")),
				allow([]string{"create"}, core, "podtemplates"), // as dry runs, to validate a Rollout's template
			)},
			as(Controller).binding(namespace, string(Controller)),
		},

		as(Extender).withRole(append(slices.Clip(occupancy), allow([]string{"patch"}, core, "pods"))...),

		as(Agent).withRole(agentRules()...),

		as(Autoscaler).withRole(slices.Concat(occupancy, fitRules(), autoscalerRules())...),
		[]client.Object{
			&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(Autoscaler)}, Rules: electionRules()},
			as(Autoscaler).binding(namespace, string(Autoscaler)),
		},

		// The stock role admin includes edit, which includes view.
		[]client.Object{
			aggregatedTo("view", allow(read, ours, "gpuquotas", "rollouts", "rollouts/status", "rollouts/scale")),
			aggregatedTo("edit",
				allow([]string{"create", "update", "patch", "delete", "deletecollection"}, ours, "rollouts"),
				// A cancel, and the approval of a step, are written to the status.
				allow([]string{"update", "patch"}, ours, "rollouts/status", "rollouts/scale"),
			),
		},
	)
}

// aggregatedTo adds to a stock role.
func aggregatedTo(role string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "stowage-" + role, Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-" + role: "true"}},
		Rules:      rules,
	}
}

// subject is a ServiceAccount.
type subject struct{ name, namespace string }

// withRole returns the account, and a ClusterRole of its own that is bound to it.
func (s subject) withRole(rules ...rbacv1.PolicyRule) []client.Object {
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Rules: rules},
		s.clusterBinding("", s.name),
	}
}

func (s subject) clusterBinding(suffix, role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: s.name + suffix},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   s.subjects(),
	}
}

func (s subject) binding(namespace, role string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
		Subjects:   s.subjects(),
	}
}

func (s subject) subjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.namespace, Name: s.name}}
}
