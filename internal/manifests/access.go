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

// Account is the ServiceAccount of one component. Its roles, its lease and its workload have the same name.
type Account string

// The components' accounts.
const (
	Scheduler  Account = v1alpha1.SchedulerName
	Controller Account = "stowage-controller"
	Extender   Account = "stowage-extender"
	Agent      Account = "stowage-agent"
	Autoscaler Account = "stowage-autoscaler"
	Gateway    Account = "stowage-gateway"
	Operator   Account = "stowage-operator"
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

func only(name string, rule rbacv1.PolicyRule) rbacv1.PolicyRule { return among([]string{name}, rule) }

func among(names []string, rule rbacv1.PolicyRule) rbacv1.PolicyRule {
	rule.ResourceNames = names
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

// access returns the account, and all that gives it its rights.
func (a Account) access(namespace string) []client.Object {
	const core, ours = corev1.GroupName, v1alpha1.GroupName
	occupancy := []rbacv1.PolicyRule{allow(read, core, "nodes", "pods"), allow(read, ours, "nodeinventories", "gpuquotas")}
	s := subject{string(a), namespace}

	switch a {
	case Scheduler:
		return append(
			s.withRole(
				allow(read, ours, "nodeinventories", "gpuquotas"),
				only(string(Scheduler), allow([]string{"get", "update"}, coordinationv1.GroupName, "leases")),
			),
			s.clusterBinding(s.name+"-as-kube-scheduler", "system:kube-scheduler"),
			s.clusterBinding(s.name+"-as-volume-scheduler", "system:volume-scheduler"),
			s.binding(metav1.NamespaceSystem, "extension-apiserver-authentication-reader"),
		)
	case Controller:
		return slices.Concat(
			s.withRole(append(slices.Concat(occupancy, fitRules(), rolloutRules(), adoptionRules()),
				allow([]string{"patch"}, core, "nodes/status"),
				allow([]string{"create"}, core, "pods/eviction"),
				allow(read, ours, "cpuprofiles"),
				allow([]string{"update"}, ours, "gpuquotas/status", "cpuprofiles/status", "nodeinventories/status"),
				allow([]string{"create", "patch"}, eventsv1.GroupName, "events"),
				only(WebhookConfiguration, allow(read, admissionv1.GroupName, "mutatingwebhookconfigurations")),
			)...),
			s.clusterRole(WebhookRole, only(WebhookConfiguration, allow([]string{"create", "patch"}, admissionv1.GroupName, "mutatingwebhookconfigurations"))),
			s.role(append(electionRules(),
				only(WebhookSecret, allow(maintain, core, "secrets")),
				allow([]string{"create"}, core, "podtemplates"), // as dry runs, to validate a Rollout's template
			)...),
		)
	case Extender:
		return s.withRole(append(occupancy, allow([]string{"patch"}, core, "pods"))...)
	case Agent:
		return s.withRole(agentRules()...)
	case Autoscaler:
		return slices.Concat(s.withRole(slices.Concat(occupancy, fitRules(), autoscalerRules())...), s.role(electionRules()...))
	default: // the gateway acts as its callers
		return []client.Object{s.account()}
	}
}

// usersRoles extend the stock ones. The role admin includes edit, which includes view.
func usersRoles() []client.Object {
	const ours = v1alpha1.GroupName
	return []client.Object{
		aggregatedTo("view", allow(read, ours, "gpuquotas", "rollouts", "rollouts/status", "rollouts/scale")),
		aggregatedTo("edit",
			allow([]string{"create", "update", "patch", "delete", "deletecollection"}, ours, "rollouts"),
			// A cancel, and the approval of a step, are written to the status.
			allow([]string{"update", "patch"}, ours, "rollouts/status", "rollouts/scale"),
		),
	}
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

func (s subject) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}}
}

// withRole returns the account, and a ClusterRole of its own that is bound to it.
func (s subject) withRole(rules ...rbacv1.PolicyRule) []client.Object {
	return append([]client.Object{s.account()}, s.clusterRole(s.name, rules...)...)
}

func (s subject) clusterRole(name string, rules ...rbacv1.PolicyRule) []client.Object {
	return []client.Object{&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}, s.clusterBinding(name, name)}
}

// role gives rights in the account's own namespace.
func (s subject) role(rules ...rbacv1.PolicyRule) []client.Object {
	return []client.Object{&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}, Rules: rules}, s.binding(s.namespace, s.name)}
}

func (s subject) clusterBinding(name, role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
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
