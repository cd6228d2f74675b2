package doctor

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
)

// healthy has two nodes whose cards are Stowage's, one whose CPUs are, and one that has not opted in.
func healthy() *Snapshot {
	now := metav1.NowMicro()
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(15)), RenewTime: &now}}
	s := &Snapshot{
		Options: Options{Namespace: manifests.DefaultNamespace, Version: "v1"}, Kubernetes: newestKubernetes, Access: shippedAccess(manifests.DefaultNamespace),
		Taken: now.Time, Trial: Trial{Routed: true}, SchedulerLease: lease, ControllerLease: lease.DeepCopy(),
		Webhooks: []admissionv1.MutatingWebhookConfiguration{{ObjectMeta: metav1.ObjectMeta{Name: "stowage"}}},
		Profiles: []v1alpha1.CPUProfile{{
			ObjectMeta: metav1.ObjectMeta{Name: "edge"},
			Spec:       v1alpha1.CPUProfileSpec{NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"edge": "true"}}},
		}},
	}
	for i, label := range []string{v1alpha1.LabelManageGPUs, v1alpha1.LabelManageGPUs, "edge", "other"} {
		named := metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{label: "true"}}
		s.Nodes = append(s.Nodes, corev1.Node{ObjectMeta: named, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.3-eks-1", ContainerRuntimeVersion: "containerd://2.2.0-k3s1"},
		}})
		s.Inventories = append(s.Inventories, v1alpha1.NodeInventory{ObjectMeta: named, Status: v1alpha1.NodeInventoryStatus{GPUs: []v1alpha1.GPU{{Healthy: true}}}})
		for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionFailsClosed, v1alpha1.ConditionUncontested} {
			set(s, i, kind, metav1.ConditionTrue, "")
		}
	}
	return s
}

func set(s *Snapshot, node int, kind string, status metav1.ConditionStatus, message string) {
	meta.SetStatusCondition(&s.Inventories[node].Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: "Why", Message: message})
}

func advertise(s *Snapshot, name corev1.ResourceName, amount string) {
	for i := range s.Nodes {
		s.Nodes[i].Status.Capacity = corev1.ResourceList{name: resource.MustParse(amount)}
	}
}

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(why))
}

const aGrant = `{"v":1,"containers":{"app":{"gpus":[{"uuid":"GPU-0","percent":100,"memoryMiB":1}]}}}`

// bind adds a pod that asks for a card.
func bind(s *Snapshot, node, grant string) {
	card := corev1.ResourceRequirements{Limits: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}}
	pod := corev1.Pod{Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Resources: card}}}}
	if grant != "" {
		pod.Annotations = map[string]string{v1alpha1.AnnotationGrant: grant}
	}
	s.Pods = append(s.Pods, pod)
}

