package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/plan"
)

func TestAPlanIsWhatTheAutoscalerThenDoes(t *testing.T) {
	t.Parallel()
	// The taint keeps other tests' pods from buying these nodes.
	const taint = ", taints: [{key: planned, effect: NoSchedule}]"
	f := newFarm(t, shared).addGroup("cheap", 1, 1.2, t4s(2)+taint).addGroup("dear", 0, 5, t4s(4)+taint)
	kubeconfig := f.kubeconfigThatOnlyLists()
	deployment := func(replicas int32, ask podOption) *appsv1.Deployment {
		template := f.template("web", ask, f.here, scheduledBy(""), func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "planned", Operator: corev1.TolerationOpExists}}
		})
		return &appsv1.Deployment{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: "web"},
			Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template},
		}
	}
	planFor := func(of *appsv1.Deployment, wantCode int, want plan.Tally, wantCost float64) (got plan.Plan) {
		t.Helper()
		manifest, err := json.Marshal(of)
		path := filepath.Join(t.TempDir(), "web.json")
		must(t, err)
		must(t, os.WriteFile(path, manifest, 0o600))
		stdout, stderr, code := stowage(t, "plan", "-f", path, "--kubeconfig", kubeconfig, "-n", f.name, "-o", "json")
		if err := json.Unmarshal([]byte(stdout), &got); err != nil || code != wantCode || got.Tally != want || got.HourlyCost != wantCost {
			t.Fatalf("want exit code %d, %+v and a cost of %g; got %d:\n%s%s", wantCode, want, wantCost, code, stdout, stderr)
		}
		return got
	}

	web := deployment(7, percent(40))
	bought := planFor(web, 0, plan.Tally{Pods: 7, FitNow: 4, OnNewNodes: 3}, 1.2).Purchases
	if len(bought) != 1 || bought[0].Group != f.named("cheap") || bought[0].Nodes != 1 {
		t.Fatalf("it would buy %+v", bought)
	}

	applied := web.DeepCopy()
	applied.Namespace = f.name
	f.create(applied)
	eventually(t, func() error {
		must(t, f.Get(t.Context(), client.ObjectKeyFromObject(applied), applied))
		return unless(applied.Status.ReadyReplicas == 7, fmt.Sprint(applied.Status.ReadyReplicas, " pods are ready"))
	})
	f.wantResizes("cheap", 2)
	f.wantResizes("dear")

	planFor(web, 0, plan.Tally{Pods: 7, Running: 7}, 0)
	planFor(deployment(8, percent(40)), 0, plan.Tally{Pods: 8, Running: 7, FitNow: 1}, 0)
	unmanaged := planFor(deployment(1, limit(nvidiaGPU, "1")), 1, plan.Tally{Pods: 1, NeverFit: 1}, 0)
	wantText(t, unmanaged.Workloads[0].Refusals[0].Message, "label namespace "+f.name)
}

// kubeconfigThatOnlyLists is that of a user who can list everything, and do nothing else.
func (l *lab) kubeconfigThatOnlyLists() string {
	l.Helper()
	name := metav1.ObjectMeta{Name: l.name + "-lister"}
	role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list"}}}}
	l.create(role)
	l.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name.Name}},
	})
	lister := l.userWith(name.Name, rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name})
	eventually(l.T, func() error { return lister.List(l.Context(), &corev1.NamespaceList{}) })

	config, err := clientcmd.LoadFromFile(l.dir.Kubeconfig())
	must(l.T, err)
	must(l.T, clientcmd.ResolveLocalPaths(config))
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = name.Name
	path := filepath.Join(l.TempDir(), "kubeconfig")
	must(l.T, clientcmd.WriteToFile(*config, path))
	return path
}
