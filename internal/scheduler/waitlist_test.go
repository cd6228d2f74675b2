package scheduler

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAVerdictThatComesTooLateIsNotKept(t *testing.T) {
	version := func(uid types.UID, node string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "asr", UID: uid}, Spec: corev1.PodSpec{NodeName: node}}
	}
	tried := version("first", "")
	for name, c := range map[string]struct {
		now  *corev1.Pod
		want waitReason
	}{
		"still waiting": {tried, waitNoNodes},
		"bound":         {version("first", "t4-1"), waitUntried},
		"replaced":      {version("second", ""), waitUntried},
		"deleted":       {nil, waitUntried},
	} {
		pods := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		if c.now != nil {
			if err := pods.Add(c.now); err != nil {
				t.Fatal(err)
			}
		}
		w := newWaitlist(corelisters.NewPodLister(pods))
		if w.note(tried, waitNoNodes); w.verdictOn(tried) != c.want {
			t.Errorf("%s: the verdict is %s, want %s", name, w.verdictOn(tried), c.want)
		}
	}
}
