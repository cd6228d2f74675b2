package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

func (s *Sandbox) etcdListens(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addressOf(s.urls[Etcd]))
	if err != nil {
		return err
	}
	return conn.Close()
}

// controllersReady looks for the account without which no pod is admitted.
func (s *Sandbox) controllersReady(ctx context.Context) error {
	c, err := s.Dir.Client()
	if err != nil {
		return err
	}
	return c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
}

// admissionReady tries a pod that must be routed, and one that must be refused.
// They go to a namespace that users have no reason to put limits on.
func (s *Sandbox) admissionReady(ctx context.Context) error {
	c, err := s.Dir.Client()
	if err != nil {
		return err
	}
	share := corev1.ResourceRequirements{Limits: corev1.ResourceList{v1alpha1.ResourceGPUPercent: resource.MustParse("1")}}
	routed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "probe"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe", Resources: share}}},
	}
	forged := routed.DeepCopy()
	forged.Annotations = map[string]string{v1alpha1.AnnotationGrant: "{}"}
	switch err := c.Create(ctx, routed, client.DryRunAll); {
	case err != nil:
		return err
	case routed.Spec.SchedulerName != v1alpha1.SchedulerName:
		return errors.New("the webhook is not switched on")
	case c.Create(ctx, forged, client.DryRunAll) == nil:
		return errors.New("the admission policies are not in force")
	}
	return nil
}

// answers returns a check that the component serves a path.
func (s *Sandbox) answers(component Component, path string) func(context.Context) error {
	return func(ctx context.Context) error {
		config, err := s.Dir.RESTConfig()
		if err != nil {
			return err
		}
		httpClient, err := rest.HTTPClientFor(config)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.urls[component]+path, nil)
		if err != nil {
			return err
		}
		response, err := httpClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", path, response.Status)
		}
		return nil
	}
}
