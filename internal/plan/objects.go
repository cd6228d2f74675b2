package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/input"
)

// objects is what a cluster has beside its nodes and pods, by type and name.
type objects map[reflect.Type]map[client.ObjectKey]client.Object

// applied returns the cluster's objects as applying the manifests leaves them.
func applied(cluster *Cluster, manifests *input.Manifests) objects {
	all := objects{}
	for _, obj := range cluster.snapshot.Context {
		all.put(obj.(client.Object))
	}
	for _, quota := range cluster.snapshot.Quotas {
		all.put(quota)
	}
	for _, given := range manifests.Context {
		obj := given.DeepCopyObject().(client.Object)
		switch present := all[reflect.TypeOf(obj)][client.ObjectKeyFromObject(obj)].(type) {
		case *corev1.PersistentVolume, *corev1.PersistentVolumeClaim:
			continue // it stays bound as it is
		case *corev1.Namespace:
			obj.SetLabels(labels.Merge(present.Labels, obj.GetLabels()))
		}
		all.put(obj)
	}
	return all
}

func (all objects) put(obj client.Object) {
	kind := reflect.TypeOf(obj)
	if all[kind] == nil {
		all[kind] = map[client.ObjectKey]client.Object{}
	}
	all[kind][client.ObjectKeyFromObject(obj)] = obj
}

// get returns nil if there is no such object.
func get[T client.Object](all objects, namespace, name string) T {
	found, _ := all[reflect.TypeFor[T]()][client.ObjectKey{Namespace: namespace, Name: name}].(T)
	return found
}

// list is in order of name.
func list[T client.Object](all objects, namespace string) (found []T) {
	for obj := range maps.Values(all[reflect.TypeFor[T]()]) {
		if obj.GetNamespace() == namespace {
			found = append(found, obj.(T))
		}
	}
	slices.SortFunc(found, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}
