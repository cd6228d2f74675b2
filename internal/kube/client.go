// Package kube makes API clients that know Stowage's resources.
package kube

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// NewScheme returns a scheme of the built-in resources and Stowage's.
func NewScheme() *runtime.Scheme {
	known := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(known))
	return known
}

// NewClient returns an uncached client.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: NewScheme()})
}

// Config returns a component's configuration: the pod's own if both arguments
// are empty. The API server's fairness takes the place of a rate limit.
func Config(master, kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags(master, kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%w; outside a cluster, give --kubeconfig", err)
	}
	config.QPS = -1
	return config, nil
}
