package manifests

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// rolloutRules is what the controller needs to run Rollouts.
func rolloutRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow([]string{"get", "list", "watch", "patch"}, v1alpha1.GroupName, "rollouts"),
		allow([]string{"update", "patch"}, v1alpha1.GroupName, "rollouts/status", "rollouts/finalizers"),
		allow([]string{"get", "list", "watch", "create", "patch", "delete"}, appsv1.GroupName, "controllerrevisions"),
		allow([]string{"create", "patch", "delete"}, corev1.GroupName, "pods"),
		allow([]string{"patch"}, corev1.GroupName, "pods/status", "pods/resize"),
		allow(read, v1alpha1.GroupName, "nodegroups"),
		allow(read, corev1.GroupName, "resourcequotas"),
	}
}
