package e2e

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/verb"
)

// rivals makes pods that wait for a whole card, and returns a check that they still do.
func (l *lab) rivals(n int) (stillWait func()) {
	l.Helper()
	for i := range n {
		l.refuse(fmt.Sprint("rival-", i), percent(100))
	}
	return func() {
		l.Helper()
		for i := range n {
			l.unschedulable(fmt.Sprint("rival-", i))
		}
	}
}

func TestRolloutOnFullCardsHoldsItsRoom(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 2)
	l.deploy(l.newRollout("asr", 4, 1, percent(100)))
	stillWait := l.rivals(3)

	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), image("v2"))
	l.complete("asr")
	l.awaitImages("asr", map[string]int{"v2": 4})
	wantEqual(t, "pods", seen(), extremes{FewestReady: 3, MostPods: 5, MostInAll: 5, Created: 4})
	stillWait()
	wantEqual(t, "grants", l.audit(), 4)
	wantText(t, l.event("asr", "RemovedPod"), "its replacement needs its room")
}

func TestRolloutWithoutBudgetBlocksWhereADeploymentHangs(t *testing.T) {
	t.Parallel()
	l, beside := newLab(t, shared, 2, 2), newLab(t, shared, 2, 2)
	l.deploy(l.newRollout("asr", 3, 0, percent(100)))
	l.run("other", percent(100))
	before := l.uidsOf("asr")

	// The Deployment has the same budget, and no free card either.
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: beside.name, Name: "asr"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(4)), Selector: l.rollout("asr").Spec.Selector, Template: *beside.template("asr", percent(100)),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}},
	}}
	beside.create(deployment)
	beside.settle(4, "")
	beside.edit(deployment, func() { deployment.Spec.Template.Spec.Containers[0].Image = "v2" })
	eventually(t, func() error { return unless(len(beside.pods()) == 5, "the Deployment has made no new pod") })
	beside.settle(4, "too little card compute free")

	l.roll("asr", percent(100), image("v2"))
	blocked := l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom)
	wantText(t, blocked.Status.Message, "needs", "has 0% free", "Removing 1 old pod would make room", "maxUnavailable to 1")
	if now := l.uidsOf("asr"); slices.ContainsFunc(before, func(uid types.UID) bool { return !slices.Contains(now, uid) }) {
		t.Errorf("the pods were %v, and are %v", before, now)
	}

	l.kill("other")
	l.complete("asr")
	l.awaitImages("asr", map[string]int{"v2": 3})

	beside.settle(4, "too little card compute free")
	must(t, beside.Get(t.Context(), client.ObjectKeyFromObject(deployment), deployment))
	wantEqual(t, "the Deployment's updated pods", deployment.Status.UpdatedReplicas, 1)
}

func TestRolloutPassesOneFreeCardAlongPastWaitingPods(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 2)
	l.deploy(l.newRollout("asr", 3, 0, percent(100)))

	// The first new pod takes the last card and stays unready until the rivals have come.
	gate := func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "test.stowage.dev/go"}}
	}
	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), image("v2"), gate)
	l.awaitImages("asr", map[string]int{"app": 3, "v2": 1})
	l.settle(4, "")
	l.rivals(2)

	eventually(t, func() error {
		for _, pod := range l.podsOf("asr") {
			if pod.Status.Phase == corev1.PodRunning && len(pod.Spec.ReadinessGates) > 0 && !podutil.IsPodReady(&pod) {
				before := client.StrategicMergeFrom(pod.DeepCopy())
				podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: "test.stowage.dev/go", Status: corev1.ConditionTrue})
				must(t, l.Status().Patch(t.Context(), &pod, before))
			}
		}
		status := l.rollout("asr").Status
		return unless(status.CurrentRevision == status.UpdateRevision, status.Message)
	})
	if got := seen(); got.FewestReady != 3 || got.Created != 3 {
		t.Errorf("want 3 pods ready throughout and 3 created, got %+v", got)
	}
}

