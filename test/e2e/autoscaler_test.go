package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestAutoscaling(t *testing.T) {
	t.Parallel()
	dir := impatientSandbox(t, openstack.ClusterAPI, "--max-pod-eviction-time=8s")
	for name, scenario := range map[string]func(*farm){
		"a share that fits neither card buys one node":    buysForAFragmentedNode,
		"a GPU group grows from zero and returns to zero": growsFromZeroAndReturns,
		"ten small shares buy one node":                   packsTenShares,
		"the cheaper group wins":                          buysTheCheaper,
		"a full quota falls over to the next group":       fallsOverOnQuota,
		"a server that fails is removed":                  removesAStillbornServer,
		"a node without its inventory is waited for":      waitsForTheInventory,
		"cores and ordinary pods buy nodes too":           buysForCPUs,
		"a pod that buys nothing is told why":             explainsRefusals,
		"a disruption budget stops a drain":               respectsABudget,
		"a pod whose template names its node keeps it":    keepsANamedNode,
		"a Rollout on a full cluster gets a node":         growsForARollout,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newFarm(t, dir))
		})
	}
}

func buysForAFragmentedNode(f *farm) {
	f.addGroup("t4", 1, 1, t4s(2))
	f.run("a", f.here, percent(70))
	f.run("b", f.here, percent(70))
	f.wantOn(f.run("c", f.here, percent(40)), "t4-2")
	wantText(f.T, f.event("c", "TriggeredScaleUp"), "grows from 1 to 2")
	f.restsWith("t4", 1, 2)
	f.wantResizes("t4", 2)
}

func growsFromZeroAndReturns(f *farm) {
	f.addGroup("t4", 0, 1, t4s(1))
	group := &v1alpha1.NodeGroup{}
	must(f.T, f.Get(f.Context(), client.ObjectKey{Name: f.named("t4")}, group))
	// The simulated servers know nothing of this label, and the cards are left to the flavor.
	f.edit(group, func() { group.Spec.Template.Labels["team"], group.Spec.Template.GPUs = "speech", nil })
	f.run("a", f.here, percent(40), func(pod *corev1.Pod) { pod.Spec.NodeSelector["team"] = "speech" })
	f.groupSays("t4", v1alpha1.ConditionCanShrink, v1alpha1.ReasonWithinLimits, "/a holds a card")
	f.kill("a")
	f.restsWith("t4")
	f.wantResizes("t4", 1, 0)
	f.groupSays("t4", v1alpha1.ConditionTemplateKnown, v1alpha1.ReasonFromNode)
}

func packsTenShares(f *farm) {
	f.addGroup("t4", 0, 1, t4s(2))
	f.replicate(10, percent(20))
	f.restsWith("t4", 1)
	f.wantResizes("t4", 1)
}

func buysTheCheaper(f *farm) {
	// The cheaper node is the larger, so that the least waste would choose the other.
	f.addGroup("dear", 0, 2, t4s(1)).addGroup("cheap", 0, 1.5, t4s(2))
	f.wantOn(f.run("a", f.here, percent(40)), "cheap-1")
	f.wantResizes("dear")
}

func fallsOverOnQuota(f *farm) {
	f.addGroup("cheap", 0, 1, t4s(1)).addGroup("dear", 0, 2, t4s(1))
	must(f.T, f.cloud.SetFaults(f.Context(), f.named("cheap"), openstack.GroupFaults{QuotaFull: true}))
	f.wantOn(f.run("a", f.here, percent(40)), "dear-1")
	f.groupSays("cheap", v1alpha1.ConditionCanGrow, v1alpha1.ReasonBackedOff, "Quota exceeded")
	f.restsWith("cheap")
	eventually(f.T, func() error {
		var events corev1.EventList
		must(f.T, f.List(f.Context(), &events, client.InNamespace(f.name), client.MatchingFields{"reason": "TriggeredScaleUp"}))
		return unless(len(events.Items) == 2, fmt.Sprint("want the pod told of both groups: ", events.Items))
	})
}

func removesAStillbornServer(f *farm) {
	f.addGroup("cheap", 1, 1, t4s(1)).addGroup("dear", 0, 2, t4s(1))
	must(f.T, f.cloud.SetFaults(f.Context(), f.named("cheap"), openstack.GroupFaults{Servers: openstack.Errored}))
	f.run("a", f.here, percent(70))
	f.wantOn(f.run("b", f.here, percent(70)), "dear-1")
	wantText(f.T, f.decision("cheap", v1alpha1.ActionScaleUpFailed), "No valid host")
	f.restsWith("cheap", 1)
	f.wantResizes("cheap", 2, 1)
}

