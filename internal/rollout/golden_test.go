package rollout

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/step"
	"stowage.dev/stowage/test/golden"
)

func TestAnUpgradeReadsWhatWasNotedOnAPod(t *testing.T) {
	p := &pass{rollout: golden.Load(t, "v0.1/resources/rollout.yaml", &v1alpha1.Rollout{})}
	want := &step.Pod{
		Name: "asr-x7k2p", UID: "0d6a1c3e-8f47-4b19-a2c5-5e9b7d40f311", Revision: "asr-9642869f84", Instance: 3, Restarts: 2,
		Hold:  &step.Hold{Node: "t4-1", Replaces: []types.UID{"1e4b7a90-2c6d-4f38-b0a1-8d5c3e72f964", "95f2d0c8-7a13-4e6b-9c47-b1e8a6035d2f"}},
		Gated: true, Nominated: true,
		Resize:    &step.Resize{To: "asr-5c1e9a07d3", Unsent: true, Refusal: "exceeded quota"},
		ResizedAt: time.Date(2026, time.March, 2, 10, 5, 0, 250e6, time.UTC),
	}
	if diff := cmp.Diff(want, p.see(golden.Load(t, "v0.1/revisions/pod.yaml", &corev1.Pod{}))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
