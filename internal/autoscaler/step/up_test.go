package step_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
)

// twoPrices has the groups cheap and dear, both empty, and three pods that wait.
func twoPrices(t *testing.T) (_ *lab, cheap *pool) {
	l := newLab(t)
	cheap = l.addGroup("cheap", "1", 0)
	l.addGroup("dear", "2", 0)
	l.addPods(3, "")
	return l, cheap
}

func TestNodesOnTheirWayAreNotBoughtAgain(t *testing.T) {
	l, _ := twoPrices(t)
	l.run(tick)
	l.wantText(l.notices["pod-1"].Message, "NodeGroup cheap grows from 0 to 2")
	l.addPod("") // it fits beside the third
	l.run(2 * tick)
	status := l.group("cheap").Status
	l.want(status.Size == 2 && status.Coming == 2 && status.Headroom == 4, "two nodes coming, and room for four more")
	l.addPod("")
	l.untilAllRun()
	l.wantResizes("cheap 0>2", "cheap 2>3")
	l.want(l.atRest(), "nothing left to wait for")
}

func TestANodeWithoutItsInventoryCountsAsComing(t *testing.T) {
	l := newLab(t)
	l.addGroup("gpu", "1", 0)
	l.group("gpu").Spec.Template = v1alpha1.NodeTemplate{
		GPUs:   &v1alpha1.TemplateGPUs{Count: 1, Model: "T4", Memory: new(resource.MustParse("16Gi"))},
		Labels: map[string]string{v1alpha1.LabelManageGPUs: "true"},
	}
	l.addPod("").Spec.Containers[0].Resources.Limits = corev1.ResourceList{v1alpha1.ResourceGPUPercent: resource.MustParse("40")}
	l.until("the node is there", func() bool { return len(l.nodes) > 0 })
	l.run(2 * time.Minute)
	l.wantResizes("gpu 0>1")
	l.want(l.group("gpu").Status.Coming == 1 && l.group("gpu").Status.Seen == nil, "the node coming, and no template learnt from it")

	l.inventories = []*v1alpha1.NodeInventory{{
		ObjectMeta: metav1.ObjectMeta{Name: "gpu-1"},
		Status:     v1alpha1.NodeInventoryStatus{GPUs: []v1alpha1.GPU{{UUID: "GPU-a", Model: "T4", MemoryMiB: 15360, Healthy: true}}},
	}}
	l.run(tick)
	status := l.group("gpu").Status
	l.want(status.Coming == 0 && status.Template.GPUs[0].MemoryMiB == 15360, "the node arrived, and its card's true memory in the template")
}

func TestAFullQuotaFallsOverToTheNextGroup(t *testing.T) {
	l, cheap := twoPrices(t)
	cheap.quotaFull = true
	l.untilAllRun()
	l.wantResizes("dear 0>2")
	l.wantText(l.wantFalse("cheap", v1alpha1.ConditionCanGrow, v1alpha1.ReasonBackedOff), "quota exceeded")
	l.want(l.group("cheap").Status.Headroom == 0, "no headroom for a Rollout to count on")
}

func TestARefusalLeavesEarlierServersComing(t *testing.T) {
	l, cheap := twoPrices(t)
	l.run(tick)
	cheap.quotaFull = true
	l.addPods(2, "")
	l.untilAllRun()
	l.wantResizes("cheap 0>2", "dear 0>1")
}

func TestTheBackoffDoublesToItsLimitAndIsForgotten(t *testing.T) {
	l := newLab(t)
	only := l.addGroup("only", "", 0)
	only.quotaFull = true
	l.addPod("")
	for _, pause := range []string{"5m0s", "10m0s", "15m0s", "15m0s"} {
		l.wantText(l.untilDecided(v1alpha1.ActionScaleUpFailed), "Backed off for "+pause)
	}
	l.run(tick)
	l.want(l.notices["pod-1"].Cause == decide.Delayed, "the pod told of the delay")
	only.quotaFull = false
	l.untilAllRun()
	l.run(l.config.Backoff.Reset)
	l.want(l.group("only").Status.Backoff == nil, "the failures forgotten")
}

func TestStillbornServersAreRemovedByName(t *testing.T) {
	for name, c := range map[string]struct {
		fate  fate
		after time.Duration
		cause string
	}{
		"in error":      {errs, bootTime, "no valid host"},
		"never joining": {neverJoins, 4 * time.Minute, "did not become ready for pods in 4m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			cheap := l.addGroup("cheap", "1", 1)
			l.addGroup("dear", "2", 0)
			l.addPods(3, "")
			cheap.fate = c.fate
			began := l.now
			l.wantText(l.untilDecided(v1alpha1.ActionScaleUpFailed), c.cause)
			l.want(l.now.Sub(began) > c.after && l.now.Sub(began) <= c.after+2*tick, fmt.Sprint("the failure found after ", c.after))
			l.untilAllRun()
			l.wantResizes("cheap 1>2", "cheap 2>1", "dear 0>1")
			l.want(l.node("cheap-1") != nil && l.atRest(), "the working node kept")
		})
	}
}

