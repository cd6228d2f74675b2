package input

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"
)

const claimKind = "PersistentVolumeClaim"

// MountClaims gives a StatefulSet's pod a volume for each claim template, and
// returns the claims that its controller would make. The pod may be a shallow copy.
func (d *Declared) MountClaims(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, template := range d.Claims {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name, claim.ResourceVersion = pod.Namespace, template.Name+"-"+pod.Name, "1"
		coredefaults.SetObjectDefaults_PersistentVolumeClaim(claim)
		claims = append(claims, claim)
		pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Name == template.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name:         template.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}},
		})
	}
	return claims
}

func (w *Workload) addClaims(d *Declared, pod *corev1.Pod) {
	for _, claim := range d.MountClaims(pod) {
		ref := refTo(claimKind, claim)
		if _, given := w.seen[ref]; !given {
			w.seen[ref], w.Context = d.From, append(w.Context, claim)
		}
	}
}

// settleClaims does, once all is read, what a cluster does for a new claim: it
// gives it the default class, and a provisioner. Manifests seldom bring their
// StorageClass, and without one no pod with a claim could be placed.
func (w *Workload) settleClaims() {
	const noClass = "none-given"
	classes, defaultClass := map[string]bool{}, ""
	for _, obj := range w.Context {
		switch obj := obj.(type) {
		case *storagev1.StorageClass:
			if classes[obj.Name] = true; storageutil.IsDefaultAnnotation(obj.ObjectMeta) {
				defaultClass = obj.Name
			}
		case *corev1.PersistentVolume:
			obj.Spec.StorageClassName = cmp.Or(obj.Spec.StorageClassName, noClass)
		}
	}
	assumed := map[string]runtime.Object{}
	for _, obj := range w.Context {
		claim, ok := obj.(*corev1.PersistentVolumeClaim)
		if !ok {
			continue
		}
		class := cmp.Or(ptr.Deref(claim.Spec.StorageClassName, defaultClass), noClass)
		claim.Spec.StorageClassName = &class
		claim.UID = cmp.Or(claim.UID, types.UID(claim.Namespace+"/"+claim.Name))
		if claim.Spec.VolumeName != "" {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		} else if !classes[class] {
			w.Notes.add(w.seen[refTo(claimKind, claim)],
				"assumed that a claim's volume can be made on any node, since its StorageClass is not given")
			assumed[class] = &storagev1.StorageClass{
				ObjectMeta:  metav1.ObjectMeta{Name: class},
				Provisioner: "assumed", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			}
		}
	}
	w.Context = slices.AppendSeq(w.Context, maps.Values(assumed))
}
