package e2e

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

func TestDoctorBeforeAndWhileInstalling(t *testing.T) {
	t.Parallel()
	dir := apiServerWith(t, sandbox.Config{WithoutStowage: true})
	c, err := dir.Client()
	must(t, err)
	l, admin := &lab{t, c, dir, "lab"}, dir.Kubeconfig()
	// It has no address, so the API server has no kubelet to call.
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "gpu-1"}, Status: corev1.NodeStatus{
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "v1.35.0", ContainerRuntimeVersion: "containerd://2.2.0"},
		Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("9"), corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("1Gi")},
	}}
	l.create(node)

	t.Log("A fit cluster does not look broken.")
	wantText(t, mustStowage(t, "doctor", "--kubeconfig", admin), "Note: Stowage is not installed\n  Fix: Run 'stowage install'.",
		"1 of the kubelets did not tell", "0 errors and 0 warnings; 1 node, without Stowage.")

	t.Log("Somebody who may only look is told what installing takes.")
	l.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "auditor"}, Rules: []rbacv1.PolicyRule{{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"*"}}}})
	l.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "auditor"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "auditor"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "auditor"}},
	})
	report := doctorFinds(t, impersonating(t, admin, "auditor"), "Warning RBAC", "Note Installed", "Note Unchecked")
	wantText(t, report.Findings[0].Problem, "may not create customresourcedefinitions")

	t.Log("Rivals are found by their own objects.")
	var rivals []client.Object
	for _, name := range []string{"cluster-autoscaler", "karpenter-leader-election"} {
		rivals = append(rivals, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NowMicro())},
		})
	}
	rivals = append(rivals, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "cards"}, Spec: resourcev1.ResourceSliceSpec{
		Driver: "gpu.nvidia.com", NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: "p", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "gpu-0"}},
	}})
	for _, obj := range rivals {
		l.create(obj)
	}
	l.edit(node, func() { node.Labels = map[string]string{"nvidia.com/gpu.deploy.driver": "true"} })
	policy := l.nvidiaObject("v1", "ClusterPolicy", "clusterpolicies", "{driver: {enabled: true}}")
	report = doctorFinds(t, admin, "Note Installed", "Note Unchecked", "Note Autoscaler", "Note Autoscaler", "Note GPUOperator", "Note DevicePlugin")
	wantText(t, fmt.Sprint(report), "Karpenter runs", "in ClusterPolicy main, set ENABLE_AUTO_DRAIN")
	for _, obj := range rivals {
		must(t, l.Delete(t.Context(), obj))
	}

	t.Log("An NVIDIADriver that drains takes the ClusterPolicy's place.")
	l.nvidiaObject("v1alpha1", "NVIDIADriver", "nvidiadrivers", "{manager: {env: [{name: ENABLE_AUTO_DRAIN, value: 'true'}]}}")
	l.edit(policy, func() {
		must(t, unstructured.SetNestedField(policy.Object, true, "spec", "driver", "useNvidiaDriverCRD"))
	})
	doctorFinds(t, admin, "Note Installed", "Note Unchecked")

	t.Log("The agent's pod does not fit on a full node, in kube-scheduler's own words.")
	agent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: manifests.DefaultNamespace, Name: "agent"}}
	for _, obj := range manifests.Installed(manifests.DefaultNamespace, &v1alpha1.Release{Version: "v1"}) {
		must(t, kube.Apply(t.Context(), c, obj, "test"))
		if set, ok := obj.(*appsv1.DaemonSet); ok {
			agent.Labels, agent.Spec = set.Spec.Template.Labels, set.Spec.Template.Spec
			agent.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(nil, node.Name)
		}
	}
	l.edit(node, func() {
		node.Labels = map[string]string{corev1.LabelOSStable: "linux", v1alpha1.LabelManageGPUs: "true"}
	})
	eventually(t, func() error { return l.Create(t.Context(), agent) }) // admission has to see the priority class
	start(t, sandbox.KubeScheduler, "--kubeconfig="+admin, "--secure-port=0", "--leader-elect=false")
	eventually(t, func() error {
		return errors.Join(l.Get(t.Context(), client.ObjectKeyFromObject(agent), agent), unless(refusalOf(agent) != "", "the agent has not been tried"))
	})
	report = doctorFinds(t, admin, "Workload", "Workload", "Scheduler", "Webhook", "AgentPod")
	wantText(t, report.Findings[4].Problem, "the node is full (Insufficient cpu)")
}

// nvidiaObject defines one of the GPU Operator's resources, without its schema, and creates an object named main.
func (l *lab) nvidiaObject(version, kind, plural, spec string) *unstructured.Unstructured {
	l.Helper()
	l.create(&apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + ".nvidia.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "nvidia.com", Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}},
		},
	})
	obj := &unstructured.Unstructured{}
	must(l.T, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: nvidia.com/%s, kind: %s, metadata: {name: main}, spec: %s}", version, kind, spec), obj))
	eventually(l.T, func() error { return l.Create(l.Context(), obj) })
	return obj
}