func TestRolloutWithHardAntiAffinity(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 3, "")
	apart := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		}}}}
	}
	l.deploy(l.newRollout("db", 3, 1, apart))
	seen := l.watchBudget("db")
	l.roll("db", apart, image("v2"))
	l.complete("db")
	l.awaitImages("db", map[string]int{"v2": 3})
	if got := seen(); got.FewestReady != 2 || got.MostPods > 4 || got.Created != 3 {
		t.Errorf("want 2 pods ready, at most 4 in all and 3 created, got %+v", got)
	}

	l.editRollout("db", func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxUnavailable = new(intstr.FromInt32(0)) })
	l.roll("db", apart, image("v3"))
	wantText(t, l.inState("db", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "anti-affinity", "maxUnavailable to 1")
}

func TestRolloutTouchesNoOldPodForANewOneThatWouldNotFit(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.deploy(l.newRollout("asr", 4, 1, percent(50)))
	l.rivals(1)
	seen := l.watchBudget("asr")

	l.roll("asr", limit(v1alpha1.ResourceGPUMemory, "20Gi"))
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "the largest card", "16Gi", "would not help", "stowage rollout cancel asr")
	wantEqual(t, "pods", seen(), extremes{FewestReady: 4})

	// Two would have to go, and the budget is one.
	seen = l.watchBudget("asr")
	l.roll("asr", percent(100))
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "Removing 2 old pods", "maxUnavailable to 2")
	wantEqual(t, "ready pods", seen().FewestReady, 4)
}

func TestRolloutRemovesExactlyThePodWhoseGoingMakesRoom(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	// One card has an old pod and 40% free. The other has an old pod and a stranger.
	l.run("stranger", percent(60))
	l.deploy(l.newRollout("asr", 1, 1, percent(40), slowToStop))
	l.run("placeholder", percent(30))
	must(t, l.tell("asr", verb.Scale(2)))
	l.complete("asr")
	roomy := l.cardOf(l.pod("placeholder"))
	l.kill("placeholder")

	l.roll("asr", percent(80))
	var holder *corev1.Pod
	eventually(t, func() error {
		pods := l.podsOf("asr")
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
		if i >= 0 {
			holder = &pods[i]
		}
		return unless(i >= 0 && len(l.uidsOf("asr")) == 2, "no pod holds room in place of another")
	})
	for _, pod := range l.podsOf("asr") {
		if pod.Name == holder.Name {
			continue
		}
		if leaving := pod.DeletionTimestamp != nil; leaving != (l.cardOf(&pod) == roomy) {
			t.Fatalf("pod %s on %s: deleted is %t", pod.Name, l.cardOf(&pod), leaving)
		} else if leaving {
			// Until it has stopped, it has its room.
			wantText(t, l.refuse("rival", percent(50)), "too little card compute free")
			wantEqual(t, "gates", len(l.pod(holder.Name).Spec.SchedulingGates), 1)
			l.kill(pod.Name)
		}
	}
	wantEqual(t, "card", l.cardOf(l.running(holder.Name)), roomy)
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "has 40% free", "would not help")
	l.unschedulable("rival")
}

func TestRolloutCountsOthersTerminatingPodsAsHoldingTheirRoom(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.deploy(l.newRollout("asr", 1, 0, percent(100)))
	l.run("other", percent(100), slowToStop)
	l.remove("other")
	l.roll("asr", percent(100), image("v2"))
	l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom)
	l.kill("other")
	l.complete("asr")
}

func TestRolloutSpendsNoBudgetWhereThereIsRoom(t *testing.T) {
	t.Parallel()
	for order, want := range map[v1alpha1.Order]extremes{
		v1alpha1.OrderAuto:        {FewestReady: 3, MostPods: 4, Created: 3},
		v1alpha1.OrderCreateFirst: {FewestReady: 3, MostPods: 4, Created: 3},
		v1alpha1.OrderDeleteFirst: {FewestReady: 2, MostPods: 3, MostInAll: 3, Created: 3},
	} {
		t.Run(string(order), func(t *testing.T) {
			t.Parallel()
			l := newLab(t, shared, 1, 2)
			rollout := l.newRollout("asr", 3, 1, percent(25))
			rollout.Spec.Strategy.Order = order
			l.deploy(rollout)
			seen := l.watchBudget("asr")
			l.roll("asr", percent(25), image("v2"))
			l.complete("asr")
			got := seen()
			if want.MostInAll == 0 {
				got.MostInAll = 0 // it depends on how soon old pods stop
			}
			wantEqual(t, "pods", got, want)
		})
	}
}

