package handover

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

func some(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}

// withPlugin is a node of the GPU Operator's, on which a Job has a card.
func withPlugin() *state {
	return &state{
		Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{LabelOperatorPlugin: "true"}},
			Status: corev1.NodeStatus{
				Capacity: some("nvidia.com/gpu", "2"), Allocatable: some("nvidia.com/gpu", "2"),
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		},
		Inventory: &v1alpha1.NodeInventory{Status: v1alpha1.NodeInventoryStatus{
			GPUs: []v1alpha1.GPU{{}}, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}},
		}},
		Pods: []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "lab", Name: "a", OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Controller: new(true)}}},
			Spec: corev1.PodSpec{
				SchedulerName: v1alpha1.SchedulerName,
				Containers:    []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Limits: some("nvidia.com/gpu", "1")}}},
			},
		}},
	}
}

func adopted(s *state) {
	s.Node.Labels = map[string]string{LabelOperatorPlugin: "false", v1alpha1.LabelManageGPUs: "true"}
	s.Node.Status.Capacity, s.Node.Status.Allocatable = nil, nil
	s.Pods[0].Annotations = map[string]string{v1alpha1.AnnotationGrant: `{"v":1,"containers":{"app":{"gpus":[{"uuid":"GPU-0","percent":100,"memoryMiB":1}]}}}`}
}

func TestTheStepsFollowFromTheState(t *testing.T) {
	const forget = "FlushKubelet AwaitKubelet ClearResources ProbeKubelet Finish"
	daemon := func(s *state) { s.Pods[0].OwnerReferences[0].Kind = "DaemonSet" }
	tolerant := func(key string) func(*state) {
		return func(s *state) {
			s.Pods[0].Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
		}
	}
	for name, c := range map[string]struct {
		change         func(*state)
		adopt, release string
	}{
		"a plugin's node": {func(*state) {}, "Cordon Evict StopPlugin AwaitPluginGone OptIn " + forget, ""},
		"a MIG slice": {
			func(s *state) { s.Pods[0].Spec.Containers[0].Resources.Limits = some("nvidia.com/mig-1g.5gb", "1") },
			"Cordon Evict StopPlugin AwaitPluginGone OptIn " + forget, "",
		},
		"a finished pod": {func(s *state) { s.Pods[0].Status.Phase = corev1.PodSucceeded }, "Cordon StopPlugin AwaitPluginGone OptIn " + forget, ""},
		"a DaemonSet":    {daemon, "Cordon StopPlugin AwaitPluginGone EvictDaemons OptIn " + forget, ""},
		"no operator":    {func(s *state) { s.Node.Labels = nil }, "Cordon Evict AwaitPluginGone OptIn " + forget, ""},
		"simulated":      {func(s *state) { s.Node.Labels[v1alpha1.LabelSandboxNode] = "true" }, "Cordon Evict StopPlugin ClearResources OptIn Finish", ""},
		"simulated, with a DaemonSet": {
			func(s *state) { daemon(s); s.Node.Labels[v1alpha1.LabelSandboxNode] = "true" }, "Cordon StopPlugin ClearResources EvictDaemons OptIn Finish", "",
		},
		"tolerating everything":    {tolerant(""), "Cordon StopPlugin AwaitPluginGone EvictDaemons OptIn " + forget, ""},
		"tolerating another taint": {tolerant("nvidia.com/gpu"), "Cordon Evict StopPlugin AwaitPluginGone OptIn " + forget, ""},
		"adopted, tolerating the cordon": {
			func(s *state) { adopted(s); tolerant(corev1.TaintNodeUnschedulable)(s) }, "", "Cordon OptOut EvictDaemons StartPlugin AwaitPluginReady Finish",
		},
		"adopted": {adopted, "", "Cordon Evict OptOut StartPlugin AwaitPluginReady Finish"},
		"adopted, with a DaemonSet": {
			func(s *state) { adopted(s); daemon(s) }, "", "Cordon OptOut EvictDaemons StartPlugin AwaitPluginReady Finish",
		},
		"adopted, with no operator": {func(s *state) { adopted(s); delete(s.Node.Labels, LabelOperatorPlugin) }, "", "Cordon Evict OptOut Finish"},
		"the plugin has just left": {
			func(s *state) {
				adopted(s)
				s.Pods, s.Node.Spec.Unschedulable, s.Node.Status.Capacity = nil, true, some("nvidia.com/gpu", "2")
				s.Node.Annotations = map[string]string{v1alpha1.AnnotationHandover: "adopt"}
			},
			forget, "Cordon OptOut StartPlugin AwaitPluginReady Finish",
		},
		"a leftover": {
			func(s *state) { adopted(s); s.Pods, s.Node.Status.Capacity = nil, some("nvidia.com/gpu", "0") },
			"Cordon ClearResources ProbeKubelet Finish", "Cordon OptOut StartPlugin AwaitPluginReady Finish",
		},
	} {
		for direction, want := range map[Direction]string{Adopt: c.adopt, Release: c.release} {
			s := withPlugin()
			c.change(s)
			plan := newPlan(s, Options{Direction: direction})
			var got []string
			for _, step := range plan.Steps {
				got = append(got, string(step.Action))
			}
			if strings.Join(got, " ") != want || len(plan.Obstacles) > 0 {
				t.Errorf("%s: to %s takes %v with the obstacles %v; want %s", name, direction, got, plan.Obstacles, want)
			}
		}
	}
}

