package step_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/internal/autoscaler/step"
)

func TestObjectNamesAreValidAndDistinct(t *testing.T) {
	if got := step.ObjectName("default-worker"); got != "default-worker" {
		t.Errorf("a name that will do becomes %q", got)
	}
	long := strings.Repeat("a", 70)
	taken := map[string]string{}
	for _, name := range []string{"gpu-a", "GPU_a", "gpu-A", "gpu a", "显卡", "_", long, long + "b"} {
		got := step.ObjectName(name)
		if problems := append(validation.IsDNS1123Subdomain(got), validation.IsValidLabelValue(got)...); len(problems) > 0 {
			t.Errorf("%q becomes %q: %s", name, got, problems)
		}
		if other, ok := taken[got]; ok {
			t.Errorf("%q and %q both become %q", name, other, got)
		}
		taken[got] = name
	}
}