func TestRolloutWithinQuotas(t *testing.T) {
	t.Parallel()
	gpuQuota := &v1alpha1.GPUQuota{Spec: v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{{Model: "T4", Cards: resource.MustParse("2")}}}}
	hard := func(name corev1.ResourceName, amount string) client.Object {
		return &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(amount)}}}
	}
	for name, c := range map[string]struct {
		quota                   client.Object
		reason, message, remedy string
	}{
		"GPUQuota": {gpuQuota, v1alpha1.ReasonNoRoom, "2 T4 cards that GPUQuota cap allows", "or raise GPUQuota cap"},
		"pods":     {hard(corev1.ResourcePods, "2"), v1alpha1.ReasonPodRefused, "needs 1 of the 2 pods that ResourceQuota cap allows", "or raise the quota"},
		// Only the LimitRange knows what the pods ask for.
		"defaulted CPU": {hard(corev1.ResourceRequestsCPU, "2"), v1alpha1.ReasonPodRefused, "needs 1 of the 2 requests.cpu that ResourceQuota cap allows", "or raise the quota"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, shared, 2, 2)
			l.create(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "defaults"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
				Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			}}}})
			c.quota.SetNamespace(l.name)
			c.quota.SetName("cap")
			l.create(c.quota)
			l.deploy(l.newRollout("asr", 2, 0, percent(100)))

			seen := l.watchBudget("asr")
			l.roll("asr", percent(100), image("v2"))
			wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, c.reason).Status.Message, c.message, "maxUnavailable to 1", c.remedy)
			wantEqual(t, "ready pods", seen().FewestReady, 2)

			seen = l.watchBudget("asr")
			l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) { spec.Strategy.MaxUnavailable = new(intstr.FromInt32(1)) })
			l.complete("asr")
			wantEqual(t, "ready pods", seen().FewestReady, 1)
		})
	}
}

func TestRolloutRemovesNothingForAPodThatAdmissionRefuses(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	rollout := l.newRollout("asr", 1, 1, percent(100))
	rollout.Spec.Strategy.Order = v1alpha1.OrderDeleteFirst
	l.deploy(rollout)
	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), func(pod *corev1.Pod) { pod.Spec.ServiceAccountName = "later" })
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonPodRefused).Status.Message, `serviceaccount "later" not found`)
	wantEqual(t, "pods", seen(), extremes{FewestReady: 1})

	l.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "later"}})
	l.complete("asr")
}

func TestRolloutWaitsForANodeThatAGroupCanAdd(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.deploy(l.newRollout("asr", 2, 1, percent(100)))
	group := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	l.create(group)
	group.Status = v1alpha1.NodeGroupStatus{Size: 1, Headroom: 1, Template: &v1alpha1.ResolvedNode{
		Labels:      map[string]string{v1alpha1.LabelManageGPUs: "true"},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi")},
		GPUs:        l.cards(l.node(1))[:1],
	}}
	must(t, l.Status().Update(t.Context(), group))

	// A pod that no node of the group could take is not waited for. That also shows that the controller has seen the group.
	l.roll("asr", limit(v1alpha1.ResourceGPU, "3"))
	l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom)

	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), image("v2"))
	wantText(t, l.inState("asr", v1alpha1.PhaseUpdating, v1alpha1.ReasonNodeComing).Status.Message, "a node is coming from group "+l.name)
	l.awaitImages("asr", map[string]int{"app": 2, "v2": 1})
	l.settle(2, "too little card compute free")
	l.inState("asr", v1alpha1.PhaseUpdating, v1alpha1.ReasonNodeComing)

	l.addNodes(2, "gpus: {count: 2, model: T4, memory: 16Gi}")
	l.complete("asr")
	wantEqual(t, "ready pods", seen().FewestReady, 2)
}

func TestRolloutMakesRoomAfterAllWhenNoNodeComes(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	rollout := l.newRollout("asr", 2, 1, percent(100))
	rollout.Spec.Strategy.Order = v1alpha1.OrderCreateFirst
	l.deploy(rollout)
	stillWait := l.rivals(1)
	l.roll("asr", percent(100), image("v2"))
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom).Status.Message, "order to Auto")
	l.awaitImages("asr", map[string]int{"app": 2, "v2": 1})

	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) { spec.Strategy.Order = v1alpha1.OrderAuto })
	l.complete("asr")
	stillWait()
}

