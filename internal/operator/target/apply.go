package target

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

// FieldOwner is the same for the operator and the CLI, so that a diff shows the fields that would go.
const FieldOwner = string(manifests.Operator)

// verdict is that an object, at a resourceVersion, was as a manifest says.
type verdict struct{ manifest, resourceVersion string }

// Change is what would happen to one object. Before is nil for a new one, and After for one that goes.
type Change struct {
	Ref           Ref
	Before, After *unstructured.Unstructured
}

func (c *Cluster) manifestOf(obj client.Object) (*unstructured.Unstructured, error) {
	manifest, err := kube.Manifest(obj, c.Scheme())
	if err == nil && !RefOf(obj).holdsUsersData() && obj.GetLabels()[manifests.LabelPartOf] == manifests.PartOfStowage {
		manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{v1alpha1.AnnotationInstallation: c.Owner}))
	}
	return manifest, err
}

// apply leaves the server's answer in the manifest.
func (c *Cluster) apply(ctx context.Context, manifest *unstructured.Unstructured, options ...client.ApplyOption) error {
	ref := RefOf(manifest)
	if err := kube.ApplyManifest(ctx, c, manifest, FieldOwner, options...); err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

// Sync applies those of the objects that differ, in order, and reports whether any did.
func (c *Cluster) Sync(ctx context.Context, survey Survey, objects []client.Object) (wrote bool, _ error) {
	for _, obj := range objects {
		ref := RefOf(obj)
		manifest, err := c.manifestOf(obj)
		if err != nil {
			return wrote, err
		}
		wanted := manifests.Hash(manifest)
		if live := survey[ref]; live != nil {
			now := verdict{wanted, live.ResourceVersion}
			if c.verified[ref] == now {
				continue
			}
			if change, err := c.change(ctx, manifest); err != nil {
				return wrote, err
			} else if change == nil {
				c.verified[ref] = now
				continue
			}
		}
		log.FromContext(ctx).Info("Applying", "object", ref.String())
		if err := c.apply(ctx, manifest); err != nil {
			return wrote, err
		}
		c.verified[ref], wrote = verdict{wanted, manifest.GetResourceVersion()}, true
	}
	return wrote, nil
}

// Change returns nil if applying the object would change nothing. It fails if the cluster would refuse it.
func (c *Cluster) Change(ctx context.Context, obj client.Object) (*Change, error) {
	manifest, err := c.manifestOf(obj)
	if err != nil {
		return nil, err
	}
	return c.change(ctx, manifest)
}

func (c *Cluster) change(ctx context.Context, manifest *unstructured.Unstructured) (*Change, error) {
	ref, after := RefOf(manifest), manifest.DeepCopy()
	before, err := c.content(ctx, ref)
	if err != nil {
		return nil, err
	}
	// A new object may need a namespace or a role that is new too.
	if err := c.apply(ctx, after, client.DryRunAll); err != nil && (before != nil || !apierrors.IsNotFound(err)) {
		return nil, err
	}
	if after = kube.Content(after); equality.Semantic.DeepEqual(before, after) {
		return nil, nil
	}
	return &Change{ref, before, after}, nil
}

// content returns nil if there is no such object.
func (c *Cluster) content(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	stored, err := kube.Stored(ctx, c, ref.Kind, ref.ObjectKey)
	return kube.Content(stored), err
}

// Diff returns what syncing the objects, and then pruning, would change.
func (c *Cluster) Diff(ctx context.Context, survey Survey, objects []client.Object) (changes []Change, _ error) {
	for _, obj := range objects {
		if change, err := c.Change(ctx, obj); err != nil {
			return nil, err
		} else if change != nil {
			changes = append(changes, *change)
		}
	}
	for _, ref := range c.surplus(survey, objects) {
		if before, err := c.content(ctx, ref); err != nil {
			return nil, err
		} else if before != nil {
			changes = append(changes, Change{Ref: ref, Before: before})
		}
	}
	return changes, nil
}

// Prune deletes what the Installation has made, and is not among the objects.
func (c *Cluster) Prune(ctx context.Context, survey Survey, objects []client.Object) error {
	for _, ref := range c.surplus(survey, objects) {
		if err := c.delete(ctx, ref, survey[ref]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) surplus(survey Survey, objects []client.Object) (refs []Ref) {
	wanted := map[Ref]bool{}
	for _, obj := range objects {
		wanted[RefOf(obj)] = true
	}
	for _, ref := range survey.refs() {
		if !wanted[ref] && !ref.holdsUsersData() && ownerOf(survey[ref]) == c.Owner {
			refs = append(refs, ref)
		}
	}
	return refs
}

// delete takes only the object that was looked at.
func (c *Cluster) delete(ctx context.Context, ref Ref, seen metav1.Object) error {
	if seen.GetDeletionTimestamp() != nil {
		return nil
	}
	log.FromContext(ctx).Info("Deleting", "object", ref.String())
	delete(c.verified, ref)
	err := c.Delete(ctx, ref.stub(), client.Preconditions{UID: new(seen.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}
