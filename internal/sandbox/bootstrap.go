package sandbox

import (
	"context"
	"fmt"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// Client returns the administrator's client.
func (d Dir) Client() (client.WithWatch, error) {
	config, err := d.RESTConfig()
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config)
}

func (s *Sandbox) etcdListens(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, portOf(s.urls[Etcd])))
	if err != nil {
		return err
	}
	return conn.Close()
}

// bootstrap installs Stowage's resources and roles, and succeeds once they are served.
func (s *Sandbox) bootstrap(ctx context.Context) error {
	if err := s.probe(ctx, APIServer); err != nil {
		return err
	}
	c, err := s.Dir.Client()
	if err != nil {
		return err
	}
	crds, err := manifests.CRDs()
	if err != nil {
		return err
	}
	objects := append(grantRole(manifests.SchedulerRole(), user.KubeScheduler), grantRole(simnode.Role(nodesUser), nodesUser)...)
	for _, crd := range crds {
		objects = append(objects, crd)
	}
	for _, obj := range objects {
		if err := apply(ctx, c, obj); err != nil {
			return err
		}
	}
	return c.List(ctx, &v1alpha1.NodeInventoryList{}, client.Limit(1))
}

func grantRole(role *rbacv1.ClusterRole, userName string) []client.Object {
	return []client.Object{role, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: userName}},
	}}
}

// apply also brings a folder from an earlier release up to date.
func apply(ctx context.Context, c client.Client, obj client.Object) error {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	delete(content, "status")
	desired := &unstructured.Unstructured{Object: content}
	desired.SetGroupVersionKind(kind)
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(desired), client.FieldOwner("stowage-sandbox"), client.ForceOwnership)
}

func (s *Sandbox) schedulerReady(ctx context.Context) error { return s.probe(ctx, Scheduler) }

// controllersReady looks for the account without which no pod is admitted.
func (s *Sandbox) controllersReady(ctx context.Context) error {
	c, err := s.Dir.Client()
	if err != nil {
		return err
	}
	return c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
}

func (s *Sandbox) probe(ctx context.Context, component Component) error {
	config, err := s.Dir.RESTConfig()
	if err != nil {
		return err
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.urls[component]+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}
