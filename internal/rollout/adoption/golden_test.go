package adoption

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/test/golden"
)

func TestAnUpgradeReadsWhereARevisionCameFrom(t *testing.T) {
	stored := golden.Load(t, "v0.1/revisions/controllerrevision.yaml", &appsv1.ControllerRevision{})
	want := origin{
		Workload: v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: "asr"}, UID: "7b0c5f0e-52d1-4c56-9a0e-3d1f6c2b8a44",
		Selector: "app=asr", Pods: []string{"app=asr,pod-template-hash=6d9f7c5b8"},
	}
	if diff := cmp.Diff(want, originOf(&revision.Revision{ControllerRevision: stored})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
