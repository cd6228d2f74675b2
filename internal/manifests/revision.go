package manifests

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AnnotationRevision is a hash of the template that an installed pod was made
// from. Unlike Kubernetes' own hashes, it is known before the template is applied.
const AnnotationRevision = "stowage.dev/revision"

// TemplateOf returns nil unless the object is a workload.
func TemplateOf(obj client.Object) *corev1.PodTemplateSpec {
	switch workload := obj.(type) {
	case *appsv1.Deployment:
		return &workload.Spec.Template
	case *appsv1.DaemonSet:
		return &workload.Spec.Template
	}
	return nil
}

// Hash returns a short fingerprint of API values.
func Hash(values ...any) string {
	data, err := json.Marshal(values)
	utilruntime.Must(err)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
