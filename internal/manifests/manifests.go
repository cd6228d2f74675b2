// Package manifests holds the objects that Stowage needs in a cluster.
package manifests

import (
	"embed"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
)

//go:embed crds/*.yaml
var crdFiles embed.FS

// CRDs returns the definitions of Stowage's custom resources.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := crdFiles.ReadDir("crds")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(entries))
	for i, entry := range entries {
		data, err := crdFiles.ReadFile("crds/" + entry.Name())
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict(data, &crds[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
	}
	return crds, nil
}

// SchedulerRole is what the scheduler needs beyond the stock roles
// system:kube-scheduler and system:volume-scheduler.
func SchedulerRole() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SchedulerName},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"nodeinventories"}, Verbs: []string{"get", "list", "watch"}},
			{
				APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"},
				ResourceNames: []string{v1alpha1.SchedulerName}, Verbs: []string{"get", "update"},
			},
		},
	}
}
