package manifests

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// hostingRules cannot be confined, since users choose a HostedScheduler's name and namespace.
func hostingRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow(read, v1alpha1.GroupName, "hostedschedulers"),
		// Some clusters ask for the second of whoever writes an owner reference.
		allow([]string{"update"}, v1alpha1.GroupName, "hostedschedulers/status", "hostedschedulers/finalizers"),
		allow(read, corev1.GroupName, "configmaps"),
		allow([]string{"create", "patch", "delete"}, corev1.GroupName, "secrets"),
		allow(maintain, corev1.GroupName, "services"),
		allow(maintain, appsv1.GroupName, "deployments"),
		allow(maintain, policyv1.GroupName, "poddisruptionbudgets"),
	}
}

// mountScratch gives the operator a place for the configurations that it tries out.
func (c *component) mountScratch() {
	c.volumes = append(c.volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	c.mounts = append(c.mounts, corev1.VolumeMount{Name: "scratch", MountPath: "/tmp"})
}
