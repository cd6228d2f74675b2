package decide

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
)

// storage is a snapshot's claims and volumes. It lets the pods of a
// StatefulSet, each with a disk of its own, be of one kind.
type storage struct {
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	// singular claims are like no other: several pods use them, or a volume is reserved for them.
	singular sets.Set[types.NamespacedName]
}

func storageOf(objects []runtime.Object, pods []*corev1.Pod) storage {
	s := storage{map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}, sets.New[types.NamespacedName]()}
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *corev1.PersistentVolumeClaim:
			s.claims[types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name}] = obj
		case *corev1.PersistentVolume:
			s.volumes[obj.Name] = obj
		}
	}
	for _, pv := range s.volumes {
		if ref := pv.Spec.ClaimRef; ref != nil {
			if name := (types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}); s.claims[name] != nil && s.claims[name].Spec.VolumeName != pv.Name {
				s.singular.Insert(name)
			}
		}
	}
	users := map[types.NamespacedName]types.UID{}
	for _, pod := range pods {
		for i := range pod.Spec.Volumes {
			if name := claimOf(pod, &pod.Spec.Volumes[i]); name.Name != "" {
				if user, used := users[name]; used && user != pod.UID {
					s.singular.Insert(name)
				}
				users[name] = pod.UID
			}
		}
	}
	return s
}

// claimOf has no name for a volume of another kind.
func claimOf(pod *corev1.Pod, v *corev1.Volume) types.NamespacedName {
	name := types.NamespacedName{Namespace: pod.Namespace}
	if v.PersistentVolumeClaim != nil {
		name.Name = v.PersistentVolumeClaim.ClaimName
	} else if v.Ephemeral != nil {
		name.Name = ephemeral.VolumeClaimName(pod, v)
	}
	return name
}

// disk is what the scheduler's filters read of one attached volume. Just one of Inline, Claim, Wanted and Driver is set.
type disk struct {
	Inline *corev1.VolumeSource `json:",omitempty"`
	Claim  string               `json:",omitempty"`

	Wanted       *corev1.PersistentVolumeClaimSpec `json:",omitempty"`
	SelectedNode string                            `json:",omitempty"`

	Driver   string                     `json:",omitempty"`
	Labels   map[string]string          `json:",omitempty"`
	Affinity *corev1.VolumeNodeAffinity `json:",omitempty"`
}

func (s storage) disksOf(pod *corev1.Pod) (disks []disk) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; isAttached(*v) {
			disks = append(disks, s.diskOf(pod, v))
		}
	}
	return disks
}

func (s storage) diskOf(pod *corev1.Pod, v *corev1.Volume) disk {
	name := claimOf(pod, v)
	if name.Name == "" {
		return disk{Inline: &v.VolumeSource}
	}
	claim := s.claims[name]
	if claim == nil || s.singular.Has(name) || claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost ||
		v.Ephemeral != nil && ephemeral.VolumeIsForPod(pod, claim) != nil {
		return disk{Claim: name.Name}
	}
	if claim.Spec.VolumeName == "" {
		return disk{Wanted: &claim.Spec, SelectedNode: claim.Annotations[volume.AnnSelectedNode]}
	}
	if pv := s.volumes[claim.Spec.VolumeName]; pv != nil && pv.Spec.CSI != nil && claim.Annotations[volume.AnnBindCompleted] != "" {
		return disk{Driver: pv.Spec.CSI.Driver, Labels: pv.Labels, Affinity: pv.Spec.NodeAffinity}
	}
	return disk{Claim: name.Name}
}

// isAttached reports whether a volume comes from outside the node.
func isAttached(v corev1.Volume) bool {
	v.EmptyDir, v.HostPath, v.Image = nil, nil, nil
	v.ConfigMap, v.Secret, v.Projected, v.DownwardAPI = nil, nil, nil, nil
	return v.VolumeSource != corev1.VolumeSource{}
}
