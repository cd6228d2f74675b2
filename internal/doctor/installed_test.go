package doctor

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// deployed is healthy, with the shipped workloads and the operator. The first of its own pods are the agents, by node.
func deployed() *Snapshot {
	s, release := healthy(), &v1alpha1.Release{Version: "v1"}
	for _, obj := range slices.Concat(manifests.Installed(s.Namespace, release), manifests.OperatorObjects(s.Namespace, release)) {
		switch obj := obj.(type) {
		case *appsv1.Deployment:
			obj.Status.ReadyReplicas = *obj.Spec.Replicas
			s.Deployments = append(s.Deployments, *obj)
		case *appsv1.DaemonSet:
			s.DaemonSets = append(s.DaemonSets, *obj)
			for _, node := range s.Nodes {
				addPod(s, &obj.Spec.Template).Spec.NodeName = node.Name
			}
		}
	}
	return s
}

func addPod(s *Snapshot, template *corev1.PodTemplateSpec) *corev1.Pod {
	s.OwnPods = append(s.OwnPods, corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy(), Status: corev1.PodStatus{
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}})
	return &s.OwnPods[len(s.OwnPods)-1]
}

func waiting(reason string) corev1.PodStatus {
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Image: "the-image", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "why"}}}}}
}

func installation(s *Snapshot, phase v1alpha1.InstallationPhase) *v1alpha1.Installation {
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: "its own words"}
	if phase == v1alpha1.InstallationRunning {
		ready.Status = metav1.ConditionTrue
	}
	s.Installations = []v1alpha1.Installation{{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "stowage"}, Status: v1alpha1.InstallationStatus{Phase: phase, Conditions: []metav1.Condition{ready}},
	}}
	return &s.Installations[0]
}

func unbind(s *Snapshot, name manifests.Account) {
	s.Access.ClusterRoleBindings = slices.DeleteFunc(s.Access.ClusterRoleBindings, func(b rbacv1.ClusterRoleBinding) bool { return b.Name == string(name) })
}

func dropAccount(s *Snapshot, name manifests.Account) {
	s.Access.Accounts = slices.DeleteFunc(s.Access.Accounts, func(a corev1.ServiceAccount) bool { return a.Name == string(name) })
}

func offerByDRA(s *Snapshot, node string) {
	s.Slices = append(s.Slices, resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{NodeName: &node, Devices: make([]resourcev1.Device, 1)}})
}

func everyNode(s *Snapshot, change func(*corev1.Node)) {
	for i := range s.Nodes {
		change(&s.Nodes[i])
	}
}

func runtimes(s *Snapshot, name string) {
	everyNode(s, func(n *corev1.Node) { n.Status.NodeInfo.ContainerRuntimeVersion = name })
}

func kubelets(s *Snapshot, release string) {
	everyNode(s, func(n *corev1.Node) { n.Status.NodeInfo.KubeletVersion = release })
}

// gpuOperator installs every node's driver.
func gpuOperator(s *Snapshot, autoUpgrade, autoDrain string) *Driver {
	everyNode(s, func(n *corev1.Node) {
		n.Labels[labelDeployDriver], n.Annotations = "true", map[string]string{annotationAutoUpgrade: autoUpgrade}
	})
	s.Drivers = []Driver{{Kind: "ClusterPolicy", Name: "p", Path: "spec.driver"}}
	s.Drivers[0].Manager.Env = []corev1.EnvVar{{Name: "ENABLE_AUTO_DRAIN", Value: autoDrain}}
	return &s.Drivers[0]
}

