package target

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	"stowage.dev/stowage/internal/manifests"
)

// Watch calls changed, until ctx ends, whenever something in a [Survey] may have.
func (c *Cluster) Watch(ctx context.Context, changed func()) error {
	config := rest.CopyConfig(c.Config)
	config.Timeout = 0 // it would cut the watches
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, place := range append(c.places(), webhookRef) {
		resource, _ := meta.UnsafeGuessKindToResource(place.Kind) // right for these kinds, and needs no answer from the cluster
		informer := metadatainformer.NewFilteredMetadataInformer(api, resource, place.Namespace, 0, nil, func(options *metav1.ListOptions) {
			if place.Name == "" {
				options.LabelSelector = labels.Set{manifests.LabelPartOf: manifests.PartOfStowage}.String()
			} else {
				options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, place.Name).String()
			}
		}).Informer()
		if err := informer.SetTransform(ctrlcache.TransformStripManagedFields()); err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { changed() }, UpdateFunc: func(_, _ any) { changed() }, DeleteFunc: func(any) { changed() },
		}); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	return nil
}
