package hosted

import (
	"bytes"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

// sync applies those of the objects that differ, once it knows that the cluster takes them all.
func (r *reconciler) sync(ctx context.Context, owner *v1alpha1.HostedScheduler, objects []client.Object) error {
	var changed []*unstructured.Unstructured
	for _, obj := range objects {
		manifest, err := kube.Manifest(obj, r.live.Scheme())
		if err != nil {
			return err
		}
		if differs, err := r.differs(ctx, owner, manifest); err != nil {
			return err
		} else if differs {
			changed = append(changed, manifest)
		}
	}
	for _, manifest := range changed {
		log.FromContext(ctx).Info("Applying", "kind", manifest.GetKind(), "object", manifest.GetName())
		if err := r.apply(ctx, manifest); err != nil {
			return err
		}
	}
	return nil
}

// differs also ties the manifest to the object that it has looked at, unless it is tied already.
func (r *reconciler) differs(ctx context.Context, owner *v1alpha1.HostedScheduler, manifest *unstructured.Unstructured) (bool, error) {
	before, err := kube.Stored(ctx, r.live, manifest.GroupVersionKind(), client.ObjectKeyFromObject(manifest))
	if err != nil {
		return false, err
	}
	if before != nil && !metav1.IsControlledBy(before, owner) {
		return false, render.Refuse(v1alpha1.ReasonNameTaken,
			"The %s %s is not this HostedScheduler's; delete it, or give the HostedScheduler another name", before.GetKind(), before.GetName())
	}
	if before != nil && manifest.GetResourceVersion() == "" {
		manifest.SetResourceVersion(before.GetResourceVersion())
	}
	pair := manifests.Hash(before, manifest)
	if _, known := r.alike.Get(pair); known {
		return false, nil
	}
	after := manifest.DeepCopy()
	if err := r.apply(ctx, after, client.DryRunAll); err != nil {
		return false, err
	}
	if !equality.Semantic.DeepEqual(kube.Content(before), kube.Content(after)) {
		return true, nil
	}
	r.alike.Add(pair, struct{}{})
	return false, nil
}

// apply leaves the server's answer in the manifest.
func (r *reconciler) apply(ctx context.Context, manifest *unstructured.Unstructured, options ...client.ApplyOption) error {
	err := kube.ApplyManifest(ctx, r.live, manifest, string(manifests.Operator), options...)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return render.Refuse(v1alpha1.ReasonRefused, "This cluster refuses the %s %s: %v", manifest.GetKind(), manifest.GetName(), err)
	}
	return err
}

// dropForgery deletes the files if someone has put others in their place. Being immutable, they cannot be patched back.
func (r *reconciler) dropForgery(ctx context.Context, owner *v1alpha1.HostedScheduler, files *corev1.Secret) error {
	present := &corev1.Secret{}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(files), present)
	if err == nil && metav1.IsControlledBy(present, owner) && !maps.EqualFunc(present.Data, files.Data, bytes.Equal) {
		err = r.live.Delete(ctx, present, client.Preconditions{UID: &present.UID})
	}
	return client.IgnoreNotFound(err)
}

// prune deletes the files of earlier revisions.
func (r *reconciler) prune(ctx context.Context, owner *v1alpha1.HostedScheduler, current string) error {
	secrets := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := r.cached.List(ctx, secrets, client.InNamespace(owner.Namespace), client.MatchingLabels(render.Selector(owner))); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if secret.Name != current && metav1.IsControlledBy(&secret, owner) {
			if err := r.live.Delete(ctx, &secret, client.Preconditions{UID: &secret.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