func TestEachFaultIsFoundOnce(t *testing.T) {
	failed := []metav1.Condition{{Type: v1alpha1.ConditionApplied, Status: metav1.ConditionFalse, Reason: "Why", Message: "fix"}}
	examineEach(t, healthy, map[string]example{
		"nothing":                {func(*Snapshot) {}, ""},
		"a missing policy":       {func(s *Snapshot) { s.Missing = []string{"policy"} }, "Error Installed []"},
		"no scheduler":           {func(s *Snapshot) { s.SchedulerLease = nil }, "Error Scheduler []"},
		"a released lease":       {func(s *Snapshot) { s.SchedulerLease.Spec.HolderIdentity = new("") }, "Error Scheduler []"},
		"old leases":             {func(s *Snapshot) { s.Taken = s.Taken.Add(time.Minute) }, "Error Scheduler []; Error Controller []"},
		"a clock that is ahead":  {func(s *Snapshot) { s.Taken = s.Taken.Add(20 * time.Second) }, ""},
		"no election":            {func(s *Snapshot) { s.ControllerLease = nil }, ""},
		"no webhook":             {func(s *Snapshot) { s.Webhooks = nil }, "Error Webhook []"},
		"a webhook that is off":  {func(s *Snapshot) { s.Trial = Trial{} }, "Error Webhook []"},
		"a webhook that is down": {func(s *Snapshot) { s.Trial = Trial{Err: errors.New("refused")} }, "Error Webhook []"},
		"no right to try it":     {func(s *Snapshot) { s.Trial = Trial{Err: forbidden(`User "a" cannot create resource "pods"`)} }, "Warning Webhook []"},
		"another's webhook": {func(s *Snapshot) {
			s.Trial.Err = apierrors.NewBadRequest(`admission webhook "images.corp" denied the request`)
		}, "Warning Webhook []"},
		"our own webhook":          {func(s *Snapshot) { s.Trial.Err = forbidden(`admission webhook "pods.stowage.dev" denied the request`) }, "Error Webhook []"},
		"a grant":                  {func(s *Snapshot) { bind(s, "n0", aGrant) }, ""},
		"a grant after opting out": {func(s *Snapshot) { bind(s, "n3", aGrant); bind(s, "n3", aGrant) }, "Error Grants [n3]"},
		"an unreadable grant":      {func(s *Snapshot) { bind(s, "n0", "{") }, "Error Grants [n0]"},
		"a plugin's own pod":       {func(s *Snapshot) { bind(s, "n3", "") }, ""},
		"a departed plugin's pod":  {func(s *Snapshot) { advertise(s, "nvidia.com/gpu", "0"); bind(s, "n0", "") }, "Error DevicePlugin [n0 n1]; Error Grants [n0]"},
		"no inventories":           {func(s *Snapshot) { s.Inventories = nil }, "Error Inventory [n0 n1 n2]"},
		"no right to read them":    {func(s *Snapshot) { s.Inventories, s.Denied = nil, sets.New(inventories) }, "Error Rights []"},
		"a silent agent":           {func(s *Snapshot) { s.Inventories[0].Status.Conditions = s.Inventories[0].Status.Conditions[:1] }, "Error Agent [n0]"},
		"an unknown condition":     {func(s *Snapshot) { set(s, 2, v1alpha1.ConditionFailsClosed, metav1.ConditionUnknown, "fix") }, "Warning FailsClosed [n2]"},
		"a fault on another node":  {func(s *Snapshot) { set(s, 3, v1alpha1.ConditionReady, metav1.ConditionFalse, "fix") }, ""},
		"an unhealthy card":        {func(s *Snapshot) { s.Inventories[1].Status.GPUs[0].Healthy = false }, "Error Cards [n1]"},
		"only MIG":                 {func(s *Snapshot) { s.Inventories[1].Status.GPUs[0].MIG = true }, "Warning Cards [n1]"},
		"a device plugin":          {func(s *Snapshot) { advertise(s, "nvidia.com/mig-1g.5gb", "7") }, "Error DevicePlugin [n0 n1]"},
		"its leftover":             {func(s *Snapshot) { advertise(s, "nvidia.com/gpu", "0") }, "Error DevicePlugin [n0 n1]"},
		"its label":                {func(s *Snapshot) { s.Nodes[0].Labels[handover.LabelOperatorPlugin] = "true" }, "Warning DevicePlugin [n0]"},
		"a plugin that one agent has seen": {func(s *Snapshot) {
			advertise(s, "nvidia.com/gpu", "2")
			set(s, 0, v1alpha1.ConditionUncontested, metav1.ConditionFalse, "advertises nvidia.com/gpu")
		}, "Error Uncontested [n0]; Error DevicePlugin [n1]"},
		"CPU-Pooler": {func(s *Snapshot) { advertise(s, "nokia.k8s.io/shared", "2000") }, "Error CPUPooler [n2]"},
		"its leftovers": {func(s *Snapshot) {
			advertise(s, "nokia.k8s.io/shared", "0")
			s.Inventories[2].Status.CPUPools = []v1alpha1.ResolvedPool{{}}
		}, "Error CPUPooler [n2]"},
		"an overrun": {func(s *Snapshot) { s.Inventories[0].Status.Overruns = []v1alpha1.Overrun{{}} }, "Warning Overrun [n0]"},
		"CPU-Pooler's webhook": {func(s *Snapshot) {
			s.Webhooks = append(s.Webhooks, admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{Name: "cpu-dev-mutator.nokia.k8s.io"}}})
		}, "Warning CPUPooler []"},
		"half an adoption":     {func(s *Snapshot) { s.Nodes[3].Annotations = map[string]string{v1alpha1.AnnotationHandover: "adopt"} }, "Error Handover [n3]"},
		"a profile's fault":    {func(s *Snapshot) { s.Profiles[0].Status.Conditions = failed }, "Error PoolsApplied []"},
		"an unobserved change": {func(s *Snapshot) { s.Profiles[0].Generation++ }, "Warning Profile []"},
		"a fault of a profile's node": {func(s *Snapshot) {
			s.Profiles[0].Status.Conditions = failed
			set(s, 2, v1alpha1.ConditionApplied, metav1.ConditionFalse, "fix")
		}, "Error PoolsApplied [n2]"},
	})
}

// example is a change to a cluster, and the findings that follow. After " ~ " come words that they must have.
type example struct {
	change func(*Snapshot)
	want   string
}

func examineEach(t *testing.T, cluster func() *Snapshot, examples map[string]example) {
	t.Helper()
	for name, c := range examples {
		s := cluster()
		c.change(s)
		report := Examine(s)
		want, words, _ := strings.Cut(c.want, " ~ ")
		if !strings.Contains(fmt.Sprint(report.Findings), words) {
			t.Errorf("%s: %q is not in %v", name, words, report.Findings)
		}
		var got []string
		for _, f := range report.Findings {
			if got = append(got, fmt.Sprintf("%s %s %v", f.Severity, f.Check, f.Nodes)); f.Problem == "" || f.Fix == "" {
				t.Errorf("%s: %+v lacks its problem or its fix", name, f)
			}
		}
		if strings.Join(got, "; ") != want || report.Healthy == strings.Contains(want, "Error") {
			t.Errorf("%s: got %v, healthy: %t; want %s", name, got, report.Healthy, want)
		}
	}
}

func TestFindingsThatDifferOnlyInTheNodesNameAreMerged(t *testing.T) {
	s := healthy()
	for i, message := range []string{"Restart n0, not n00.", "Restart n1, not n00.", "Replace n2."} {
		set(s, i, v1alpha1.ConditionReady, metav1.ConditionFalse, message)
	}
	want := &Report{Installed: true, Nodes: 4, OptedIn: 3, Findings: []Finding{
		{Error, "Ready", "Ready is False (Why)", "Restart NODE, not n00.", []string{"n0", "n1"}},
		{Error, "Ready", "Ready is False (Why)", "Replace n2.", []string{"n2"}},
	}}
	if diff := cmp.Diff(want, Examine(s)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
