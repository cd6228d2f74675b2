// Package target reads and changes the cluster that Stowage is installed in.
// The operator and the CLI share it.
package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

// Cluster is one cluster, as one Installation sees it. It is not for concurrent use.
type Cluster struct {
	client.Client
	Config *rest.Config
	// Namespace is Stowage's own.
	Namespace string
	// Owner is the value of [v1alpha1.AnnotationInstallation].
	Owner string

	// verified spares objects that have not changed another comparison.
	verified map[Ref]verdict
}

// New does not call the cluster yet.
func New(config *rest.Config, namespace, owner string) (*Cluster, error) {
	c, err := kube.NewClient(config)
	return &Cluster{Client: c, Config: config, Namespace: namespace, Owner: owner, verified: map[Ref]verdict{}}, err
}

// UID tells one cluster from another.
func UID(ctx context.Context, c client.Reader) (types.UID, error) {
	system := &corev1.Namespace{}
	err := c.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system)
	return system.UID, err
}

// Operator returns nil if the cluster has none. It goes by the operator's binding,
// since any tenant can give a Deployment its name and labels.
func Operator(ctx context.Context, c client.Reader) (*appsv1.Deployment, error) {
	binding, operator := &rbacv1.ClusterRoleBinding{}, &appsv1.Deployment{}
	if err := c.Get(ctx, client.ObjectKey{Name: string(manifests.Operator)}, binding); err != nil || len(binding.Subjects) == 0 || binding.Subjects[0].Namespace == "" {
		return nil, client.IgnoreNotFound(err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: binding.Subjects[0].Namespace, Name: string(manifests.Operator)}, operator); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return operator, nil
}

// OwnerName names an Installation of the cluster with that UID.
func OwnerName(home types.UID, installation client.ObjectKey) string {
	return path.Join(string(home), installation.Namespace, installation.Name)
}

// Ref identifies an object.
type Ref struct {
	Kind schema.GroupVersionKind
	client.ObjectKey
}

var scheme = sync.OnceValue(kube.NewScheme)

// RefOf takes an object of a known type.
func RefOf(obj client.Object) Ref {
	kind, err := apiutil.GVKForObject(obj, scheme())
	utilruntime.Must(err)
	return Ref{kind, client.ObjectKeyFromObject(obj)}
}

func (r Ref) String() string { return r.Kind.Kind + " " + path.Join(r.Namespace, r.Name) }

// stub is enough to get or delete the object.
func (r Ref) stub() *metav1.PartialObjectMetadata {
	stub := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}}
	stub.SetGroupVersionKind(r.Kind)
	return stub
}

var (
	namespaceKind  = corev1.SchemeGroupVersion.WithKind("Namespace")
	definitionKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
)

// holdsUsersData is for what outlives an Installation, and so belongs to none.
func (r Ref) holdsUsersData() bool { return r.Kind == namespaceKind || r.Kind == definitionKind }

// installable is every object that Stowage may have in a namespace, and in the cluster around it.
func installable(namespace string) (refs []Ref) {
	for _, obj := range manifests.Installable(namespace) {
		refs = append(refs, RefOf(obj))
	}
	return refs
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

// Survey is the metadata of the objects that have Stowage's label, or one of its names.
type Survey map[Ref]*metav1.PartialObjectMetadata

// Survey finds the labelled objects, and the namespace and the webhook. [Cluster.Conflicts] adds to it.
func (c *Cluster) Survey(ctx context.Context) (Survey, error) {
	survey := Survey{}
	for _, place := range c.places() {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(place.Kind)
		if err := c.List(ctx, list, client.InNamespace(place.Namespace), client.MatchingLabels{manifests.LabelPartOf: manifests.PartOfStowage}); err != nil {
			return nil, err
		}
		for i := range list.Items {
			survey[Ref{place.Kind, client.ObjectKeyFromObject(&list.Items[i])}] = &list.Items[i]
		}
	}
	return survey, c.lookUp(ctx, survey, RefOf(manifests.Namespace(c.Namespace)), webhookRef)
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

// Owners returns the Installations that keep any of the objects. There should be at most one.
func (s Survey) Owners() (owners []string) {
	for _, ref := range s.refs() {
		if owner := ownerOf(s[ref]); owner != "" && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners
}

func ownerOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationInstallation] }

// isUnclaimed is for an object of Stowage's that was applied without an Installation.
func isUnclaimed(obj metav1.Object) bool {
	return ownerOf(obj) == "" && slices.Contains([]string{manifests.PartOfStowage, manifests.PartOfOperator}, obj.GetLabels()[manifests.LabelPartOf])
}

// DescribeOwner puts an owner's name into words.
func DescribeOwner(owner string) string {
	home, key, _ := strings.Cut(owner, "/")
	return fmt.Sprintf("the Installation %s (of the cluster whose kube-system has the UID %s)", key, home)
}

// Conflicts describes which of the objects exist, and are not ours to write. It is empty if none.
func (c *Cluster) Conflicts(ctx context.Context, survey Survey, objects []client.Object) (string, error) {
	var foreign []string
	for _, obj := range objects {
		ref := RefOf(obj)
		if err := c.lookUp(ctx, survey, ref); err != nil {
			return "", err
		}
		switch live := survey[ref]; {
		case live != nil && ref.Kind == namespaceKind && !isUnclaimed(live) && cmp.Or(live.Labels[manifests.LabelPodSecurity], manifests.Privileged) != manifests.Privileged:
			foreign = append(foreign, fmt.Sprintf("the label %s=%s of the %s", manifests.LabelPodSecurity, live.Labels[manifests.LabelPodSecurity], ref))
		case live == nil || ref.holdsUsersData() || isUnclaimed(live):
		case ownerOf(live) == "":
			foreign = append(foreign, ref.String())
		case ownerOf(live) != c.Owner:
			return "Stowage in this cluster is kept by " + DescribeOwner(ownerOf(live)), nil
		}
	}
	if webhook, err := c.webhook(ctx); err != nil {
		return "", err
	} else if webhook != nil && !isOurWebhook(webhook) {
		foreign = append(foreign, webhookRef.String())
	}
	if len(foreign) == 0 {
		return "", nil
	}
	return "These are in Stowage's way, and are not its own: " + sampleOf(foreign).describe(), nil
}