func TestAServerThatJoinsAfterItWasGivenUpIsClosedBeforeItGoes(t *testing.T) {
	l := newLab(t)
	late := l.addGroup("late", "1", 1)
	late.fate = neverJoins
	l.addPods(3, "")
	l.until("the purchase", func() bool { return late.Size == 2 })
	l.deletePod(l.podsOn("")[0])
	l.loses = requestLost
	l.untilDecided(v1alpha1.ActionCleanUp)

	l.loses, late.servers[1].joined = nothingLost, true
	l.register(late, "late-2")
	l.pass(math.MaxInt)
	l.wantResizes("late 1>2")
	l.want(slices.ContainsFunc(l.node("late-2").Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintRemoving }), "the node closed")
	l.until("the node gone", func() bool { return l.node("late-2") == nil && l.atRest() })
	l.wantResizes("late 1>2", "late 2>1")
}

func TestAStillbornServerThatCannotBeNamedIsOnlyReported(t *testing.T) {
	l, cheap := twoPrices(t)
	cheap.fate, cheap.listsNoServers = neverJoins, true
	l.untilAllRun()
	l.run(10 * time.Minute)
	l.wantResizes("cheap 0>2", "dear 0>2")
	l.wantText(l.wantFalse("cheap", v1alpha1.ConditionReady, v1alpha1.ReasonStillborn), "2 servers never joined the cluster, and the cloud does not name them")
}

func TestARequestInDoubtBuysOnce(t *testing.T) {
	for name, loses := range map[string]loss{"request lost": requestLost, "reply lost": replyLost} {
		t.Run(name, func(t *testing.T) {
			l, _ := twoPrices(t)
			l.loses = loses
			l.run(3 * tick)
			l.loses = nothingLost
			l.untilAllRun()
			l.wantResizes("cheap 0>2")
		})
	}
}

func TestARequestInDoubtKeepsItsTurnForAMinute(t *testing.T) {
	l := newLab(t)
	l.addGroup("a", "", 0)
	l.addGroup("b", "", 0)
	l.loses = requestLost
	for _, group := range []string{"b", "a"} { // within one second
		l.group(group).Spec.MinSize = new(int32(1))
		l.pass(math.MaxInt)
	}
	tried := func() bool { return l.group("a").Status.Resize.LastError != "" }
	l.run(time.Minute - tick)
	l.want(!tried(), "a's request held back")
	l.run(2 * tick)
	l.want(tried(), "a's request sent")
}

func TestANodeWithoutAServerIsNotTakenForOneThatWasBought(t *testing.T) {
	l := newLab(t)
	only := l.addGroup("only", "", 1)
	l.register(only, "ghost").Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	l.addPods(3, "")
	l.untilAllRun()
	l.deleteNode("ghost")
	l.run(10 * time.Minute)
	l.wantResizes("only 1>2")
	l.want(l.atRest() && l.group("only").Status.Surplus == nil, "nothing left to wait for")
}

func TestANodeThatComesBrokenBacksItsGroupOff(t *testing.T) {
	l, _ := twoPrices(t)
	l.until("the nodes are about to come", func() bool { return len(l.resizes) > 0 })
	l.now = l.now.Add(bootTime)
	l.advanceCloud()
	for _, node := range l.nodes {
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule}}
	}
	l.untilAllRun()
	l.wantResizes("cheap 0>2", "dear 0>2")
}

func TestPodsDoNotWaitForGoodForAGroupToShrink(t *testing.T) {
	l := newLab(t)
	cheap := l.addGroup("cheap", "1", 1)
	l.addGroup("dear", "2", 0)
	l.untilDecided(v1alpha1.ActionScaleDown)
	cheap.leaving[0].at = l.now.Add(24 * time.Hour)
	l.addPod("")
	l.run(tick)
	l.wantText(l.notices["pod-1"].Message, "once the cloud has finished")
	l.untilAllRun()
	l.wantResizes("cheap 1>0", "dear 0>1")
	l.wantFalse("cheap", v1alpha1.ConditionCanGrow, v1alpha1.ReasonShrinking)
}

func TestSomebodyElsesPurchaseIsWaitedFor(t *testing.T) {
	l, _ := twoPrices(t)
	l.pool("dear").add(2, l.now.Add(bootTime))
	l.untilAllRun()
	l.wantResizes()
}