func TestVersions(t *testing.T) {
	retag := func(pod *corev1.PodSpec) {
		pod.Containers[0].Image = strings.Replace(pod.Containers[0].Image, ":v1", ":v2", 1)
	}
	examineEach(t, deployed, map[string]example{
		"nothing":                  {func(*Snapshot) {}, ""},
		"the oldest Kubernetes":    {func(s *Snapshot) { s.Kubernetes = version.MajorMinor(1, 34) }, ""},
		"an older one":             {func(s *Snapshot) { s.Kubernetes = version.MajorMinor(1, 33) }, "Error KubernetesVersion []; Warning KubeletVersion [n0 n1 n2] ~ newer than the API server's 1.33"},
		"a newer one":              {func(s *Snapshot) { s.Kubernetes = newestKubernetes.AddMinor(1) }, "Warning KubernetesVersion []; Warning KubeletVersion [n0 n1 n2] ~ releases behind"},
		"an old kubelet":           {func(s *Snapshot) { s.Kubernetes = version.MajorMinor(1, 34); kubelets(s, "v1.33.9") }, "Warning KubeletVersion [n0 n1 n2]"},
		"one on a node with cards": {func(s *Snapshot) { s.Nodes[3].Labels["nvidia.com/gpu.count"] = "1"; kubelets(s, "v1.33.9") }, "Warning KubeletVersion [n0 n1 n2]; Note KubeletVersion [n3]"},
		"simulated ones": {func(s *Snapshot) {
			runtimes(s, "simulated://")
			kubelets(s, "v1.20.0")
			everyNode(s, func(n *corev1.Node) { n.Labels[v1alpha1.LabelSandboxNode] = "true" })
		}, ""},
		"a runtime that the agent vouches for": {func(s *Snapshot) { runtimes(s, "containerd://2.1.0") }, ""},
		"one that it cannot reach": {func(s *Snapshot) {
			runtimes(s, "containerd://1.7.27")
			s.Inventories[0].Status.Conditions[1] = metav1.Condition{Type: v1alpha1.ConditionFailsClosed, Status: metav1.ConditionFalse, Reason: "PluginNotConnected", Message: "fix"}
		}, "Error FailsClosed [n0]; Warning RuntimeVersion [n0]"},
		"an agent left behind": {func(s *Snapshot) { retag(&s.OwnPods[0].Spec) }, "Warning StowageVersion [] ~ v2 [stowage-agent]"},
		"another operator":     {func(s *Snapshot) { retag(&s.Deployments[2].Spec.Template.Spec) }, "Warning StowageVersion [] ~ v2 [stowage-operator]"},
		"a digest":             {func(s *Snapshot) { s.OwnPods[0].Spec.Containers[0].Image += "@sha256:00" }, ""},
		"another program":      {func(s *Snapshot) { s.Version = "v3" }, "Note StowageVersion [] ~ runs Stowage v1, and this program is v3"},
		"an unreleased one":    {func(s *Snapshot) { s.Version = "devel" }, ""},
	})
}

func TestWorkloads(t *testing.T) {
	unschedulable := func(s *Snapshot, node int, why string) {
		pod := &s.OwnPods[node]
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{pod.Spec.NodeName}}}}},
		}}}
		pod.Spec.NodeName, pod.Status.Conditions = "", []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: why}}
	}
	const full = "0/4 nodes are available: 1 Insufficient cpu, 1 Insufficient memory. preemption: not eligible due to preemptionPolicy=Never."
	examineEach(t, deployed, map[string]example{
		"full nodes": {func(s *Snapshot) {
			unschedulable(s, 0, full)
			unschedulable(s, 3, full)
			s.Inventories = s.Inventories[1:]
		},
			"Error AgentPod [n0]; Warning AgentPod [n3] ~ full (Insufficient cpu, Insufficient memory)"},
		"another refusal": {func(s *Snapshot) { unschedulable(s, 0, "no port") }, "Error AgentPod [n0] ~ cannot be scheduled: no port"},
		"agents that crash": {func(s *Snapshot) {
			s.OwnPods[0].Status, s.OwnPods[1].Status = waiting("CrashLoopBackOff"), waiting("CrashLoopBackOff")
		},
			"Error AgentPod [n0 n1] ~ CrashLoopBackOff"},
		"an agent that was replaced": {func(s *Snapshot) {
			old := addPod(s, &s.DaemonSets[0].Spec.Template)
			old.Spec.NodeName, old.Status = "n0", corev1.PodStatus{Phase: corev1.PodFailed}
		}, ""},
		"nodes that are down": {func(s *Snapshot) {
			s.OwnPods[0].Status, s.OwnPods[3].Status, s.Nodes[0].Status.Conditions, s.Nodes[3].Status.Conditions = corev1.PodStatus{}, corev1.PodStatus{}, nil, nil
		}, "Warning AgentPod [n0]"},
		"no agents":            {func(s *Snapshot) { s.OwnPods = nil }, "Error AgentPod [n0 n1 n2]"},
		"no right to see them": {func(s *Snapshot) { s.OwnPods, s.Denied = nil, sets.New(pods) }, "Error Rights []"},
		"one pod of two":       {func(s *Snapshot) { s.Deployments[0].Status.ReadyReplicas = 1 }, "Warning Workload [] ~ 1 of 2"},
		"no pod": {func(s *Snapshot) {
			s.Deployments[0].Status = appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}}
		}, "Error Workload [] ~ exceeded quota"},
		"a new pod that is stuck":    {func(s *Snapshot) { addPod(s, &s.Deployments[0].Spec.Template).Status = waiting("ErrImagePull") }, "Warning Workload [] ~ cannot start (ErrImagePull)"},
		"an agent without its image": {func(s *Snapshot) { s.OwnPods[3].Status = waiting("ErrImagePull") }, "Warning AgentPod [n3] ~ cannot get the image the-image"},

		"a running Installation": {func(s *Snapshot) { installation(s, v1alpha1.InstallationRunning) }, ""},
		"a changed one":          {func(s *Snapshot) { installation(s, v1alpha1.InstallationRunning).Generation++ }, "Warning Installation []"},
		"one that upgrades":      {func(s *Snapshot) { installation(s, v1alpha1.InstallationUpgrading) }, "Warning Installation []"},
		"a blocked one":          {func(s *Snapshot) { installation(s, v1alpha1.InstallationBlocked) }, "Error Installation [] ~ is Blocked: its own words"},
		"another cluster's": {func(s *Snapshot) {
			installation(s, v1alpha1.InstallationBlocked).Spec.KubeconfigSecret = &v1alpha1.KubeconfigSecret{}
		}, "Warning Installation []"},
	})
}

