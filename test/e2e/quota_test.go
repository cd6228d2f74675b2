package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/sandbox"
)

// limitTo gives the lab a quota of T4s. To tell when the scheduler knows of it, it first allows nothing.
func (l *lab) limitTo(cards string, pools ...string) *v1alpha1.GPUQuota {
	l.Helper()
	quota := &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "team"}}
	l.create(quota)
	l.awaitRefusal(percent(1), "GPUQuota team allows no")
	l.edit(quota, func() {
		quota.Spec = v1alpha1.GPUQuotaSpec{Limits: []v1alpha1.GPULimit{{Model: "T4", Cards: resource.MustParse(cards)}}, GPUPools: pools}
	})
	eventually(l.T, func() error { got := l.probe(percent(1)); return unless(!strings.Contains(got, "allows no"), got) })
	return quota
}

func (l *lab) setLimit(quota *v1alpha1.GPUQuota, cards string) {
	l.Helper()
	l.edit(quota, func() { quota.Spec.Limits[0].Cards = resource.MustParse(cards) })
}

func (l *lab) awaitSummary(quota *v1alpha1.GPUQuota, want string) {
	l.Helper()
	eventually(l.T, func() error {
		must(l.T, l.Get(l.Context(), client.ObjectKeyFromObject(quota), quota))
		return unless(quota.Status.Summary == want && quota.Status.ObservedGeneration == quota.Generation, fmt.Sprintf("the status is %+v", quota.Status))
	})
}

func killsTheSchedulerAtAQuota(t *testing.T) {
	const pods, share, allowed = 200, 2, 125 // of 2.5 cards, with room for 8
	l := newLab(t, shared, 4, 2)
	quota := l.limitTo("2.5")
	changes := l.watchPods()
	state, err := shared.State()
	must(t, err)

	// Every stored state of the namespace passes through here.
	holding, ever := map[types.UID]int64{}, map[types.UID]bool{}
	follow := func(until int) {
		for len(ever) < until {
			event, open := <-changes
			pod, isPod := event.Object.(*corev1.Pod)
			if !open || !isPod {
				t.Fatalf("the watch ended with %v", event.Object)
			}
			if delete(holding, pod.UID); pod.Spec.NodeName != "" && event.Type != watch.Deleted && !request.Finished(pod) {
				holding[pod.UID], ever[pod.UID] = l.grantOf(pod).Containers["app"].GPUs[0].Percent, true
			}
			var held int64
			for _, percent := range holding {
				held += percent
			}
			if held > 250 {
				t.Fatalf("%d pods hold %d%% of a card", len(holding), held)
			}
		}
	}
	var burst errgroup.Group
	for i := range pods {
		burst.Go(func() error {
			return l.Create(t.Context(), l.newPod(fmt.Sprint("p", i), percent(share), scheduledBy("")))
		})
	}
	follow(1)
	must(t, syscall.Kill(state.PIDs[sandbox.Scheduler], syscall.SIGKILL))
	must(t, burst.Wait())
	if before := l.audit(); before >= allowed {
		t.Fatalf("%d pods were bound, so the kill was not in the burst", before)
	}
	follow(allowed)
	l.settle(allowed, "needs 0.02 of the 2.5 T4 cards that GPUQuota team allows, with 2.5 in use")
	l.awaitSummary(quota, "T4: 2.5/2.5")

	t.Log("What is freed goes to those that wait, and no more than that.")
	freed := 0
	for _, pod := range l.pods() {
		if pod.Spec.NodeName != "" && freed < 10 {
			l.kill(pod.Name)
			freed++
		}
	}
	follow(allowed + freed)
	l.settle(allowed, "with 2.5 in use")
	l.audit()
	l.killAll()
}

func TestNoInitContainerOrDialectGetsAPodPastAQuota(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 4).managed()
	l.advertise(l.node(2), map[corev1.ResourceName]int64{nvidiaGPU: 4})
	l.seen(l.node(2))
	quota := l.limitTo("2.5")
	if pod := l.run("counted", limit(nvidiaGPU, "2"), scheduledBy("")); pod.Spec.NodeName != l.node(2) {
		t.Errorf("a plain pod took cards that could be shared, on %s", pod.Spec.NodeName)
	}
	for name, ask := range map[string]podOption{
		"init-without-a-gpu": all(percent(60), initContainer()),
		"init-with-a-gpu":    all(percent(10), initContainer(percent(60))),
		"only-init":          initContainer(percent(60)),
		"sidecar":            all(percent(30), initContainer(percent(30)), asSidecar),
		"several-cards":      all(percent(30), limit(v1alpha1.ResourceGPU, "2")),
		"memory":             all(percent(1), limit(v1alpha1.ResourceGPUMemory, "9830Mi")),
		"hami":               limit("nvidia.com/gpumem-percentage", "60"),
		"vcuda":              vcuda(60, 1),
	} {
		const want = "needs 0.6 of the 2.5 T4 cards that GPUQuota team allows, with 2 in use"
		wantText(t, l.refuse(name, ask, scheduledBy("")), want)
		wantText(t, l.stowage("why", name), want)
	}
	wantText(t, l.refuse("plain", limit(nvidiaGPU, "1"), scheduledBy("")), "needs 1 of the 2.5 T4 cards")
	l.run("at-its-peak", percent(40), initContainer(percent(50)), initContainer(percent(50)))
	l.awaitSummary(quota, "T4: 2.5/2.5")
}

