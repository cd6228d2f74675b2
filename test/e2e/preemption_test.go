package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// survivors lists, by name, the pods that nobody has begun to delete.
func (l *lab) survivors() (names []string) {
	for _, pod := range l.pods() {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

func TestAHighPriorityShareEvictsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cards int
		// The pods start in order, as p0, p1 and so on.
		running   []int
		preemptor []podOption
		want      int // how many are evicted
	}{
		"one of a card's three":             {1, []int{30, 30, 30}, []podOption{percent(40)}, 1},
		"two of one card, not one of each":  {2, []int{40, 40, 40, 40}, []podOption{percent(70)}, 2},
		"one large pod, not five small":     {2, []int{100, 20, 20, 20, 20, 20}, []podOption{percent(90)}, 1},
		"two large pods, not a card's five": {3, []int{100, 100, 20, 20, 20, 20, 20}, []podOption{limit(v1alpha1.ResourceGPU, "2")}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, shared, 1, c.cards)
			l.run("bystander")
			for i, share := range c.running {
				l.run(fmt.Sprint("p", i), percent(share))
			}
			l.run("urgent", append(c.preemptor, highPriority)...)
			if survivors := l.survivors(); len(survivors) != len(c.running)+2-c.want || survivors[0] != "bystander" {
				t.Errorf("%v are left of %d shares; want %d evicted", survivors, len(c.running), c.want)
			}
			l.audit()
		})
	}
}

func TestPodsThatAreStoppingAnywayAreTheCheapestVictims(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	l.run("live", percent(100))
	for _, name := range []string{"stopping-1", "stopping-2"} {
		l.run(name, percent(50), slowToStop)
		l.remove(name)
	}
	l.submit("urgent", percent(100), highPriority)
	l.await("urgent", "nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
	l.kill("stopping-1")
	l.kill("stopping-2")
	l.running("urgent")
	if diff := cmp.Diff([]string{"live", "urgent"}, l.survivors()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNothingIsEvictedInVain(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	l.run("equal", percent(50), highPriority)
	l.run("low", percent(40))
	l.refuse("urgent", percent(60), highPriority)
	if diff := cmp.Diff([]string{"equal", "low", "urgent"}, l.survivors()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	// Now evicting the low one is enough, though the pod still does not fit as things are.
	l.run("filler", percent(10))
	l.remove("equal")
	l.running("urgent")
}

func TestRoomIsHeldWhileTheVictimStops(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2)
	other := l.run("other", percent(70), highPriority)
	l.run("victim", percent(60), slowToStop)
	l.submit("urgent", percent(90), highPriority)
	// This one comes while it is not yet known which card is being cleared.
	l.run("early", percent(10))
	l.kill("early")
	l.await("victim", "evicted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	l.await("urgent", "nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
	wantText(t, l.stowage("why", "urgent"), "is waiting for pods to leave "+l.node(1))

	// 40% is free beside the victim, but promised. 30% on the other card is not.
	l.refuse("too-large", percent(40))
	wantText(t, l.stowage("why", "too-large"), "has 30% free")
	if small := l.run("small", percent(30)); l.cardOf(small) != l.cardOf(other) {
		t.Error("a pod took room that was promised")
	}
	l.kill("victim")
	l.running("urgent")
	l.audit()
}
