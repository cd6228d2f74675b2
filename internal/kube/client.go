// Package kube makes API clients that know Stowage's resources.
package kube

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// NewClient returns an uncached client for the built-in resources and Stowage's.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	known := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(known); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: known})
}
