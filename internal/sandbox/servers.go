package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox/openstack"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// servers does for the simulated cloud's servers what their kubelets and agents
// would as they boot, and the cloud controller once they are gone.
type servers struct{ client.Client }

var _ openstack.Nodes = servers{}

func serversRole(name string) *rbacv1.ClusterRole {
	verbs := []string{"get", "create", "patch", "delete"}
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"nodes"}, Verbs: verbs},
			{APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"nodeinventories", "nodeinventories/status"}, Verbs: verbs},
		},
	}
}

func (s servers) Join(ctx context.Context, server openstack.Server, flavor openstack.Flavor) error {
	machine, err := machineOf(server, flavor)
	if err != nil {
		return err
	}
	if err := simnode.RegisterNode(ctx, s, machine, KubernetesVersion); !apierrors.IsAlreadyExists(err) {
		return err
	}
	node, err := s.nodeOf(ctx, server)
	if node == nil {
		klog.FromContext(ctx).Info("A server cannot join, since another node has its name", "node", machine.Node.Name)
		return err
	}
	return claim(ctx, s, node, server)
}

func (s servers) Report(ctx context.Context, server openstack.Server, flavor openstack.Flavor) error {
	node, err := s.nodeOf(ctx, server)
	if node == nil {
		return err
	}
	machine, err := machineOf(server, flavor)
	if err != nil {
		return err
	}
	return simnode.RegisterInventory(ctx, s, node, machine)
}

func (s servers) Leave(ctx context.Context, server openstack.Server) error {
	node, err := s.nodeOf(ctx, server)
	if node == nil {
		return err
	}
	// In a young cluster the garbage collector does not know of inventories yet.
	inventory := &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	return errors.Join(
		client.IgnoreNotFound(s.Delete(ctx, node, client.Preconditions{UID: &node.UID})),
		client.IgnoreNotFound(s.Delete(ctx, inventory)),
	)
}

// nodeOf is nil unless the server has a node.
func (s servers) nodeOf(ctx context.Context, server openstack.Server) (*corev1.Node, error) {
	node := &corev1.Node{}
	if err := s.Get(ctx, client.ObjectKey{Name: nodeName(server)}, node); err != nil || node.Spec.ProviderID != server.ProviderID() {
		return nil, client.IgnoreNotFound(err)
	}
	return node, nil
}

// nodeName is shorter than the server's, which a real node would have.
func nodeName(server openstack.Server) string { return input.NodeName(server.Group, server.Number) }

// markAs makes a node the server's.
func markAs(node *corev1.Node, server openstack.Server) {
	node.Spec.ProviderID, node.Labels = server.ProviderID(), labels.Merge(node.Labels, server.NodeLabels())
}

// claim makes a registered node the server's, and drops the labels of any other driver.
func claim(ctx context.Context, c client.Client, node *corev1.Node, server openstack.Server) error {
	before := client.MergeFrom(node.DeepCopy())
	for _, driver := range openstack.Drivers() {
		other := server
		other.Driver = driver
		for key := range other.NodeLabels() {
			delete(node.Labels, key)
		}
	}
	markAs(node, server)
	return c.Patch(ctx, node, before)
}
