// Package target reads and changes the cluster that Stowage is installed in.
// The operator and the CLI share it.
package target

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
