package step

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// Objects returns those of a release. One that has been healthy keeps the pods
// that it had then, so a new operator restarts nothing, and a rollback is to what did work.
func Objects(namespace string, release *v1alpha1.Release, status *v1alpha1.InstallationStatus) []client.Object {
	objects := manifests.Installed(namespace, release)
	if equality.Semantic.DeepEqual(status.LastHealthy, release) {
		for _, obj := range objects {
			if kept, ok := status.LastHealthyPods[obj.GetName()]; ok && manifests.TemplateOf(obj) != nil {
				kept.DeepCopyInto(manifests.TemplateOf(obj))
			}
		}
	}
	return objects
}

func templatesOf(objects []client.Object) map[string]corev1.PodTemplateSpec {
	templates := map[string]corev1.PodTemplateSpec{}
	for _, obj := range objects {
		if template := manifests.TemplateOf(obj); template != nil {
			templates[obj.GetName()] = *template.DeepCopy()
		}
	}
	return templates
}
