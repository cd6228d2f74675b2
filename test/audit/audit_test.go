package audit

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheAuditCanFail(t *testing.T) {
	cards := map[cardID]card{{"n", "a"}: {MemoryMiB: 1000}, {"n", "b"}: {MemoryMiB: 1000}}
	pod := func(asked, granted int64, uuid string) corev1.Pod {
		annotations := map[string]string{}
		if uuid != "" {
			annotations["stowage.dev/grant"] = fmt.Sprintf(
				`{"v":1,"containers":{"app":{"gpus":[{"uuid":%q,"percent":%d,"memoryMiB":%d}]}}}`, uuid, granted, granted*10)
		}
		limits := corev1.ResourceList{"stowage.dev/gpu-percent": *resource.NewQuantity(asked, resource.DecimalSI)}
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
			Spec:       corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Limits: limits}}}},
		}
	}
	choosy := pod(60, 60, "a")
	choosy.Annotations["stowage.dev/gpu-models"] = "A100"
	for want, pods := range map[string][]corev1.Pod{
		"is overbooked: 120%":      {pod(60, 60, "a"), pod(60, 60, "a")},
		"may not accept":           {choosy},
		"has no card c":            {pod(60, 60, "c")},
		"granted {percent:10":      {pod(60, 10, "a")},
		"granted 0 distinct cards": {pod(60, 0, "")},
	} {
		if _, err := check(cards, pods); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	report, err := check(cards, []corev1.Pod{pod(60, 60, "a"), pod(60, 60, "b")})
	if want := (Report{Cards: 2, Grants: 2, AllocatedPercent: 60}); err != nil || report != want {
		t.Errorf("got %+v, %v; want %+v", report, err, want)
	}
}
