package e2e

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
)

const nvidiaGPU = "nvidia.com/gpu"

func vcuda(cores, blocks int) podOption {
	return all(limit("tencent.com/vcuda-core", fmt.Sprint(cores)), limit("tencent.com/vcuda-memory", fmt.Sprint(blocks)))
}

func TestTheSameShareInEachDialectGetsTheSameGrant(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1).managed()
	for _, c := range []struct {
		want     v1alpha1.GPUGrant
		dialects map[string]podOption
	}{
		{v1alpha1.GPUGrant{Percent: 25, MemoryMiB: 4096}, map[string]podOption{
			"percent":      percent(25),
			"memory":       limit(v1alpha1.ResourceGPUMemory, "4Gi"),
			"vcuda":        vcuda(25, 16),
			"hami":         all(limit(nvidiaGPU, "1"), limit("nvidia.com/gpumem", "4096"), limit("nvidia.com/gpucores", "25"), limit("nvidia.com/priority", "1")),
			"hami-percent": all(limit("nvidia.com/gpumem-percentage", "25"), limit("nvidia.com/gpucores", "25")),
		}},
		{v1alpha1.GPUGrant{Percent: 100, MemoryMiB: 16384}, map[string]podOption{
			"whole": limit(v1alpha1.ResourceGPU, "1"), "whole-plain": limit(nvidiaGPU, "1"), "whole-vcuda": vcuda(100, 1),
		}},
	} {
		c.want.UUID, c.want.Model = l.cards(l.node(1))[0].UUID, "T4"
		want := v1alpha1.Grant{Version: 1, Containers: map[string]v1alpha1.ContainerGrant{"app": {GPUs: []v1alpha1.GPUGrant{c.want}}}}
		for name, ask := range c.dialects {
			if diff := cmp.Diff(want, l.grantOf(l.run(name, ask, scheduledBy("")))); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
			l.kill(name)
		}
	}
}

func TestInitContainersTakeTurnsAndASidecarDoesNot(t *testing.T) {
	t.Parallel()
	for name, tenGi := range map[string]podOption{
		"stowage": limit(v1alpha1.ResourceGPUMemory, "10Gi"), "hami": limit("nvidia.com/gpumem", "10240"), "vcuda": vcuda(10, 40),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, shared, 1, 1).managed()
			wantText(t, l.refuse("sidecar", tenGi, initContainer(tenGi), asSidecar, scheduledBy("")), "but not all together")
			pod := l.run("inits", tenGi, initContainer(tenGi), initContainer(tenGi), initContainer(tenGi), scheduledBy(""))
			if got := len(l.grantOf(pod).Containers); got != 4 {
				t.Errorf("%d containers have a share, want 4", got)
			}
		})
	}
}

func TestTwentyThreeOf24PodsFitACard(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]podOption{"stowage": limit(v1alpha1.ResourceGPUMemory, "2000Mi"), "hami": limit("nvidia.com/gpumem", "2000")} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, shared, 1, 1).managed()
			must(t, l.editCards(l.node(1), func(gpus []v1alpha1.GPU) []v1alpha1.GPU {
				gpus[0].Model, gpus[0].MemoryMiB = "L40S", 46068
				return gpus
			}))
			for i := range 24 {
				l.submit(fmt.Sprint("p", i), ask, scheduledBy(""), annotated(v1alpha1.AnnotationGPUModels, "L40S"))
			}
			l.settle(23, "has 68Mi of the 2000Mi free")
		})
	}
}

func TestHAMisAnnotationsChooseTheCard(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 2, 2).managed()
	share, wanted := all(limit("nvidia.com/gpumem", "1000"), scheduledBy("")), l.cards(l.node(2))[1].UUID
	if got := l.cardOf(l.run("by-uuid", share, annotated("nvidia.com/use-gpuuuid", wanted))); got != wanted {
		t.Errorf("got card %s, want %s", got, wanted)
	}
	if got := l.cardOf(l.run("not-by-uuid", share, annotated("nvidia.com/nouse-gpuuuid", wanted), annotated("nvidia.com/use-gputype", "Tesla T4"))); got == wanted {
		t.Errorf("got the unwanted card %s", got)
	}
	wantText(t, l.refuse("not-by-type", share, annotated("nvidia.com/nouse-gputype", "t4")), "no card of an allowed model")
}

