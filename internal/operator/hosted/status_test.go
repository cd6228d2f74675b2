package hosted

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/hosted/render"
)

func deploymentWith(wanted, exist, updated, ready int32, conditions ...appsv1.DeploymentCondition) *appsv1.Deployment {
	return &appsv1.Deployment{
		Spec:   appsv1.DeploymentSpec{Replicas: &wanted},
		Status: appsv1.DeploymentStatus{Replicas: exist, UpdatedReplicas: updated, ReadyReplicas: ready, Conditions: conditions},
	}
}

func TestNextStatus(t *testing.T) {
	healthy, unseen := deploymentWith(2, 2, 2, 2), deploymentWith(2, 2, 2, 2)
	unseen.Generation = 1
	late := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse}
	denied := appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue}
	lost, bad := &render.Refusal{Reason: v1alpha1.ReasonUnreachable}, &render.Refusal{Reason: v1alpha1.ReasonBadConfiguration}

	for name, c := range map[string]struct {
		outcome outcome
		// want is the profile, the conditions that hold, and the reason of Ready.
		want string
	}{
		"healthy":                 {outcome{deployment: healthy}, "new Accepted Reachable Available Ready Running"},
		"a change not yet seen":   {outcome{deployment: unseen}, "new Accepted Reachable Available Progressing"},
		"an old pod is left":      {outcome{deployment: deploymentWith(2, 3, 2, 2)}, "new Accepted Reachable Available Progressing"},
		"no pod is ready":         {outcome{deployment: deploymentWith(2, 2, 2, 0)}, "new Accepted Reachable Progressing"},
		"stuck":                   {outcome{deployment: deploymentWith(2, 3, 1, 2, late)}, "new Accepted Reachable Available ProgressDeadlineExceeded"},
		"stuck for a known cause": {outcome{deployment: deploymentWith(2, 0, 0, 0, late, denied)}, "new Accepted Reachable PodsRefused"},
		"scaled to zero":          {outcome{deployment: deploymentWith(0, 0, 0, 0)}, "new Accepted Reachable ScaledToZero"},
		"the tenant is away":      {outcome{deployment: healthy, unreachable: lost}, "new Accepted Available Unreachable"},
		"refused":                 {outcome{deployment: healthy, refusal: bad}, "old Reachable Available BadConfiguration"},
		"refused from the start":  {outcome{refusal: bad, unreachable: lost}, "old BadConfiguration"},
	} {
		c.outcome.scheduler = &render.Scheduler{Profile: "new"}
		status := nextStatus(&v1alpha1.HostedScheduler{Status: v1alpha1.HostedSchedulerStatus{Profile: "old"}}, c.outcome, metav1.Now())
		words := []string{status.Profile}
		for _, condition := range status.Conditions {
			if condition.Status == metav1.ConditionTrue {
				words = append(words, condition.Type)
			}
		}
		if got := fmt.Sprint(strings.Join(words, " "), " ", status.Conditions[3].Reason); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