func TestAccess(t *testing.T) {
	examineEach(t, deployed, map[string]example{
		"no account":              {func(s *Snapshot) { dropAccount(s, manifests.Agent) }, "Error RBAC [] ~ stowage-system/stowage-agent is missing"},
		"none for what is unused": {func(s *Snapshot) { dropAccount(s, manifests.Extender); unbind(s, manifests.Extender) }, ""},
		"no binding":              {func(s *Snapshot) { unbind(s, manifests.Agent) }, "Error RBAC [] ~ stowage-agent may not get nodeinventories, "},
		"no role in the namespace": {func(s *Snapshot) {
			s.Access.Roles = slices.DeleteFunc(s.Access.Roles, func(r rbacv1.Role) bool { return r.Name == string(manifests.Autoscaler) })
		}, "Error RBAC [] ~ get leases in stowage-system"},
		"a role of one's own": {func(s *Snapshot) {
			unbind(s, manifests.Agent)
			all := []string{"*"}
			s.Access.ClusterRoles = append(s.Access.ClusterRoles, rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Rules: []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}}})
			s.Access.ClusterRoleBindings = append(s.Access.ClusterRoleBindings, rbacv1.ClusterRoleBinding{
				RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "all"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + s.Namespace}},
			})
		}, ""},
		"the rights of another version": {func(s *Snapshot) { unbind(s, manifests.Agent); s.Version = "v2" }, "Warning RBAC []; Note StowageVersion []"},
		"another namespace":             {func(s *Snapshot) { s.Access = shippedAccess("elsewhere") }, "Warning RBAC [] ~ doctor -n elsewhere"},
		"no right to read roles":        {func(s *Snapshot) { s.Access.ClusterRoles, s.Denied = nil, sets.New(clusterRoles) }, "Warning Rights []"},
	})
}

func TestRivals(t *testing.T) {
	karpenter := []Autoscaler{{"Karpenter", "a sign"}}
	examineEach(t, healthy, map[string]example{
		"another autoscaler":  {func(s *Snapshot) { s.Autoscalers = karpenter }, "Warning Autoscaler [] ~ does not see Stowage's cards"},
		"beside Stowage's":    {func(s *Snapshot) { s.Autoscalers, s.AutoscalerLease = karpenter, s.SchedulerLease }, "Warning Autoscaler [] ~ Stop one"},
		"a DRA driver":        {func(s *Snapshot) { offerByDRA(s, "n0"); offerByDRA(s, "n3") }, "Error DevicePlugin [n0]"},
		"upgrades by default": {func(s *Snapshot) { gpuOperator(s, "true", "false") }, "Warning GPUOperator [n0 n1] ~ ClusterPolicy p, set ENABLE_AUTO_DRAIN"},
		"an overridden drain": {func(s *Snapshot) { gpuOperator(s, "true", "true") }, "Warning GPUOperator [n0 n1] ~ autoUpgrade to false"},
		"no drain":            {func(s *Snapshot) { gpuOperator(s, "", "false") }, "Warning GPUOperator [n0 n1]"},
		"a drain":             {func(s *Snapshot) { gpuOperator(s, "", "true") }, ""},
		"the hosts' drivers":  {func(s *Snapshot) { gpuOperator(s, "", "").Enabled = new(false) }, ""},
		"one host's driver":   {func(s *Snapshot) { gpuOperator(s, "true", ""); s.Nodes[0].Labels[labelDeployDriver] = "pre-installed" }, "Warning GPUOperator [n1]"},
		"another NVIDIADriver's node": {func(s *Snapshot) {
			gpuOperator(s, "", "").Kind = "NVIDIADriver"
			s.Nodes[0].Labels[labelDriverOwner] = "q"
		}, "Warning GPUOperator [n1]"},
	})
}
