package manifests

import (
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// The objects by which a running cluster-autoscaler shows.
const (
	ClusterAutoscalerLease  = "cluster-autoscaler"
	ClusterAutoscalerStatus = "cluster-autoscaler-status"
)

func autoscalerRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow([]string{"get", "list", "watch", "create"}, v1alpha1.GroupName, "nodegroups"),
		allow([]string{"update"}, v1alpha1.GroupName, "nodegroups/status"),
		allow(read, v1alpha1.GroupName, "cpuprofiles"),
		allow(read, appsv1.GroupName, "daemonsets"),
		allow(read, policyv1.GroupName, "poddisruptionbudgets"),
		allow([]string{"patch", "delete"}, corev1.GroupName, "nodes"),
		allow([]string{"create"}, corev1.GroupName, "pods/eviction"),
		allow([]string{"create", "patch"}, eventsv1.GroupName, "events"),
		// A list that selects by name passes these, in whichever namespace the object is.
		only(ClusterAutoscalerLease, allow([]string{"list"}, coordinationv1.GroupName, "leases")),
		only(ClusterAutoscalerStatus, allow([]string{"list"}, corev1.GroupName, "configmaps")),
	}
}