func waitsForTheInventory(f *farm) {
	f.addGroup("t4", 0, 1, t4s(1))
	// That is longer than an unneeded node lasts.
	must(f.T, f.cloud.SetFaults(f.Context(), f.named("t4"), openstack.GroupFaults{InventoryDelay: metav1.Duration{Duration: 8 * time.Second}}))
	f.wantOn(f.run("a", f.here, percent(40)), "t4-1")
	f.wantResizes("t4", 1)
}

func buysForCPUs(f *farm) {
	const hardware = "cpu: {sockets: 1, coresPerSocket: 8, threadsPerCore: 1}"
	f.addGroup("plain", 0, 1, hardware).addGroup("pooled", 0, 2, hardware)
	profile := f.newProfile(f.name, v1alpha1.CPUPool{Name: "default", Type: v1alpha1.PoolDefault}, v1alpha1.CPUPool{Name: "radio", Type: v1alpha1.PoolExclusive, CPUs: "4-7"})
	profile.Spec.NodeSelector.MatchLabels = map[string]string{v1alpha1.LabelNodeGroup: f.named("pooled")}
	f.create(profile)
	f.submit("ordinary", f.here, scheduledBy(corev1.DefaultSchedulerName), limit(corev1.ResourceCPU, "6"))
	f.wantOn(f.run("pinned", f.here, limit("cores.stowage.dev/radio", "3")), "pooled-1")
	f.wantOn(f.running("ordinary"), "plain-1")
}

func explainsRefusals(f *farm) {
	f.addGroup("t4", 0, 1, t4s(1))
	f.submit("large", f.here, limit(v1alpha1.ResourceGPU, "2"))
	wantText(f.T, f.event("large", "NotTriggerScaleUp"), "fits no node group")
	f.submit("gated", f.here, percent(40), func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
	})
	wantText(f.T, f.event("gated", "NotTriggerScaleUp"), "example.com/queue")
	quota := &v1alpha1.GPUQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "team"},
		Spec:       v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{{Model: "T4", Cards: resource.MustParse("0.3")}}},
	}
	f.create(quota)
	f.awaitSummary(quota, "T4: 0/0.3")
	f.submit("greedy", f.here, percent(40))
	wantText(f.T, f.event("greedy", "NotTriggerScaleUp"), "GPUQuota team")
	f.wantResizes("t4")
}

func respectsABudget(f *farm) {
	f.addGroup("t4", 0, 1, t4s(1))
	f.run("notebook", f.here, percent(10))
	f.run("filler", f.here, percent(90))
	set := f.replicate(2, percent(30))
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "app"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: set.Spec.Selector, MinAvailable: new(intstr.FromInt32(2))},
	}
	f.create(budget)
	f.groupSays("t4", v1alpha1.ConditionCanShrink, v1alpha1.ReasonWithinLimits, "the disruption budget app has nothing left")
	f.kill("filler")

	// One pod may go now. Its successor is never ready, so the API server refuses the second eviction.
	f.edit(set, func() { set.Spec.Template = *f.template("app", f.here, percent(30), neverReady) })
	f.edit(budget, func() { budget.Spec.MinAvailable = new(intstr.FromInt32(1)) })
	wantText(f.T, f.decision("t4", v1alpha1.ActionScaleDownFailed), "could not be evicted")
	f.restsWith("t4", 1, 2)
	f.wantResizes("t4", 1, 2)
	eventually(f.T, func() error {
		must(f.T, f.Get(f.Context(), client.ObjectKeyFromObject(set), set))
		return unless(set.Status.Replicas == 2 && set.Status.ReadyReplicas == 1, fmt.Sprintf("want one of two pods ready: %+v", set.Status))
	})

	must(f.T, f.Delete(f.Context(), budget))
	f.restsWith("t4", 1)
	f.wantOn(f.running("notebook"), "t4-1")
}

// Only the API server's record of who wrote nodeName tells such a pod from one that was scheduled.
func keepsANamedNode(f *farm) {
	f.addGroup("t4", 0, 1, t4s(1))
	node := f.run("notebook", f.here, percent(10)).Spec.NodeName
	f.replicate(1, onNode(node))
	f.kill("notebook")
	f.groupSays("t4", v1alpha1.ConditionCanShrink, v1alpha1.ReasonWithinLimits, "names the same node")
}

func growsForARollout(f *farm) {
	f.addGroup("t4", 1, 1, t4s(1))
	f.deploy(f.newRollout("app", 1, 0, f.here, percent(80)))
	f.roll("app", f.here, percent(80), image("v2"))
	f.awaitImages("app", map[string]int{"v2": 1})
	f.restsWith("t4", 2)
	f.wantResizes("t4", 2, 1)
}