func TestANodeThatIsDownCanBeReleasedOnceItHasNoPodToStop(t *testing.T) {
	s, release := withPlugin(), Options{Direction: Release, NoPlugin: true}
	adopted(s)
	if s.Node.Status.Conditions = nil; len(newPlan(s, release).Obstacles) != 1 {
		t.Error("the pod would be evicted with no kubelet to stop it")
	}
	s.Pods = nil
	if plan := newPlan(s, release); len(plan.Obstacles) > 0 || plan.Steps[len(plan.Steps)-2].Action != StartPlugin {
		t.Errorf("want a plan that waits for nothing, got %+v", plan)
	}
}

func TestWhatStandsInTheWayOfAnAdoption(t *testing.T) {
	emptyDir := func(medium corev1.StorageMedium) func(*state) {
		return func(s *state) {
			s.Pods[0].Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}}
		}
	}
	for _, c := range []struct {
		change            func(*state)
		obstacle, warning string
		yieldsToFlags     bool
	}{
		{change: func(s *state) { s.Node.Status.Conditions = nil }, obstacle: "the node is not Ready"},
		{change: func(s *state) { s.Node.Labels[LabelOperatorPlugin] = "paused-for-driver-upgrade" }, obstacle: "wait until it is true or false"},
		{change: func(s *state) { s.Inventory = nil }, obstacle: "has no NodeInventory"},
		{change: func(s *state) { s.Inventory.Status.Conditions[0].Status = metav1.ConditionFalse }, obstacle: "NodeInventory is not Ready"},
		{change: func(s *state) { s.Inventory.Status.GPUs = nil }, obstacle: "found no card"},
		{change: func(s *state) { s.Inventory.Status.GPUs[0].MIG = true }, obstacle: "switch MIG off", warning: "in MIG mode"},
		{change: func(s *state) { s.Pods[0].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }, obstacle: "static pods cannot be evicted: lab/a"},
		{change: func(s *state) { s.Pods[0].OwnerReferences = nil }, obstacle: "give --force", yieldsToFlags: true},
		{change: func(s *state) { s.Pods[0].OwnerReferences, s.Pods[0].DeletionTimestamp = nil, &metav1.Time{} }},
		{change: emptyDir(corev1.StorageMediumDefault), obstacle: "give --delete-emptydir-data", yieldsToFlags: true},
		{change: emptyDir(corev1.StorageMediumMemory)},
		{change: func(s *state) { s.Node.Labels = nil }, warning: "stop its device plugin yourself"},
		{change: func(s *state) { s.Pods[0].Spec.SchedulerName = corev1.DefaultSchedulerName }, warning: "Stowage did not place lab/a"},
	} {
		s := withPlugin()
		c.change(s)
		says := func(lines []string, want string) bool {
			return (len(lines) == 0) == (want == "") && strings.Contains(fmt.Sprint(lines), want)
		}
		if plan := newPlan(s, Options{Direction: Adopt}); !says(plan.Obstacles, c.obstacle) || !says(plan.Warnings, c.warning) {
			t.Errorf("got %q and %q, want %q and %q", plan.Obstacles, plan.Warnings, c.obstacle, c.warning)
		}
		forced := newPlan(s, Options{Direction: Adopt, Force: true, DeleteEmptyDirData: true})
		if (len(forced.Obstacles) == 0) != (c.yieldsToFlags || c.obstacle == "") {
			t.Errorf("%q: with every flag the obstacles are %q", c.obstacle, forced.Obstacles)
		}
	}
}
