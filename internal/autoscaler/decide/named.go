package decide

import (
	"bytes"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// namesNode reports whether the pod's node comes from its controller's template.
// Only its managed fields show that, whatever the controller: a Binding leaves
// no manager of nodeName behind, so one that has the field wrote it.
func namesNode(pod *corev1.Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) != nil && slices.ContainsFunc(pod.ManagedFields, wroteNodeName)
}

func wroteNodeName(entry metav1.ManagedFieldsEntry) bool {
	if entry.FieldsV1 == nil || !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`)) {
		return false // spares nearly all the parsing
	}
	var fields struct {
		Spec struct {
			NodeName *struct{} `json:"f:nodeName"`
		} `json:"f:spec"`
	}
	return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.NodeName != nil
}

// TrimManagedFields is a cache's transform that drops an object's managed
// fields, but for the little that [Shrink] reads of a pod's.
func TrimManagedFields(obj any) (any, error) {
	if pod, ok := obj.(*corev1.Pod); ok && namesNode(pod) {
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`)}}
	} else if meta, ok := obj.(metav1.Object); ok && meta.GetManagedFields() != nil {
		meta.SetManagedFields(nil)
	}
	return obj, nil
}
