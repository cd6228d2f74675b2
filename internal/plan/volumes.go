package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/internal/input"
)

// volumesOf returns the volumes that bear on where a pod can go, once its claims have been made.
func (p *planner) volumesOf(pod *corev1.Pod, of *input.Declared) []corev1.Volume {
	for _, claim := range of.MountClaims(pod) {
		if get[*corev1.PersistentVolumeClaim](p.objects, claim.Namespace, claim.Name) == nil {
			p.objects.put(claim)
		}
	}
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil || p.settleClaim(pod.Namespace, v.PersistentVolumeClaim.ClaimName) {
			return false
		}
		p.note("a volume that does not exist yet, and is not made for the pod's node, is assumed to suit every node")
		return true
	})
}

// settleClaim does to a claim what a cluster does before it schedules the pod. It
// reports false if the claim's volume is beyond knowing, as the scheduler would refuse that.
func (p *planner) settleClaim(namespace, name string) bool {
	claim := get[*corev1.PersistentVolumeClaim](p.objects, namespace, name)
	switch {
	case claim == nil:
		return !p.cluster.fromFile
	case claim.Status.Phase == corev1.ClaimBound && !p.cluster.fromFile:
		return true
	}
	claim = claim.DeepCopy()
	claim.UID = cmp.Or(claim.UID, types.UID(namespace+"/"+name))
	p.objects.put(claim)
	if claim.Spec.VolumeName != "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		return get[*corev1.PersistentVolume](p.objects, "", claim.Spec.VolumeName) != nil
	}
	for _, class := range list[*storagev1.StorageClass](p.objects, "") {
		if claim.Spec.StorageClassName == nil && storageutil.IsDefaultAnnotation(class.ObjectMeta) {
			claim.Spec.StorageClassName = &class.Name
		}
	}
	class := get[*storagev1.StorageClass](p.objects, "", ptr.Deref(claim.Spec.StorageClassName, ""))
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}
