package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const pageSize = 500

// IsUnserved reports whether a read failed because the cluster has no such resource, or no such object.
func IsUnserved(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// EachPage lists a resource without holding all of it. One that is not served is taken for empty.
func EachPage[L client.ObjectList](ctx context.Context, c client.Reader, empty L, visit func(L)) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(L)
		if err := c.List(ctx, page, client.Limit(pageSize), client.Continue(next)); IsUnserved(err) {
			return nil
		} else if err != nil {
			return err
		}
		visit(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// MetadataList returns an empty list, for reading only the metadata of a kind's objects.
func MetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	return list
}

// EnqueueAffected maps a change to those objects of a list that it affects. It looks
// in the changed object's namespace, or everywhere if that has none.
func EnqueueAffected[T client.Object](cache client.Reader, empty client.ObjectList, affects func(changed client.Object, listed T) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
		list := empty.DeepCopyObject().(client.ObjectList)
		if err := cache.List(ctx, list, client.InNamespace(changed.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list what a change affects")
		}
		items, _ := meta.ExtractList(list) // it is a list
		for _, item := range items {
			if listed := item.(T); affects(changed, listed) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(listed)})
			}
		}
		return requests
	})
}