func TestPodsThatBuyNothing(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		cause  decide.Cause
	}{
		"gated": {func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
		}, decide.Gated},
		"expendable": {func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(-11)) }, step.CauseExpendable},
		"too large": {func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("17")
		}, decide.FitsNoGroup},
		"preempting": {change: func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "elsewhere" }},
		"too young":  {change: func(pod *corev1.Pod) { pod.Annotations["cluster-autoscaler.kubernetes.io/pod-scale-up-delay"] = "1h" }},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.addGroup("only", "", 0)
			c.change(l.addPod(""))
			l.run(time.Minute)
			l.wantResizes()
			l.want(l.notices["pod-1"].Cause == c.cause, fmt.Sprintf("the cause %q, and not %+v", c.cause, l.notices["pod-1"].Cause))
		})
	}
}

func TestANewPodWaitsOutItsDelay(t *testing.T) {
	l, _ := twoPrices(t)
	l.config.NewPodDelay = time.Minute
	l.run(time.Minute - tick)
	l.wantResizes()
	l.run(2 * tick)
	l.wantResizes("cheap 0>2")
}

func TestAPodThatOnlyTheTemplateTakesCostsOneNode(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 0)
	pod := l.addPod("")
	pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests
	for range 30 * time.Minute / tick {
		l.advance()
		for _, node := range l.nodes {
			if len(l.podsOn(node.Name)) == 0 {
				static := l.addPod(node.Name)
				static.Annotations[corev1.MirrorPodAnnotationKey] = "x"
				static.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("10")
			}
		}
		l.pass(math.MaxInt)
	}
	l.wantResizes("only 0>1")
	l.wantText(l.notices[pod.Name].Message, "its idle node only-1 refuses it")
}

func TestAMinimumFromTheFlagsIsReachedOnlyIfEnforced(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 0)
	l.config.Selection = step.Selection{Named: []step.NamedGroup{{Name: "only", Min: 2, Max: 3}}}
	l.run(time.Minute)
	l.wantResizes()
	l.config.EnforceMinimum = true
	l.run(10 * time.Minute)
	l.wantResizes("only 0>2")
}

func TestDaemonSetsTakeTheirPartOfANewNode(t *testing.T) {
	l, _ := twoPrices(t)
	logs := corev1.Container{Name: "logs", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}}}
	l.daemonSets = []appsv1.DaemonSet{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "logs", UID: "logs"},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{logs}}}},
	}}
	l.run(tick)
	l.wantResizes("cheap 0>3")
	l.want(l.group("cheap").Status.Template.Allocatable.Cpu().Value() == 13, "13 cores in the template")
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lab)
		want   []string
	}{
		"the spec's":        {func(l *lab) { l.group("cheap").Spec.MaxSize = new(int32(1)) }, []string{"cheap 0>1", "dear 0>1"}},
		"the cloud's holds": {func(l *lab) { l.group("cheap").Spec.MaxSize, l.pool("cheap").Max = new(int32(9)), new(1) }, []string{"cheap 0>1", "dear 0>1"}},
		"the flag's":        {func(l *lab) { l.config.Selection = step.Selection{Named: []step.NamedGroup{{Name: "id-dear", Max: 1}}} }, []string{"dear 0>1"}},
		"the cluster's":     {func(l *lab) { l.config.Limits.Cores = &cloud.Range{Max: 31} }, []string{"cheap 0>1"}},
		"another role":      {func(l *lab) { l.pool("cheap").Role = "ingress" }, []string{"dear 0>2"}},
		"a minimum":         {func(l *lab) { l.group("dear").Spec.MinSize = new(int32(2)) }, []string{"dear 0>2"}},
	} {
		t.Run(name, func(t *testing.T) {
			l, _ := twoPrices(t)
			c.change(l)
			l.run(5 * time.Minute)
			l.wantResizes(c.want...)
		})
	}
}

func TestOnlyNewNodesGetTheTemplatesLabelsAndOnlyOnce(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 1)
	l.group("only").Spec.Template.Labels = map[string]string{"team": "speech"}
	l.addPods(3, "")
	l.untilAllRun()
	old, added := l.node("only-1").Labels, l.node("only-2").Labels
	l.want(old["team"] == "" && added["team"] == "speech", "the label on the new node alone")
	l.want(old[v1alpha1.LabelNodeGroup] == "only" && added[v1alpha1.LabelNodeGroup] == "only", "the group's name on both")
	delete(added, "team")
	l.run(tick)
	l.want(l.node("only-2").Labels["team"] == "", "what was taken off to stay off")
}
