//go:build realtools && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
)

func TestRealOldestKubernetesRunsStowage(t *testing.T) {
	t.Parallel()
	p := newPlainCluster(t, realControlPlane(t), 1)
	config, err := p.dir.RESTConfig()
	must(t, err)
	// The release's own version, which emulation does not change.
	server, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	must(t, err)
	if got := version.MustParse(server.GitVersion); got.Minor() != kube.OldestKubernetes.Minor() {
		t.Fatalf("the API server is %s, want %s", got, kube.OldestKubernetes)
	}

	wantText(t, p.admin(0, "install", "--version", "v1"), "Stowage v1 is installed")
	p.runsShare("share")
	if pod := p.run("plain", scheduledBy("")); pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		t.Errorf("a pod that asks nothing of Stowage was placed by %s", pod.Spec.SchedulerName)
	}

	// A server stores a policy that it cannot evaluate, and tells only in the status.
	for _, obj := range allOfStowage() {
		if policy, ok := obj.(*admissionv1.ValidatingAdmissionPolicy); ok {
			eventually(t, func() error {
				checked := p.exists(policy) && policy.Status.TypeChecking != nil
				return unless(checked && len(policy.Status.TypeChecking.ExpressionWarnings) == 0, fmt.Sprint(policy.Name, " is not found sound: ", policy.Status.TypeChecking))
			})
		}
	}
	pod := p.pod("share")
	before := client.MergeFrom(pod.DeepCopy())
	delete(pod.Annotations, v1alpha1.AnnotationGrant)
	if err := p.Patch(t.Context(), pod, before); !apierrors.IsForbidden(err) {
		t.Errorf("removing a grant: got %v, want it forbidden", err)
	}

	p.kill("share")
	p.setManageGPUs(p.node(1), "false")
	wantText(t, p.admin(0, "uninstall"), "Stowage is removed")
}

func TestRealOldestSchedulerLoadsAnImportedPolicy(t *testing.T) {
	t.Parallel()
	var imported corev1.ConfigMap
	must(t, yaml.Unmarshal([]byte(mustStowage(t, "import", "../../internal/scheduler/policy/testdata/regions.yaml")), &imported))
	file := writeFile(t, "%sclientConnection: {kubeconfig: %q}", imported.Data["config.yaml"], shared.Kubeconfig())
	// With this flag it builds its profiles, and ends.
	written := filepath.Join(t.TempDir(), "config.yaml")
	if output, err := exec.CommandContext(t.Context(), realTool(t, "kube-scheduler"), "--config", file, "--secure-port=0", "--write-config-to", written).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	loaded, err := os.ReadFile(written)
	must(t, err)
	wantText(t, string(loaded), "- name: '*'")
}