// advertise lists a device plugin's resources on a node, as its kubelet would.
func (l *lab) advertise(name string, amounts map[corev1.ResourceName]int64) {
	l.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	before := client.MergeFrom(node.DeepCopy())
	node.Status.Capacity = corev1.ResourceList{}
	for name, amount := range amounts {
		node.Status.Capacity[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	node.Status.Allocatable = node.Status.Capacity
	must(l.T, l.Status().Patch(l.Context(), node, before))
}

// seen returns once the scheduler has seen every change to the node so far.
func (l *lab) seen(name string) {
	l.Helper()
	node, mark := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, map[string]string{"seen": rand.String(8)}
	l.edit(node, func() { node.Labels = mark })
	l.submit(mark["seen"], func(pod *corev1.Pod) { pod.Spec.NodeSelector = mark })
	l.bound(mark["seen"])
	l.kill(mark["seen"])
}

func (l *lab) lists(name string, resource corev1.ResourceName) bool {
	l.Helper()
	node := &corev1.Node{}
	must(l.T, l.Get(l.Context(), client.ObjectKey{Name: name}, node))
	_, capacity := node.Status.Capacity[resource]
	_, allocatable := node.Status.Allocatable[resource]
	return capacity || allocatable
}

func TestANodeGoesFromItsDevicePluginToStowage(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 2).managed()
	plain := all(limit(nvidiaGPU, "1"), scheduledBy(""))

	t.Log("While the plugin is there, plain pods go by count and no share is placed, although the node is labelled.")
	l.advertise(l.node(1), map[corev1.ResourceName]int64{nvidiaGPU: 2})
	l.seen(l.node(1))
	wantText(t, l.refuse("share", percent(10)), "cards that belong to a device plugin")
	wantText(t, l.refuse("hami", plain, limit("nvidia.com/gpumem", "100")), "cards that belong to a device plugin")
	l.kill("hami")
	wantText(t, l.stowage("top", l.node(1)), "its cards belong to a device plugin")
	if pod := l.run("a", plain); pod.Spec.SchedulerName != v1alpha1.SchedulerName || pod.Annotations[v1alpha1.AnnotationGrant] != "" {
		t.Errorf("%s placed it with the grant %q", pod.Spec.SchedulerName, pod.Annotations[v1alpha1.AnnotationGrant])
	}
	other := newLab(t, shared, 0, 1)
	other.run("b", plain, func(pod *corev1.Pod) { pod.Spec.NodeSelector[v1alpha1.LabelNodeGroup] = l.name })
	l.seen(l.node(1))
	wantText(t, l.refuse("c", plain), "the device plugin of "+l.node(1)+" has 0 free")
	l.kill("a")
	l.running("c")
	l.kill("c")

	t.Log("Once it has left, the cards stay closed for as long as one of its pods runs.")
	l.advertise(l.node(1), map[corev1.ResourceName]int64{nvidiaGPU: 0})
	l.seen(l.node(1))
	wantText(t, l.refuse("later", plain), "pod "+other.name+"/b still has cards from a departed device plugin")
	wantText(t, l.eventIn(metav1.NamespaceDefault, l.node(1), "CardsStillInUse"), other.name+"/b")
	other.kill("b")
	l.running("share")
	if l.cardOf(l.running("later")) == "" || l.lists(l.node(1), nvidiaGPU) {
		t.Error("the plain pod runs without a grant, or the node still lists its resource")
	}

	t.Log("If the plugin comes back, its cards stay closed for as long as a grant lasts.")
	l.kill("later")
	l.advertise(l.node(1), map[corev1.ResourceName]int64{nvidiaGPU: 2})
	l.seen(l.node(1))
	wantText(t, l.refuse("again", plain), "pod "+l.name+"/share has a grant that the node's device plugin knows nothing of")
	l.kill("share")
	l.running("again")

	t.Log("HAMi's plugin takes no pod of ours.")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: l.node(1)}}
	l.edit(node, func() { node.Annotations = map[string]string{"hami.io/node-nvidia-register": "[]", "other": ""} })
	l.seen(node.Name)
	wantText(t, l.refuse("last", plain), "by the annotation hami.io/node-nvidia-register")
	l.edit(node, func() { delete(node.Annotations, "hami.io/node-nvidia-register") })
	l.running("last")
}

func TestALeftoverResourceKeepsItsPodsOffUntilTheControllerRemovesIt(t *testing.T) {
	t.Parallel()
	l := newLab(t, apiServer(t, ""), 1, 2)
	l.advertise(l.node(1), map[corev1.ResourceName]int64{nvidiaGPU: 0})
	startScheduler(t, "--kubeconfig="+l.dir.KubeconfigOf(sandbox.Scheduler))
	wantText(t, l.refuse("plain", limit(nvidiaGPU, "1")), "still listed nvidia.com/gpu of a departed device plugin")
	l.submit("share", percent(10))
	l.bound("share")

	startController(t, l.dir, freeAddress(t))
	if l.cardOf(l.bound("plain")) == "" || l.lists(l.node(1), nvidiaGPU) {
		t.Error("the plain pod has no grant, or the node still lists its resource")
	}
}
