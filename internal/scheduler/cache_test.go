package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Informers, binds and the scheduling loop all reach the cache at once. However
// they interleave, the index must end up with just the pods that remain.
func TestTheIndexFollowsTheCache(t *testing.T) {
	metrics.Register()
	logger, placer, snapshot := klog.Background(), NewPlacer(placement.Stowage), schedulercache.NewEmptySnapshot()
	cache := &watchedCache{Cache: schedulercache.New(t.Context(), nil, false, false), placer: placer}
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	nodes := []string{"a", "b", "c"}
	for _, name := range nodes {
		cache.AddNode(logger, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelManageGPUs: "true"}}})
		placer.SetInventory(name, &v1alpha1.NodeInventory{Status: v1alpha1.NodeInventoryStatus{GPUs: []v1alpha1.GPU{{UUID: "card", MemoryMiB: 1e6}}}})
	}
	grant := placement.Grant{{Name: "app", Cards: []placement.CardGrant{{UUID: "card", Load: placement.Load{MemoryMiB: 1}}}}}

	// live takes a pod through one of its possible lives, and returns the node that it stays on.
	live := func(uid types.UID, random *rand.Rand) string {
		assumed := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: uid},
			Spec:       corev1.PodSpec{NodeName: nodes[random.IntN(len(nodes))], Containers: []corev1.Container{{Name: "app"}}},
		}
		bound := assumed.DeepCopy()
		bound.Annotations = map[string]string{v1alpha1.AnnotationGrant: request.EncodeGrant(grant)}
		placer.ledger.reserve(assumed, assumed.Spec.NodeName, request.Holding{Footprint: grant.Footprint()})
		check(cache.AssumePod(logger, assumed))
		switch random.IntN(6) {
		case 0: // the bind is refused
			placer.ledger.unreserve(uid)
			check(cache.ForgetPod(logger, assumed))
		case 1: // the pod is deleted while it is being bound
			check(cache.RemoveAssumedPod(logger, assumed))
		case 2: // it runs and ends
			check(cache.AddPod(logger, bound))
			check(cache.UpdatePod(logger, bound, bound.DeepCopy()))
			check(cache.RemovePod(logger, bound))
		case 3: // someone else binds it, and then our bind fails
			bound.Spec.NodeName = nodes[random.IntN(len(nodes))]
			check(cache.AddPod(logger, bound))
			placer.ledger.unreserve(uid)
			return bound.Spec.NodeName
		case 4: // it runs
			check(cache.AddPod(logger, bound))
			return bound.Spec.NodeName
		default: // the bind is still in flight
			return assumed.Spec.NodeName
		}
		return ""
	}

	var stayed [4][]string
	var writers sync.WaitGroup
	for writer := range stayed {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(writer), 0))
			for i := range 200 {
				stayed[writer] = append(stayed[writer], live(types.UID(fmt.Sprint(writer, "-", i)), random))
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	for running := true; running; check(cache.UpdateSnapshot(logger, snapshot)) {
		select {
		case <-done:
			running = false
		default:
		}
	}

	want, got, remaining := map[string]int64{}, map[string]int64{}, 0
	for _, node := range slices.Concat(stayed[:]...) {
		if node != "" {
			want[node]++
			remaining++
		}
	}
	for _, node := range placer.Nodes() {
		got[node.Name] = node.Cards[0].Booked.MemoryMiB
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("pods on each node (-want +got):\n%s", diff)
	}
	if held := len(placer.ledger.holdings); held != remaining {
		t.Errorf("the ledger has %d entries for %d pods", held, remaining)
	}
}
