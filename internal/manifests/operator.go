package manifests

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// OperatorObjects returns the operator, without its definitions and its
// namespace. Of the release, only the images count.
func OperatorObjects(namespace string, release *v1alpha1.Release) []client.Object {
	c := managed(Operator, v1alpha1.ReplicatedSettings{Replicas: 1}, "operator", namespace)
	c.namespace, c.registry, c.version, c.pullSecrets = namespace, release.Registry, release.Version, release.ImagePullSecrets
	c.args = append(c.args, "--image="+c.program.Image(c.registry, c.version))
	c.requests = Requests("50m", "128Mi")
	c.mountScratch()
	deployment := c.deployment()
	deployment.Spec.Template.Spec.PriorityClassName = "" // the class comes with an Installation
	return partOf(PartOfOperator, append(operatorAccess(namespace), c.service(c.ports[0]), deployment))
}

// operatorAccess lets it write only objects of Stowage's names, and the parts of HostedSchedulers.
// Among the former are roles that it may fill as it likes, so whoever can act as it is an administrator.
func operatorAccess(namespace string) []client.Object {
	const core, ours, rbac = corev1.GroupName, v1alpha1.GroupName, rbacv1.GroupName
	kept := slices.Concat(Installable(namespace), OperatorDefinitions())
	write := []string{"create", "patch", "delete"}
	keep := func(names []string, group, resource string, more ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{allow(read, group, resource), among(names, allow(slices.Concat(write, more), group, resource))}
	}
	s := subject{string(Operator), namespace}
	return slices.Concat(
		s.withRole(slices.Concat(
			keep(namesOf[*apiextensionsv1.CustomResourceDefinition](kept), apiextensionsv1.GroupName, "customresourcedefinitions"),
			keep(namesOf[*rbacv1.ClusterRole](kept), rbac, "clusterroles", "escalate", "bind"),
			keep(namesOf[*rbacv1.ClusterRoleBinding](kept), rbac, "clusterrolebindings"),
			keep(namesOf[*rbacv1.RoleBinding](kept), rbac, "rolebindings"),
			keep(namesOf[*admissionv1.ValidatingAdmissionPolicy](kept), admissionv1.GroupName, "validatingadmissionpolicies"),
			keep(namesOf[*admissionv1.ValidatingAdmissionPolicyBinding](kept), admissionv1.GroupName, "validatingadmissionpolicybindings"),
			keep(namesOf[*schedulingv1.PriorityClass](kept), schedulingv1.GroupName, "priorityclasses"),
			hostingRules(),
			[]rbacv1.PolicyRule{
				among([]string{"system:kube-scheduler", "system:volume-scheduler"}, allow([]string{"bind"}, rbac, "clusterroles")),
				only("extension-apiserver-authentication-reader", allow([]string{"bind"}, rbac, "roles")),
				only(WebhookConfiguration, allow([]string{"get", "list", "watch", "delete"}, admissionv1.GroupName, "mutatingwebhookconfigurations")),
				only(string(Scheduler), allow([]string{"get", "delete"}, coordinationv1.GroupName, "leases")),
				only(namespace, allow([]string{"patch"}, core, "namespaces")),
				among([]string{namespace, metav1.NamespaceSystem}, allow([]string{"get"}, core, "namespaces")),

				// What depends on Stowage.
				allow([]string{"list"}, core, "nodes", "pods"),
				allow([]string{"list"}, ours, "rollouts", "nodeinventories"),

				allow([]string{"get", "list", "watch", "patch"}, ours, "installations"),
				allow([]string{"update"}, ours, "installations/status"),
				allow(read, core, "secrets"), // kubeconfigs, in any namespace
				allow([]string{"create", "patch"}, eventsv1.GroupName, "events"),
			},
		)...),
		s.role(slices.Concat(
			keep(namesOf[*corev1.ServiceAccount](kept), core, "serviceaccounts"),
			keep(namesOf[*rbacv1.Role](kept), rbac, "roles", "escalate", "bind"),
			keep(namesOf[*corev1.Service](kept), core, "services"),
			keep(namesOf[*policyv1.PodDisruptionBudget](kept), policyv1.GroupName, "poddisruptionbudgets"),
			keep(namesOf[*appsv1.Deployment](kept), appsv1.GroupName, "deployments"),
			keep(namesOf[*appsv1.DaemonSet](kept), appsv1.GroupName, "daemonsets"),
			electionRules(),
			uninstallHookRules(),
			[]rbacv1.PolicyRule{
				allow([]string{"delete"}, core, "pods"), // agents, to upgrade them
				only(WebhookSecret, allow([]string{"delete"}, core, "secrets")),
				among([]string{string(Controller), string(Autoscaler)}, allow([]string{"delete"}, coordinationv1.GroupName, "leases")),
			},
		)...),
	)
}

func namesOf[T client.Object](objects []client.Object) (names []string) {
	for _, obj := range objects {
		if _, ok := obj.(T); ok {
			names = append(names, obj.GetName())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
