package kube

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Define applies custom resource definitions, and waits until the client can use them.
func Define(ctx context.Context, c client.Client, definitions []client.Object, owner string, patience time.Duration) error {
	for _, definition := range definitions {
		if err := Apply(ctx, c, definition, owner); err != nil {
			return err
		}
	}
	for _, definition := range definitions {
		if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(definition), crd); err != nil {
				return false, err
			}
			_, unmapped := c.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, crd.Spec.Versions[0].Name)
			return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && unmapped == nil, nil
		}); err != nil {
			return fmt.Errorf("waiting for the cluster to serve %s: %w", definition.GetName(), err)
		}
	}
	return nil
}
