package target

import (
	"path"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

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
