package target

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

// Survey is the metadata of the objects that have Stowage's label, or one of its names.
type Survey map[Ref]*metav1.PartialObjectMetadata

// Survey finds the labelled objects, and the namespace and the webhook. [Cluster.Conflicts] adds to it.
func (c *Cluster) Survey(ctx context.Context) (Survey, error) {
	survey := Survey{}
	for _, place := range c.places() {
		list := kube.MetadataList(place.Kind)
		if err := c.List(ctx, list, client.InNamespace(place.Namespace), client.MatchingLabels{manifests.LabelPartOf: manifests.PartOfStowage}); err != nil {
			return nil, err
		}
		for i := range list.Items {
			survey[Ref{place.Kind, client.ObjectKeyFromObject(&list.Items[i])}] = &list.Items[i]
		}
	}
	return survey, c.lookUp(ctx, survey, RefOf(manifests.Namespace(c.Namespace)), webhookRef)
}

// places returns each kind and namespace that Stowage lists, as Refs without a name.
func (c *Cluster) places() (places []Ref) {
	for _, ref := range installable(c.Namespace) {
		if ref.Name = ""; ref.Kind != namespaceKind && !slices.Contains(places, ref) {
			places = append(places, ref)
		}
	}
	return places
}

func (c *Cluster) lookUp(ctx context.Context, survey Survey, refs ...Ref) error {
	for _, ref := range refs {
		if survey[ref] != nil {
			continue
		}
		found := ref.stub()
		if err := c.Get(ctx, ref.ObjectKey, found); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil {
			survey[ref] = found
		}
	}
	return nil
}

func (s Survey) refs() []Ref {
	return slices.SortedFunc(maps.Keys(s), func(a, b Ref) int { return cmp.Compare(a.String(), b.String()) })
}

// Fingerprint changes with any of the objects, their status included.
func (s Survey) Fingerprint() string {
	var versions []string
	for _, ref := range s.refs() {
		versions = append(versions, ref.String(), s[ref].ResourceVersion)
	}
	return manifests.Hash(versions)
}
