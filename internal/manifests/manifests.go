// Package manifests holds the objects that Stowage needs in a cluster before
// its programs start.
package manifests

import (
	"embed"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// DefaultNamespace is where Stowage's own objects live.
const DefaultNamespace = "stowage-system"

// The objects that the controller makes for its webhook, and the Service that it expects.
const (
	WebhookConfiguration = "stowage"
	WebhookSecret        = "stowage-admission"
	WebhookService       = "stowage-admission"
)

//go:embed crds/*.yaml
var crdFiles embed.FS

// Objects returns the custom resource definitions, the namespace, each
// component's account with its roles, and the admission policies.
func Objects(namespace string) ([]client.Object, error) {
	objects, err := crds()
	if err != nil {
		return nil, err
	}
	objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	objects = append(objects, access(namespace)...)
	return append(objects, policies(namespace)...), nil
}

func crds() (objects []client.Object, _ error) {
	entries, err := crdFiles.ReadDir("crds")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		data, err := crdFiles.ReadFile("crds/" + entry.Name())
		if err != nil {
			return nil, err
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.UnmarshalStrict(data, crd); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		objects = append(objects, crd)
	}
	return objects, nil
}
