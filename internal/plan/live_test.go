package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/plan"
	"stowage.dev/stowage/internal/whatif"
)

// live is a cluster with the one node of oneT4Node, as the autoscaler reports it.
type live struct {
	*testing.T
	fleet    *input.Fleet
	group    *v1alpha1.NodeGroup
	snapshot *whatif.Snapshot
	others   []client.Object
}

func newLive(t *testing.T) *live {
	l := &live{T: t, fleet: fleetOf(t, oneT4Node), snapshot: &whatif.Snapshot{}}
	l.group = &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: "t4"}, Status: v1alpha1.NodeGroupStatus{
		Size: 1, MaxSize: new(int32(3)), Headroom: 2, HourlyPrice: "1.2",
		Template: decide.TemplateOf(l.fleet.Groups[0].Template.Node, l.fleet.Groups[0].Template.Inventory),
	}}
	l.snapshot.Add(l.fleet.Machines[0].Node)
	l.snapshot.Add(l.fleet.Machines[0].Inventory)
	l.others = []client.Object{l.group, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}}
	return l
}

// apply creates the manifests' objects and pods, and schedules those that fit.
func (l *live) apply(text string) {
	manifests := manifestsOf(l.T, text)
	for _, obj := range manifests.Context {
		obj.(client.Object).SetResourceVersion("")
		l.others = append(l.others, obj.(client.Object))
	}
	cluster, err := whatif.New(l.Context(), l.snapshot, placement.Stowage)
	must(l.T, err)
	defer cluster.Close()
	for _, w := range manifests.Workloads {
		meta, replicas := metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, UID: types.UID(w.Name)}, 1
		switch w.Kind {
		case "DaemonSet":
			l.others = append(l.others, &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: w.Pod.Spec}}})
			w.Pod = input.Pinned(w.Pod, "t4-1")
		case "Deployment":
			l.others = append(l.others, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: w.Replicas}})
			w.Pod.OwnerReferences[0].Kind, w.Pod.OwnerReferences[0].Name = "ReplicaSet", w.Name+"-abc"
			w.Pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
		}
		if w.Replicas != nil {
			replicas = int(*w.Replicas)
		}
		for n := range replicas {
			pod := w.Pod.DeepCopy()
			pod.Name, pod.UID, pod.ResourceVersion, pod.Spec.SchedulerName = w.PodName(n), types.UID(w.PodName(n)), "", v1alpha1.SchedulerName
			bound, _, err := cluster.Place(l.Context(), pod)
			if must(l.T, err); bound != nil {
				pod = bound
			}
			l.snapshot.Add(pod)
		}
	}
}

func (l *live) read() *plan.Cluster {
	builder := fake.NewClientBuilder().WithScheme(scheme).WithObjects(l.others...)
	for _, node := range l.snapshot.Nodes {
		builder.WithObjects(node)
	}
	for _, inventory := range l.snapshot.Inventories {
		builder.WithObjects(inventory)
	}
	for _, pod := range l.snapshot.Pods {
		builder.WithObjects(pod)
	}
	cluster, err := plan.Read(l.Context(), builder.Build())
	must(l.T, err)
	return cluster
}

var scheme = kube.NewScheme()

func (l *live) cannotGrow(reason, message string) {
	l.group.Status.Headroom = 0
	l.group.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionCanGrow, Status: metav1.ConditionFalse, Reason: reason, Message: message}}
}

