package whatif

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"stowage.dev/stowage/api/v1alpha1"
)

// UsualMaxPods is the kubelet's default.
const UsualMaxPods = 110

// NewNode returns a ready node of a group, as its template describes it. The
// result shares the template's slices, and must not be changed in place.
func NewNode(template *v1alpha1.ResolvedNode, group, name string) (*corev1.Node, *v1alpha1.NodeInventory) {
	allocatable := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(UsualMaxPods, resource.DecimalSI)}
	maps.Copy(allocatable, template.Allocatable)
	capacity := maps.Clone(allocatable)
	maps.Copy(capacity, template.Capacity)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(template.Labels, labels.Set{corev1.LabelHostname: name, v1alpha1.LabelNodeGroup: group})},
		Spec:       corev1.NodeSpec{Taints: template.Taints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	// A template may be a copy of a real node, and a pod may ask for one of that node's cards by name.
	gpus := slices.Clone(template.GPUs)
	for i := range gpus {
		gpus[i].UUID = name + "#" + strconv.Itoa(i)
	}
	return node, &v1alpha1.NodeInventory{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     v1alpha1.NodeInventoryStatus{GPUs: gpus, CPUTopology: template.CPUTopology, CPUPools: template.CPUPools},
	}
}
