package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/kubeconfig"
	"stowage.dev/stowage/internal/operator/target"
)

// site is the cluster that a command talks to, and one Installation's place in it.
type site struct {
	// Cluster has the Installation's namespace, and its name as the owner.
	*target.Cluster
	key client.ObjectKey
	// present and operator are nil if there are none.
	present  *v1alpha1.Installation
	operator *appsv1.Deployment
}

func (f *clusterFlags) visit(ctx context.Context, key client.ObjectKey) (*site, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	if server, err := kube.ServerVersion(ctx, config); err != nil {
		return nil, err
	} else if server.LessThan(kube.OldestKubernetes) {
		return nil, fmt.Errorf("the cluster is Kubernetes %s, and Stowage needs %s or later; upgrade it", server, kube.OldestKubernetes)
	}
	s := &site{key: key}
	if s.Cluster, err = target.New(config, key.Namespace, ""); err != nil {
		return nil, err
	}
	if err := s.findInstallation(ctx); err != nil {
		return nil, err
	}
	if s.operator, err = target.Operator(ctx, s); err != nil {
		return nil, err
	}
	uid, err := target.UID(ctx, s)
	s.Owner = target.OwnerName(uid, s.key)
	return s, err
}

func (s *site) findInstallation(ctx context.Context) error {
	var list v1alpha1.InstallationList
	if err := s.List(ctx, &list, client.InNamespace(s.key.Namespace)); err != nil && !kube.IsUnserved(err) {
		return err
	}
	matches := slices.DeleteFunc(list.Items, func(i v1alpha1.Installation) bool {
		if s.key.Name != "" {
			return i.Name != s.key.Name
		}
		return i.Spec.KubeconfigSecret != nil
	})
	switch len(matches) {
	case 0:
		s.key.Name = cmp.Or(s.key.Name, manifests.DefaultInstallation)
	case 1:
		s.present, s.key.Name = &matches[0], matches[0].Name
	default:
		return usagef("both %s and %s are Installations for this cluster; name one", matches[0].Name, matches[1].Name)
	}
	return nil
}

// resolve returns the Installation to store, and its release with the registry that the operator would assume.
func (s *site) resolve(r *installationRequest) (*v1alpha1.Installation, *v1alpha1.Release, error) {
	if s.present == nil && r.fromFile == nil && s.key.Name != manifests.DefaultInstallation {
		return nil, nil, fmt.Errorf("there is no Installation %s; check -n, or create it with -f", s.key)
	}
	wanted := r.over(s.present)
	release := wanted.Spec.Release.DeepCopy()
	if s.operator != nil {
		release.Registry = cmp.Or(release.Registry, imagesOf(s.operator).Registry)
	}
	if wanted.Spec.KubeconfigSecret == nil && s.operator != nil && s.operator.Namespace != s.key.Namespace {
		return nil, nil, usagef("Stowage's operator is in the namespace %s; give -n %[1]s", s.operator.Namespace)
	}
	return wanted, release, nil
}

func imagesOf(operator *appsv1.Deployment) *v1alpha1.Release {
	pod := operator.Spec.Template.Spec
	release := &v1alpha1.Release{ImagePullSecrets: pod.ImagePullSecrets}
	if registry, tag, ok := manifests.ControlProgram.Split(pod.Containers[0].Image); ok {
		release.Registry, release.Version = registry, tag
	}
	return release
}

// helmRelease is empty unless Helm has installed the operator.
func (s *site) helmRelease() string {
	if s.operator == nil {
		return ""
	}
	return s.operator.Annotations[manifests.AnnotationHelmRelease]
}

// targetOf returns the cluster that an Installation is for.
func (s *site) targetOf(ctx context.Context, installation *v1alpha1.Installation) (*target.Cluster, error) {
	if installation.Spec.KubeconfigSecret == nil {
		return s.Cluster, nil
	}
	found, err := kubeconfig.Read(ctx, s, installation.Namespace, installation.Spec.KubeconfigSecret)
	if err != nil {
		return nil, err
	}
	return target.New(found.REST, manifests.DefaultNamespace, s.Owner)
}
