package step

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/verb"
)

// template is what the model knows of a revision.
type template struct {
	cards      int
	neverReady bool
	// The templates of one family differ only in what can be resized.
	family string
}

var templates = map[string]template{
	"v1": {cards: 1, family: "v1"}, "v1-larger": {cards: 1, family: "v1"}, "v2": {cards: 1}, "v3": {cards: 1},
	"wide": {cards: 2}, "huge": {cards: 3}, "broken": {cards: 1, neverReady: true},
}

const (
	cardsPerNode = 2
	gracePeriod  = 30 * time.Second
)

// stored is what the API server holds at one moment.
type stored struct {
	rollout *v1alpha1.Rollout
	pods    []Pod
	// strangers are the cards that others' pods hold, by node.
	strangers []int
	// rivals are others' pods that wait for a card.
	rivals int
}

// cluster is one Rollout among nodes of two cards, with a scheduler and kubelets that move when they are told to.
type cluster struct {
	stored
	t         rapid.TB
	now       time.Time
	revisions []Revision
	created   int
	// past is what a stale cache may show, oldest first. The controller's own writes cut it short.
	pastPods, pastRollouts []stored
	wakeAt                 time.Time
}

func newCluster(t rapid.TB, nodes int, spec v1alpha1.RolloutSpec) *cluster {
	c := &cluster{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	c.strangers = make([]int, nodes)
	c.rollout = &v1alpha1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: "speech", Name: "asr"}, Spec: spec}
	c.roll("v1")
	c.pastPods, c.pastRollouts = nil, nil
	return c
}

func nodeName(i int) string { return fmt.Sprint("node-", i) }

func (s *stored) clone() stored {
	return stored{s.rollout.DeepCopy(), slices.Clone(s.pods), slices.Clone(s.strangers), s.rivals}
}

// changing is called before anyone but the controller writes.
func (c *cluster) changing() {
	before := c.clone()
	c.pastPods, c.pastRollouts = append(c.pastPods, before), append(c.pastRollouts, before)
}

func (c *cluster) edit(change func(*v1alpha1.RolloutSpec)) {
	c.changing()
	change(&c.rollout.Spec)
	c.rollout.Generation++
}

func (c *cluster) roll(revision string) {
	c.edit(func(spec *v1alpha1.RolloutSpec) {
		spec.Template = &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Name: revision}}
	})
}

func (c *cluster) tell(what verb.Verb) error {
	edited := c.rollout.DeepCopy()
	if err := what(edited); err != nil {
		return err
	}
	c.changing()
	if edited.Spec.Paused != c.rollout.Spec.Paused || *edited.Spec.Replicas != *c.rollout.Spec.Replicas {
		edited.Generation++
	}
	c.rollout = edited
	return nil
}

// free is a node's cards that are neither in use, nor held for another pod than the one that asks.
func (s *stored) free(node int, asking *Pod) int {
	free := cardsPerNode - s.strangers[node]
	for i := range s.pods {
		pod := &s.pods[i]
		held := pod != asking && pod.Nominated && pod.Hold.Node == nodeName(node)
		if held || pod.Node == nodeName(node) && pod.End == NotEnded {
			free -= templates[pod.Revision].cards
		}
	}
	return free
}

// nodeFor returns -1 if nothing has room.
func (s *stored) nodeFor(cards int, asking *Pod) int {
	found := -1
	for node := range s.strangers {
		if s.free(node, asking) >= cards && (found < 0 || asking != nil && asking.Nominated && asking.Hold.Node == nodeName(node)) {
			found = node
		}
	}
	return found
}

// move lets the scheduler or a kubelet take a pod one stage further, and reports whether there was one.
func (c *cluster) move(i int) bool {
	pod := &c.pods[i]
	next := *pod
	switch {
	case pod.Terminating():
		c.changing()
		c.pods = slices.Delete(c.pods, i, i+1)
		return true
	case pod.End != NotEnded, pod.Gated:
	case pod.Node == "":
		if node := c.nodeFor(templates[pod.Revision].cards, pod); node >= 0 {
			next.Node, next.Unschedulable, next.Hold, next.Nominated = nodeName(node), false, nil, false
		} else {
			next.Unschedulable = true
		}
	case pod.ReadySince.IsZero() && !templates[pod.Revision].neverReady:
		next.ReadySince = c.now
	case pod.Resize != nil && *pod.Resize == Resize{To: pod.Resize.To}:
		next.Resize = &Resize{To: pod.Resize.To, Done: true}
	}
	if next == *pod {
		return false
	}
	c.changing()
	*pod = next
	return true
}

func (c *cluster) seatRival() bool {
	node := c.nodeFor(1, nil)
	if c.rivals == 0 || node < 0 {
		return false
	}
	c.changing()
	c.rivals--
	c.strangers[node]++
	return true
}

func (c *cluster) end(i int, how End) {
	c.changing()
	c.pods[i].End, c.pods[i].EndedAt, c.pods[i].ReadySince = how, c.now, time.Time{}
}

func (c *cluster) delete(i int) {
	switch pod := &c.pods[i]; {
	case pod.Node == "" || pod.End != NotEnded:
		c.pods = slices.Delete(c.pods, i, i+1)
	case !pod.Terminating():
		pod.GoneBy = c.now.Add(gracePeriod)
	}
}

// turn gives the rivals, who are quickest, then the scheduler and the kubelets one move each.
func (c *cluster) turn() (moved bool) {
	for c.seatRival() {
		moved = true
	}
	for i := len(c.pods) - 1; i >= 0; i-- {
		moved = c.move(i) || moved
	}
	return moved
}

// pause runs everything until it is at rest, and lets no time pass.
func (c *cluster) pause() {
	for range 1000 {
		if wrote := c.reconcile(); !c.turn() && !wrote {
			return
		}
	}
	c.t.Fatalf("it does not come to rest: %s", c)
}

// wait lets that much time pass. The controller looks only when it has asked to.
func (c *cluster) wait(d time.Duration) {
	until := c.now.Add(d)
	for c.pause(); !c.wakeAt.IsZero() && !c.wakeAt.After(until); c.pause() {
		c.now = c.wakeAt
	}
	c.now = until
}

// census counts the pods, whatever their state, by revision.
func (c *cluster) census() map[string]int {
	counts := map[string]int{}
	for _, pod := range c.pods {
		counts[pod.Revision]++
	}
	return counts
}

func (s *stored) String() string {
	status, strategy := &s.rollout.Status, &s.rollout.Spec.Strategy
	text := fmt.Sprintf("%s: %s\n%+v %s, %s to %s, steps %+v, %+v\nstrangers %v, rivals %d", status.Phase, status.Message,
		budgetOf(&s.rollout.Spec), strategy.Order, status.CurrentRevision, status.Target(), status.Steps, status.Progress, s.strangers, s.rivals)
	for _, pod := range s.pods {
		text += fmt.Sprintf("\n%s %s#%d on %q: ready %t, deleted %t, end %d, stuck %t, gated %t, hold %v, resize %+v",
			pod.Name, pod.Revision, pod.Instance, pod.Node, pod.ready(), pod.Terminating(), pod.End, pod.stuck(), pod.Gated, pod.Hold, pod.Resize)
	}
	return text
}
