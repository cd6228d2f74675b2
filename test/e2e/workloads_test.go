package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// controlPods returns the pod of each Deployment that Stowage can have.
func controlPods() map[manifests.Account]*corev1.PodSpec {
	release := &v1alpha1.Release{
		Version:    "v1",
		Extender:   &v1alpha1.ExtenderSettings{TLSSecret: "tls"},
		Gateway:    &v1alpha1.GatewaySettings{ClusterID: "$(cluster)", TLSSecret: "tls"},
		Autoscaler: &v1alpha1.AutoscalerSettings{ClusterName: openstack.ClusterName, CloudConfigSecret: v1alpha1.CloudConfigSecret{Name: "cloud"}},
	}
	pods := map[manifests.Account]*corev1.PodSpec{}
	for _, obj := range slices.Concat(manifests.Installed(manifests.DefaultNamespace, release), manifests.OperatorObjects(manifests.DefaultNamespace, release)) {
		if template, account := manifests.TemplateOf(obj), manifests.Account(obj.GetName()); template != nil && account != manifests.Agent {
			pods[account] = &template.Spec
		}
	}
	return pods
}

func TestEveryPodButTheAgentIsRestricted(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, shared)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	l.edit(namespace, func() { namespace.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"} })
	admit := func(spec *corev1.PodSpec) error {
		spec.ServiceAccountName, spec.PriorityClassName = "", ""
		return l.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "tried"}, Spec: *spec}, client.DryRunAll)
	}
	eventually(t, func() error {
		err := admit(&l.newPod("ordinary").Spec)
		return unless(strings.Contains(fmt.Sprint(err), "violates PodSecurity"), fmt.Sprint("the standard is not enforced: ", err))
	})
	for account, spec := range controlPods() {
		if err := admit(spec); err != nil || !*spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
			t.Errorf("%s is refused, or can write to its root: %v", account, err)
		}
	}
}

// The sandbox gives its processes flags of its own, so this is where the rendered ones are run.
func TestEveryDeploymentsCommandLineStartsAndPassesItsProbes(t *testing.T) {
	t.Parallel()
	l := namespaceIn(t, apiServer(t, ""))
	secret := func(name string, files map[string]string) {
		object := &corev1.Secret{ObjectMeta: own(manifests.Account(name)), Data: map[string][]byte{}}
		for key, path := range files {
			data, err := os.ReadFile(path)
			must(t, err)
			object.Data[key] = data
		}
		l.create(object)
	}
	pki := filepath.Join(string(l.dir), "pki")
	secret("tls", map[string]string{"tls.crt": pki + "/serving.crt", "tls.key": pki + "/serving.key", "ca.crt": pki + "/ca.crt"})
	secret("cloud", map[string]string{"cloud.conf": shared.CloudConf()})

	pods := controlPods()
	for account, component := range map[manifests.Account]sandbox.Component{
		manifests.Scheduler: sandbox.Scheduler, manifests.Controller: sandbox.Controller, manifests.Extender: sandbox.Extender,
		manifests.Gateway: sandbox.Gateway, manifests.Autoscaler: sandbox.Autoscaler, manifests.Operator: sandbox.Operator,
	} {
		t.Run(string(account), func(t *testing.T) {
			container := &pods[account].Containers[0]
			probe := container.ReadinessProbe
			flags, probed := onLoopback(t, container, probe)
			kubeconfig := l.dir.KubeconfigOf(component)
			if account == manifests.Scheduler {
				_, port, _ := net.SplitHostPort(probed)
				flags = append(flags, "--bind-address=127.0.0.1", "--secure-port="+port, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig)
			}
			run := mountPod(t, l, manifests.DefaultNamespace, pods[account]).start(container.Name, append(flags, "--kubeconfig="+kubeconfig)...)
			run.awaitProbes(probed)
			eventually(t, func() error {
				connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", probed)
				if err != nil {
					return err
				}
				return connection.Close()
			})
			if code := run.stop(); code != 0 {
				t.Errorf("it exits with %d when its pod is deleted", code)
			}
		})
	}
}

// onLoopback moves each address of a container's to a free port, and says where the probe's has gone.
func onLoopback(t *testing.T, container *corev1.Container, probe *corev1.Probe) (flags []string, probed string) {
	t.Helper()
	var port string
	if probe.HTTPGet != nil {
		port = probe.HTTPGet.Port.String()
	} else {
		port = probe.TCPSocket.Port.String()
	}
	probed = freeAddress(t)
	for _, arg := range container.Args {
		if flag, value, _ := strings.Cut(arg, "=:"); value == port {
			flags = append(flags, flag+"="+probed)
		} else if value != "" {
			flags = append(flags, flag+"="+freeAddress(t))
		}
	}
	return flags, probed
}
