package rollout

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
)

var (
	phaseDesc     = describe("stowage_rollout_phase", "1 for the phase that a Rollout is in, and 0 for the others.", "phase")
	stalledDesc   = describe("stowage_rollout_stalled", "1 if a Rollout's condition Stalled is true, with the condition's reason.", "reason")
	desiredDesc   = describe("stowage_rollout_desired_pods", "Pods that a Rollout is to have.")
	availableDesc = describe("stowage_rollout_available_pods", "A Rollout's pods that have been ready for minReadySeconds.")
	updatedDesc   = describe("stowage_rollout_updated_pods", "A Rollout's pods that are of the template in its spec.")

	phases = []v1alpha1.RolloutPhase{
		v1alpha1.PhaseDeploying, v1alpha1.PhaseRunning, v1alpha1.PhaseUpdating, v1alpha1.PhasePaused, v1alpha1.PhaseBlocked, v1alpha1.PhaseFailed,
	}
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace", "rollout"}, labels...), nil)
}

func reportRollouts(ctx context.Context, cache client.Reader, gauge kube.Gauge) error {
	var rollouts v1alpha1.RolloutList
	if err := cache.List(ctx, &rollouts, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range rollouts.Items {
		r := &rollouts.Items[i]
		for _, phase := range phases {
			gauge(phaseDesc, oneIf(r.Status.Phase == phase), r.Namespace, r.Name, string(phase))
		}
		if stalled := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil {
			gauge(stalledDesc, oneIf(stalled.Status == metav1.ConditionTrue), r.Namespace, r.Name, stalled.Reason)
		}
		if r.Spec.Replicas != nil {
			gauge(desiredDesc, float64(*r.Spec.Replicas), r.Namespace, r.Name)
		}
		gauge(availableDesc, float64(r.Status.AvailableReplicas), r.Namespace, r.Name)
		gauge(updatedDesc, float64(r.Status.UpdatedReplicas), r.Namespace, r.Name)
	}
	return nil
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
