package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Manifest returns the object as one would write it: with its kind, and without a status.
func Manifest(obj client.Object, known *runtime.Scheme) (*unstructured.Unstructured, error) {
	kind, err := apiutil.GVKForObject(obj, known)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	manifest := &unstructured.Unstructured{Object: content}
	manifest.SetGroupVersionKind(kind)
	return manifest, nil
}

// Apply creates the object or brings it up to date, whoever else has set its fields.
func Apply(ctx context.Context, c client.Client, obj client.Object, owner string) error {
	manifest, err := Manifest(obj, c.Scheme())
	if err != nil {
		return err
	}
	return ApplyManifest(ctx, c, manifest, owner)
}

// ApplyManifest is [Apply] for the result of [Manifest], in which it leaves the server's answer.
func ApplyManifest(ctx context.Context, c client.Writer, manifest *unstructured.Unstructured, owner string, options ...client.ApplyOption) error {
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest), append(options, client.FieldOwner(owner), client.ForceOwnership)...)
}

// Stored returns nil if the cluster has no such object.
func Stored(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(kind)
	if err := c.Get(ctx, key, stored); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return stored, nil
}

// Content returns a copy without what the server keeps for itself, so that a
// stored object can be compared with the answer to a dry run. Nil stays nil.
func Content(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	content := obj.DeepCopy()
	delete(content.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(content.Object, "metadata", field)
	}
	return content
}

// LockedPatch is a merge patch that fails if the object has changed since it was read.
func LockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
