package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// bootstrap installs Stowage's resources, roles and policies, and succeeds once
// the resources are served. It also brings a folder from an earlier release up to date.
func (s *Sandbox) bootstrap(ctx context.Context) error {
	if err := s.answers(APIServer, "/readyz")(ctx); err != nil {
		return err
	}
	c, err := s.Dir.Client()
	if err != nil {
		return err
	}
	objects := []client.Object{simnode.Role(nodesUser), ownRoleBinding(nodesUser), serversRole(cloudUser), ownRoleBinding(cloudUser)}
	if !s.config.WithoutStowage {
		objects = append(objects, openToHelm(manifests.Objects(manifests.DefaultNamespace))...)
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault, Labels: manifests.ManagedNamespaces().MatchLabels}})
	}
	for _, obj := range objects {
		if err := kube.Apply(ctx, c, obj, "stowage-sandbox"); err != nil {
			return err
		}
	}
	if s.config.WithoutStowage {
		return nil
	}
	served := func(list client.ObjectList) error { return c.List(ctx, list, client.Limit(1)) }
	return errors.Join(served(&v1alpha1.NodeInventoryList{}), served(&v1alpha1.GPUQuotaList{}), served(&v1alpha1.CPUProfileList{}),
		served(&v1alpha1.RolloutList{}), served(&v1alpha1.NodeGroupList{}), served(&v1alpha1.InstallationList{}))
}

// openToHelm lets a release called stowage adopt the operator's objects. Helm would refuse to overwrite them.
func openToHelm(objects []client.Object) []client.Object {
	for _, obj := range objects {
		if _, definition := obj.(*apiextensionsv1.CustomResourceDefinition); !definition && obj.GetLabels()[manifests.LabelPartOf] == manifests.PartOfOperator {
			obj.GetLabels()["app.kubernetes.io/managed-by"] = "Helm"
			obj.SetAnnotations(map[string]string{manifests.AnnotationHelmRelease: "stowage", "meta.helm.sh/release-namespace": manifests.DefaultNamespace})
		}
	}
	return objects
}

// ownRoleBinding gives a user the ClusterRole of the same name.
func ownRoleBinding(user string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: user},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
}
