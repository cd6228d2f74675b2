package manifests

import (
	"embed"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

//go:embed crds/*.yaml
var crdFiles embed.FS

// crdsByResource cannot fail but for a broken build.
var crdsByResource = sync.OnceValue(func() map[string]*apiextensionsv1.CustomResourceDefinition {
	entries, err := crdFiles.ReadDir("crds")
	utilruntime.Must(err)
	crds := map[string]*apiextensionsv1.CustomResourceDefinition{}
	for _, entry := range entries {
		data, err := crdFiles.ReadFile("crds/" + entry.Name())
		utilruntime.Must(err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		utilruntime.Must(yaml.UnmarshalStrict(data, crd))
		crds[crd.Spec.Names.Plural] = crd
	}
	return crds
})

func definitions(resources ...string) (objects []client.Object) {
	for _, resource := range resources {
		objects = append(objects, crdsByResource()[resource].DeepCopy())
	}
	return objects
}

// OperatorDefinitions returns those of the resources that the operator serves.
func OperatorDefinitions() []client.Object {
	return partOf(PartOfOperator, definitions("hostedschedulers", "installations"))
}