func TestAPlanForALiveCluster(t *testing.T) {
	const whole = "stowage.dev/gpu: 1"
	twoBig := deployment("web", 2, percent(70))
	daemon := func(cpu int) string { return controller("DaemonSet", "logs", podSpec(fmt.Sprint("cpu: ", cpu))) }
	chargeDaemon := func(l *live) { l.group.Status.Template.Allocatable[corev1.ResourceCPU] = resource.MustParse("8") }
	oneComing := func(l *live) { l.group.Status.Size, l.group.Status.Coming, l.group.Status.Headroom = 2, 1, 1 }
	for name, c := range map[string]struct {
		applied, manifests string
		edit               func(*live)
		want               outcome
	}{
		"what runs is not counted twice": {applied: twoBig, manifests: twoBig, want: outcome{summary: "web: 2 running"}},
		"more replicas join those that run": {
			applied: twoBig, manifests: deployment("web", 3, percent(70)), want: outcome{summary: "web: 2 running, 1 new; buy 1 t4; cost 1.2"},
		},
		"fewer replicas leave room": {
			applied: twoBig, manifests: deployment("web", 1, percent(70)) + deployment("other", 1, whole), want: outcome{summary: "web: 1 running; other: 1 now"},
		},
		"pods that ask for more replace the old": {
			applied: twoBig, manifests: deployment("web", 2, whole), want: outcome{"web: 2 now", "as it is after its update"},
		},
		"a namesake of another kind is another workload": {
			applied: twoBig, manifests: controller("StatefulSet", "web", podSpec(percent(70))), want: outcome{summary: "web: 1 new; buy 1 t4; cost 1.2"},
		},
		"a lone pod is itself": {
			applied: object("v1", "Pod", "lone", "spec: "+podSpec(whole)), manifests: object("v1", "Pod", "lone", "spec: "+podSpec(whole)),
			want: outcome{summary: "lone: 1 running"},
		},
		"replicas that are left out stay as they are": {
			applied: twoBig, manifests: controller("Deployment", "web", podSpec(percent(70))), want: outcome{summary: "web: 2 running"},
		},
		"a Rollout adopts the pods and their template": {
			applied: twoBig, manifests: object("stowage.dev/v1alpha1", "Rollout", "adopter", "spec: {replicas: 3, adopt: {name: web}}"),
			want: outcome{summary: "adopter: 2 running, 1 new; buy 1 t4; cost 1.2"},
		},
		"its own waiting pods are not counted twice": {
			applied: deployment("web", 4, whole), manifests: deployment("web", 4, whole), want: outcome{summary: "web: 2 running, 2 new; buy 1 t4; cost 1.2"},
		},
		"others' waiting pods come first, at their own cost": {
			applied: deployment("other", 3, whole), manifests: deployment("web", 4, whole),
			want: outcome{"web: 3 new, 1 AtLimit; buy 1 t4; cost 1.2", "1 pod waiting already"},
		},
		"a node that is coming costs nothing more": {
			edit: oneComing, manifests: deployment("web", 4, whole), want: outcome{"web: 2 now, 2 new", "1 node that group t4 gets in any case"},
		},
		"a node whose cards have not been found counts once": {
			edit: func(l *live) {
				starting := l.fleet.Groups[0].Machine(2).Node
				starting.CreationTimestamp = metav1.Now()
				l.snapshot.Add(starting)
				oneComing(l)
			},
			manifests: deployment("web", 7, whole), want: outcome{summary: "web: 2 now, 4 new, 1 AtLimit; buy 1 t4; cost 1.2"},
		},
		"the cluster's limits leave less than the maximum": {
			edit: func(l *live) { l.group.Status.Headroom = 1 }, manifests: deployment("web", 6, whole),
			want: outcome{"web: 2 now, 2 new, 2 AtLimit; buy 1 t4; cost 1.2", "what the cluster's limits leave it"},
		},
		"a backoff makes pods late, and not lost": {
			edit: func(l *live) { l.cannotGrow(v1alpha1.ReasonBackedOff, "the group is backed off") }, manifests: deployment("web", 7, whole),
			want: outcome{"web: 2 now, 4 new, 1 AtLimit; buy 2 t4; cost 2.4", "the group is backed off"},
		},
		"a dearer group stands in for one that is backed off": {
			edit: func(l *live) {
				dear := l.group.DeepCopy()
				dear.Name, dear.Spec.HourlyPrice, dear.Status.Size = "dear", "9", 0
				l.others = append(l.others, dear)
				l.cannotGrow(v1alpha1.ReasonBackedOff, "the group is backed off")
			},
			manifests: deployment("web", 3, whole), want: outcome{summary: "web: 2 now, 1 new; buy 1 dear; cost 9"},
		},
		"without an autoscaler nothing is bought": {
			edit: func(l *live) { l.group.Status = v1alpha1.NodeGroupStatus{} }, manifests: deployment("web", 3, whole),
			want: outcome{"web: 2 now, 1 FitsNoGroup", "no autoscaler has described its nodes"},
		},
		"a DaemonSet is charged once": {
			applied: daemon(8), edit: chargeDaemon, manifests: deployment("web", 3, "cpu: 8"), want: outcome{summary: "web: 1 now, 2 new; buy 2 t4; cost 2.4"},
		},
		"an unchanged DaemonSet runs": {applied: daemon(8), edit: chargeDaemon, manifests: daemon(8), want: outcome{summary: "logs: 1 running"}},
		"a smaller DaemonSet frees old nodes and new": {
			applied: daemon(8), edit: chargeDaemon, manifests: daemon(2) + deployment("web", 4, "cpu: 7"),
			want: outcome{summary: "logs: 1 now; web: 2 now, 2 new; buy 1 t4; cost 1.2"},
		},
		"a GPUQuota counts what others hold": {
			applied: gpuQuota(2) + deployment("other", 1, whole), manifests: deployment("web", 2, whole), want: outcome{summary: "web: 1 now, 1 OverQuota"},
		},
		"the files' GPUQuota replaces the cluster's": {
			applied: gpuQuota(1) + deployment("web", 1, whole), manifests: gpuQuota(2) + deployment("web", 2, whole), want: outcome{summary: "web: 1 running, 1 now"},
		},
		"a ResourceQuota does not count replaced pods": {
			applied: object("v1", "ResourceQuota", "q", "spec: {hard: {pods: 2}}") + twoBig, manifests: deployment("web", 3, percent(10)),
			want: outcome{summary: "web: 2 now, 1 NotAdmitted"},
		},
		"an unmanaged namespace does not reach Stowage's cards": {
			manifests: deployment("web", 1, "nvidia.com/gpu: 1"), want: outcome{"web: 1 FitsNoGroup", "label namespace default"},
		},
		"until the files label it": {
			manifests: object("v1", "Namespace", `default, labels: {stowage.dev/managed: "true"}`, "") + deployment("web", 1, "nvidia.com/gpu: 1"),
			want:      outcome{summary: "web: 1 now"},
		},
		"a class has to exist": {
			manifests: deployment("web", 1, whole, "priorityClassName: urgent"), want: outcome{"web: 1 NotAdmitted", "there is no PriorityClass urgent"},
		},
		"so does a claim": {
			manifests: deployment("web", 1, whole, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
			want:      outcome{"web: 1 FitsNoGroup", `"data" not found`},
		},
		"an update to a missing class is not taken as running": {
			applied: twoBig, manifests: deployment("web", 2, percent(70), "priorityClassName: urgent"), want: outcome{"web: 2 NotAdmitted", "there is no PriorityClass urgent"},
		},
		"nor one to a missing runtime": {
			applied: twoBig, manifests: deployment("web", 2, percent(70), "runtimeClassName: kata"), want: outcome{"web: 2 NotAdmitted", "there is no RuntimeClass kata"},
		},
		"nor one to a missing claim": {
			applied: twoBig, manifests: deployment("web", 2, percent(70), "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
			want: outcome{"web: 2 FitsNoGroup", `"data" not found`},
		},
		"pods that run outlast a LimitRange, with a warning": {
			applied: deployment("web", 2, "cpu: 2"), manifests: object("v1", "LimitRange", "r", "spec: {limits: [{type: Container, max: {cpu: 1}}]}") + deployment("web", 2, "cpu: 2"),
			want: outcome{"web: 2 running", "an update of them would not be admitted: LimitRange r"},
		},
		"nothing is preempted": {
			applied:   object("scheduling.k8s.io/v1", "PriorityClass", "urgent", "value: 5") + twoBig,
			manifests: deployment("other", 1, whole, "priorityClassName: urgent"), want: outcome{"other: 1 new; buy 1 t4; cost 1.2", "could preempt"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t)
			if c.applied != "" {
				l.apply(c.applied)
			}
			if c.edit != nil {
				c.edit(l)
			}
			cluster, manifests := l.read(), manifestsOf(t, c.manifests)
			got, err := plan.Make(t.Context(), cluster, manifests)
			must(t, err)
			c.want.check(t, got)

			again, err := plan.Make(t.Context(), cluster, manifests)
			must(t, err)
			if diff := cmp.Diff(got, again); diff != "" {
				t.Errorf("a second plan differs (-first +second):\n%s", diff)
			}
		})
	}
}

func TestAClassThatNeverPreemptsIsNotSaidTo(t *testing.T) {
	l := newLive(t)
	l.apply(object("scheduling.k8s.io/v1", "PriorityClass", "patient", "value: 5, preemptionPolicy: Never") + deployment("web", 2, percent(70)))
	got, err := plan.Make(t.Context(), l.read(), manifestsOf(t, deployment("other", 1, percent(70), "priorityClassName: patient")))
	if must(t, err); got.OnNewNodes != 1 || len(got.Notes) > 0 {
		t.Errorf("%d pods are on new nodes, and the notes are %q; want one, and none", got.OnNewNodes, got.Notes)
	}
}

func TestARolloutWithNothingToAdoptIsBadInput(t *testing.T) {
	_, err := plan.Make(t.Context(), newLive(t).read(), manifestsOf(t, object("stowage.dev/v1alpha1", "Rollout", "web", "spec: {adopt: {name: web}}")))
	if fault, ok := errors.AsType[*input.Error](err); !ok || !strings.Contains(fault.Cause, "Deployment default/web, which has no pod here") {
		t.Errorf("got %v", err)
	}
}