func TestRolloutThatPreemptsIsNotBlocked(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.deploy(l.newRollout("asr", 1, 0, percent(100), highPriority))
	l.run("batch", percent(100), slowToStop)
	l.roll("asr", percent(100), highPriority, image("v2"))
	l.await("batch", "preempted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	l.editRollout("asr", func(spec *v1alpha1.RolloutSpec) { spec.RevisionHistoryLimit = new(int32(3)) }) // to have it look again
	l.inState("asr", v1alpha1.PhaseUpdating, v1alpha1.ReasonProgressing)
	l.kill("batch")
	l.complete("asr")

	var blocks corev1.EventList
	must(t, l.List(t.Context(), &blocks, client.InNamespace(l.name), client.MatchingFields{"reason": v1alpha1.ReasonNoRoom}))
	wantEqual(t, "events of a block", len(blocks.Items), 0)
}

func TestRolloutLetsNoNewPodPreemptItsOldOnes(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	rollout := l.newRollout("asr", 2, 0, percent(100))
	rollout.Spec.Strategy.Order = v1alpha1.OrderCreateFirst
	l.deploy(rollout)
	seen := l.watchBudget("asr")
	l.roll("asr", percent(100), highPriority)
	l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonNoRoom)
	wantEqual(t, "pods", seen(), extremes{FewestReady: 2})
}

// Admission keeps such a template out of a spec, but it can be adopted.
func TestRolloutGoesBackToPodsThatNameTheirNode(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 1, eightCPUs)
	rollout := l.newRollout("asr", 1, 1, onNode(l.node(1)), limit(corev1.ResourceCPU, "5"))
	l.create(&appsv1.Deployment{ObjectMeta: rollout.ObjectMeta, Spec: appsv1.DeploymentSpec{Selector: rollout.Spec.Selector, Template: *rollout.Spec.Template}})
	l.settle(1, "")
	adopted := rollout.Spec.Template.Spec.Containers[0].Image
	rollout.Spec.Template, rollout.Spec.Adopt = nil, &v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: "asr"}
	l.deploy(rollout)
	l.roll("asr", limit(corev1.ResourceCPU, "5"), image("v2"), neverReady, slowToStop)
	l.awaitImages("asr", map[string]int{"v2": 1})
	failing := l.running(l.podsOf("asr")[0].Name)

	seen := l.watchBudget("asr")
	must(t, l.tell("asr", verb.Cancel))
	l.await(failing.Name, "deleted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	l.kill(failing.Name)
	l.awaitImages("asr", map[string]int{adopted: 1})
	wantEqual(t, "the node", l.running(l.podsOf("asr")[0].Name).Spec.NodeName, l.node(1))
	l.inState("asr", v1alpha1.PhaseRunning, v1alpha1.ReasonCancelled)
	wantEqual(t, "pods", seen(), extremes{MostPods: 1, MostInAll: 1, Created: 1})
}

func TestRolloutRemovesNothingForAPodWithoutItsStorage(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.deploy(l.newRollout("asr", 1, 1, percent(100)))
	seen := l.watchBudget("asr")
	mounting := func(source corev1.VolumeSource) podOption {
		return func(pod *corev1.Pod) { pod.Spec.Volumes = []corev1.Volume{{Name: "models", VolumeSource: source}} }
	}
	claim := corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("absent"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
	l.roll("asr", percent(100), mounting(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}}}))
	wantText(t, l.inState("asr", v1alpha1.PhaseBlocked, v1alpha1.ReasonPodRefused).Status.Message, `needs StorageClass "absent"`)

	l.create(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "models"}, Spec: claim})
	l.roll("asr", percent(100), mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "models"}}))
	wantText(t, l.inState("asr", v1alpha1.PhaseUpdating, v1alpha1.ReasonProgressing).Status.Message, "waits for a PersistentVolumeClaim")
	wantEqual(t, "pods", seen(), extremes{FewestReady: 1})
}

func TestRolloutPassesExclusiveCoresOn(t *testing.T) {
	l := newPooledLab(t, 1)
	l.deploy(l.newRollout("asr", 2, 1, cores(3)))
	l.refuse("rival", cores(2))
	seen := l.watchBudget("asr")
	l.roll("asr", cores(3), image("v2"))
	l.complete("asr")
	wantEqual(t, "ready pods", seen().FewestReady, 1)
	l.unschedulable("rival")
}
