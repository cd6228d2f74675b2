package manifests

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// UninstallHook names the Job with which the chart asks the operator to remove its Installation.
const UninstallHook = "stowage-uninstall"

// UninstallHookJob holds `helm uninstall` up, which would otherwise delete the operator together with
// the Installation that it has to remove. Helm waits for no other kind of hook than a Job or a pod.
// The operator manages this one, so it never has a pod, and needs no node, image or rights of its own.
func UninstallHookJob(namespace string, release *v1alpha1.Release) *batchv1.Job {
	// The API asks for a template all the same, and a cluster's policies may check it.
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: "never-run", Image: ControlProgram.Image(release.Registry, release.Version)}},
	}
	Confine(&pod)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: UninstallHook, Labels: map[string]string{LabelPartOf: PartOfOperator},
			Annotations: map[string]string{"helm.sh/hook": "pre-delete", "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"},
		},
		Spec: batchv1.JobSpec{ManagedBy: new(v1alpha1.GroupName + "/operator"), Template: corev1.PodTemplateSpec{Spec: pod}},
	}
}

func uninstallHookRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		only(UninstallHook, allow(read, batchv1.GroupName, "jobs")),
		only(UninstallHook, allow([]string{"update"}, batchv1.GroupName, "jobs/status")),
		only(DefaultInstallation, allow([]string{"delete"}, v1alpha1.GroupName, "installations")),
	}
}