func TestAPodOverQuotaStartsOnceItMay(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 2)
	east := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: l.node(2)}}
	quota := l.limitTo("1", "east")

	t.Log("A node joins the pool.")
	wantText(t, l.refuse("a", percent(100)), "allows only the pools east")
	l.edit(east, func() { east.Labels = map[string]string{v1alpha1.LabelGPUPool: "east"} })
	if pod := l.running("a"); pod.Spec.NodeName != east.Name {
		t.Errorf("it is on %s, outside the pool", pod.Spec.NodeName)
	}

	t.Log("The quota is raised.")
	l.refuse("b", percent(50))
	l.setLimit(quota, "1.5")
	l.running("b")

	t.Log("Lowering it evicts nobody, and says so.")
	l.setLimit(quota, "1")
	l.awaitSummary(quota, "T4: 1.5/1")
	if used := quota.Status.Used; !meta.IsStatusConditionFalse(quota.Status.Conditions, v1alpha1.ConditionWithinLimits) || used[0].Cards.MilliValue() != 1500 {
		t.Errorf("the status is %+v", quota.Status)
	}
	wantText(t, l.event("team", v1alpha1.ReasonOverLimit), "holds 1.5 of 1 T4 cards")

	t.Log("The quota is deleted.")
	l.refuse("c", percent(100))
	must(t, l.Delete(t.Context(), quota))
	l.running("c")
	l.running("a")
}

func TestTheReasonNamesTheLimitThatKeepsThePodFromItsNodes(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 1)
	must(t, l.editCards(l.node(2), func(gpus []v1alpha1.GPU) []v1alpha1.GPU { gpus[0].Model = "P4"; return gpus }))
	quota := l.limitTo("0.1")
	l.edit(quota, func() {
		quota.Spec.Limits = append(quota.Spec.Limits, v1alpha1.GPULimit{Model: "P4", Cards: resource.MustParse("0.2")})
	})
	for node, want := range map[string]string{l.node(1): "needs 0.5 of the 0.1 T4 cards", l.node(2): "needs 0.5 of the 0.2 P4 cards"} {
		l.awaitRefusal(all(percent(50), func(pod *corev1.Pod) { pod.Spec.NodeSelector[corev1.LabelHostname] = node }), want)
	}
}

func TestPodsOverQuotaPreemptNobody(t *testing.T) {
	t.Parallel()
	neighbour := newLab(t, shared, 4, 1)
	for i := range 4 {
		neighbour.run(fmt.Sprint("low-", i), percent(100), slowToStop)
	}
	l := newLab(t, shared, 1, 1)
	l.limitTo("1")
	urgent := all(percent(100), highPriority, func(pod *corev1.Pod) { pod.Spec.NodeSelector[v1alpha1.LabelNodeGroup] = neighbour.name })

	// The first may preempt. While it waits for its victim, it has the quota.
	l.submit("first", urgent)
	l.await("first", "nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
	l.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "higher"}, Value: 2000})
	for _, class := range []string{"high", "higher"} {
		eventually(t, func() error {
			return l.Create(t.Context(), l.newPod(class, urgent, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = class }))
		})
		wantText(t, l.unschedulable(class), "needs 1 of the 1 T4 cards that GPUQuota team allows, with 1 in use")
	}
	victims := func() (names []string) {
		for _, pod := range neighbour.pods() {
			if pod.DeletionTimestamp != nil {
				names = append(names, pod.Name)
			}
		}
		return names
	}
	eventually(t, func() error { return unless(len(victims()) > 0, "nobody has been preempted") })
	neighbour.kill(victims()[0])
	l.running("first")
	l.settle(1, "with 1 in use")
	if left := neighbour.pods(); len(left) != 3 || len(victims()) != 0 {
		t.Errorf("%d pods of the other namespace are left, and %v are being evicted", len(left), victims())
	}
}

func TestEditorsReadQuotasAndCannotChangeThem(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	quota := l.limitTo("1")
	for _, role := range []string{"edit", "admin"} {
		editor := l.userWith(role, rbacv1.RoleRef{Kind: "ClusterRole", Name: role})
		eventually(t, func() error { return editor.List(t.Context(), &v1alpha1.GPUQuotaList{}, client.InNamespace(l.name)) })
		anything := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"gpuPools":["x"]}}`))
		for verb, err := range map[string]error{
			"create": editor.Create(t.Context(), &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "mine"}}),
			"patch":  editor.Patch(t.Context(), quota, anything),
			"status": editor.Status().Patch(t.Context(), quota, anything),
			"delete": editor.Delete(t.Context(), quota),
		} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("%s as %s: %v", verb, role, err)
			}
		}
	}
}

func TestTheQuotaSchema(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 0, 1)
	create := func(manifest string) error {
		quota := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(manifest), quota))
		quota.SetNamespace(l.name)
		return l.Create(t.Context(), quota, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	}
	for limits, want := range map[string]string{
		`{model: T4, cards: "2.5"}, {model: "*", cards: 1}, {model: A100-SXM4, cards: 500m}`: "<nil>",
		`{model: T4, cards: -1}`:                         "a number of cards from 0 up",
		`{model: T4, cards: "-1"}`:                       "a number of cards from 0 up",
		`{model: T4, cards: 2Gi}`:                        "a number of cards from 0 up",
		`{model: Tesla-T4, cards: 1}`:                    "without NVIDIA or Tesla",
		`{model: "A*", cards: 1}`:                        "must be * or a model",
		`{model: T4, cards: 1}, {model: T4, cards: "2"}`: "Duplicate value",
	} {
		wantText(t, fmt.Sprint(create("{apiVersion: stowage.dev/v1alpha1, kind: GPUQuota, metadata: {name: q}, spec: {limits: ["+limits+"]}}")), want)
	}
	for manifest := range strings.SplitSeq(mustStowage(t, "import", "../../examples/gpuquota-configmap.yaml"), "---\n") {
		must(t, create(manifest))
	}
}
