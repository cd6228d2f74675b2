package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/doctor"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

// doctorFinds waits for findings of just these checks, which are errors unless they begin with another severity.
func doctorFinds(t *testing.T, kubeconfig string, want ...string) (report doctor.Report) {
	t.Helper()
	eventually(t, func() error {
		stdout, stderr, code := stowage(t, "doctor", "--kubeconfig", kubeconfig, "-o", "json")
		report = doctor.Report{}
		if err := json.Unmarshal([]byte(stdout), &report); err != nil {
			return fmt.Errorf("%w: %s", err, stderr)
		}
		var got []string
		wantCode := 0
		for _, finding := range report.Findings {
			if got = append(got, strings.TrimPrefix(string(finding.Severity)+" "+finding.Check, "Error ")); finding.Severity == doctor.Error {
				wantCode = 1
			}
		}
		return unless(cmp.Equal(want, got) && code == wantCode, fmt.Sprintf("exit code %d; want %v in %s", code, want, stdout))
	})
	return report
}

// impersonating returns a kubeconfig for a user who has only the rights that a test gives.
func impersonating(t *testing.T, admin, user string) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(admin)
	must(t, err)
	must(t, clientcmd.ResolveLocalPaths(config))
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = user
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, path))
	return path
}

func TestDoctorFollowsAClustersHealth(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 2, 1)
	l.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "default"}})
	admin := l.dir.Kubeconfig()
	doctorFinds(t, admin, "Scheduler", "Webhook")
	startScheduler(t, "--kubeconfig="+l.dir.KubeconfigOf(sandbox.Scheduler))
	stopController := startController(t, l.dir, freeAddress(t))
	leases := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: corev1.NamespaceNodeLease}}
	l.edit(leases, func() { leases.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"} })
	doctorFinds(t, admin)

	t.Log("Cards that a device plugin offers while a pod has them from Stowage are found.")
	l.submit("share", percent(10))
	node := l.nodeNamed(l.bound("share").Spec.NodeName)
	l.edit(node, func() { delete(node.Labels, v1alpha1.LabelManageGPUs) })
	l.advertise(node.Name, map[corev1.ResourceName]int64{nvidiaGPU: 1})
	doctorFinds(t, admin, "Grants")
	stdout, _, _ := stowage(t, "doctor", "--kubeconfig", admin)
	wantText(t, stdout, "two owners: pod "+l.name+"/share", "stowage node release "+node.Name)
	l.kill("share")
	mustStowage(t, "node", "adopt", node.Name, "--kubeconfig", admin)

	t.Log("Someone else's policy is quoted, and is no error.")
	l.restrictImages("true")
	eventually(t, func() error {
		stdout, _, code := stowage(t, "doctor", "--kubeconfig", admin)
		return unless(code == 0 && strings.Contains(stdout, "images must come from registry.corp"), stdout)
	})
	wantText(t, mustStowage(t, "doctor", "--kubeconfig", admin, "--probe-image", "registry.corp/pause"), "0 errors and 0 warnings")
	must(t, l.Delete(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: l.name}}))
	doctorFinds(t, admin)

	t.Log("A user without rights is told so, and not that things are missing.")
	doctorFinds(t, impersonating(t, admin, "visitor"), "Rights", "Warning Webhook")

	t.Log("A right that a component has lost is named, also one from a stock role.")
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "stowage-scheduler-as-volume-scheduler"}}
	must(t, l.Get(t.Context(), client.ObjectKeyFromObject(binding), binding))
	l.edit(binding, func() { binding.Subjects[0].Name = "other" })
	wantText(t, doctorFinds(t, admin, "RBAC").Findings[0].Problem, "stowage-scheduler may not", "patch persistentvolumes")
	l.edit(binding, func() { binding.Subjects[0].Name = string(manifests.Scheduler) })

	stopController(syscall.SIGTERM)
	for _, obj := range []client.Object{
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "stowage-inventories"}},
		&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "nodeinventories." + v1alpha1.GroupName}},
	} {
		must(t, l.Delete(t.Context(), obj))
	}
	doctorFinds(t, admin, "Installed", "Controller", "Webhook", "Inventory")
	stdout, _, _ = stowage(t, "doctor", "--kubeconfig", admin)
	wantText(t, stdout, "customresourcedefinitions/nodeinventories.stowage.dev, validatingadmissionpolicybindings/stowage-inventories",
		"On:  "+l.node(1)+", "+l.node(2)+"\n  Fix: Run stowage-agent", "4 errors and 0 warnings; 2 of 2 nodes opted in.")
}
