package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

// A pooled lab's nodes have two sockets of four cores, each with a card. Core i has the threads i and 8+i.
const twoSockets = "cpu: {sockets: 2, coresPerSocket: 4, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}"

var (
	defaultPool = v1alpha1.CPUPool{Name: "default", Type: v1alpha1.PoolDefault, CPUs: "0,8"}
	miscPool    = v1alpha1.CPUPool{Name: "misc", Type: v1alpha1.PoolShared, CPUs: "4,12", Aliases: []string{"shared_misc"}}
	// radioPool has 1-3 on the first socket and 5-7 on the second.
	radioPool = v1alpha1.CPUPool{Name: "radio", Type: v1alpha1.PoolExclusive, Cores: 6, Aliases: []string{"exclusive_radio"}}
)

func cores(n int) podOption    { return limit(v1alpha1.ResourcePrefixCores+"radio", fmt.Sprint(n)) }
func milliCPU(n int) podOption { return limit(v1alpha1.ResourcePrefixMilliCPU+"misc", fmt.Sprint(n)) }

var requiresAlignment = annotated(v1alpha1.AnnotationNUMA, v1alpha1.NUMARequired)

func newPooledLab(t *testing.T, nodes int) *lab {
	t.Helper()
	t.Parallel()
	l := newLabOf(t, shared, nodes, twoSockets)
	l.create(l.newProfile(l.name, defaultPool, miscPool, radioPool))
	l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonApplied)
	return l
}

func (l *lab) newProfile(name string, pools ...v1alpha1.CPUPool) *v1alpha1.CPUProfile {
	return &v1alpha1.CPUProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.CPUProfileSpec{
		NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelNodeGroup: l.name}}, Pools: pools,
	}}
}

func (l *lab) setPools(pools ...v1alpha1.CPUPool) {
	l.Helper()
	profile := l.newProfile(l.name)
	l.edit(profile, func() { profile.Spec.Pools = pools })
}

// profileSays waits for a reason on the profile's present generation, and returns the message.
func (l *lab) profileSays(name, condition, reason string) (message string) {
	l.Helper()
	eventually(l.T, func() error {
		profile := &v1alpha1.CPUProfile{}
		must(l.T, l.Get(l.Context(), client.ObjectKey{Name: name}, profile))
		c := meta.FindStatusCondition(profile.Status.Conditions, condition)
		if c == nil || c.Reason != reason || c.ObservedGeneration != profile.Generation {
			return fmt.Errorf("want %s to be %s: %+v", condition, reason, profile.Status)
		}
		message = c.Message
		return nil
	})
	return message
}

func (l *lab) layout() string {
	l.Helper()
	inventory := &v1alpha1.NodeInventory{}
	must(l.T, l.Get(l.Context(), client.ObjectKey{Name: l.node(1)}, inventory))
	var words []string
	for _, pool := range inventory.Status.CPUPools {
		words = append(words, pool.Name+"="+pool.CPUs)
	}
	return strings.Join(words, " ")
}

func (l *lab) wantLayout(want string) {
	l.Helper()
	if got := l.layout(); got != want {
		l.Errorf("the node has the pools %q, want %q", got, want)
	}
}

func mustCPUs(t *testing.T, list string) cpuset.CPUSet {
	t.Helper()
	cpus, err := cpuset.Parse(list)
	must(t, err)
	return cpus
}

func TestTheBindingCarriesCoresCardsAndVariables(t *testing.T) {
	l := newPooledLab(t, 1)
	l.run("first", percent(100), cores(3))
	pod := l.run("second", percent(30), cores(2), milliCPU(500), scheduledBy(""))
	card := l.cards(l.node(1))[1]
	want := map[string]string{
		"stowage.dev/grant": `{"v":1,"containers":{"app":{"gpus":[{"uuid":"` + card.UUID + `","index":1,"model":"T4","percent":30,"memoryMiB":4915}],` +
			`"exclusive":[{"pool":"radio","cpus":"5-6","held":"5-6,13-14"}],"shared":{"pool":"misc","milliCPU":500},"numaNode":1}}}`,
		"required-plugins.noderesource.dev":        `["stowage"]`,
		"env.stowage.dev/app.EXCLUSIVE_CPUS":       "5-6",
		"env.stowage.dev/app.SHARED_CPUS":          "4,12",
		"env.stowage.dev/app.CPU_POOLS":            "exclusive&shared",
		"env.stowage.dev/app.STOWAGE_GPU_FRACTION": "0.3",
	}
	if diff := cmp.Diff(want, pod.Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
	wantText(t, l.stowage("why", "second"), "runs on the CPUs 5-6 of the exclusive pool radio", "0.5 CPU of the shared pool misc", "NUMA node 1")

	wantText(t, l.refuse("third", cores(2)), "needs 2 cores of the exclusive pool radio; the best node, "+l.node(1)+", has 1 core free")
	wantText(t, l.refuse("fourth", milliCPU(1501)), "has 1.5 CPU free")
	wantText(t, l.stowage("why", "third"), "has 1 core free")
	wantText(t, l.stowage("top", l.node(1)), "radio (exclusive_radio)", "5/6 cores", "second 2 cores, holding 5-6,13-14", "0.5/2 CPU", "2 pods waiting")
	l.kill("second")
	l.running("third")
	l.running("fourth")
}

func TestNoCoreIsGivenTwiceAndNoAlignedPodIsSplit(t *testing.T) {
	l := newPooledLab(t, 4)
	random := rand.New(rand.NewPCG(1, 2))
	var granted int
	for round := range 3 {
		for i := range 20 {
			options := []podOption{cores(1 + random.IntN(3)), percent(20 + 20*random.IntN(4))}
			if i%3 > 0 {
				options = append(options, requiresAlignment)
			}
			l.submit(fmt.Sprintf("p%d-%d", round, i), options...)
		}
		for _, pod := range l.pods() {
			l.decided(pod.Name)
		}
		holders := map[string]string{} // by node and core
		for _, pod := range l.pods() {
			if pod.Spec.NodeName == "" {
				continue
			}
			granted++
			given := l.grantOf(&pod).Containers["app"]
			sockets := []int{int(given.GPUs[0].Index)}
			for _, cpu := range mustCPUs(t, given.Exclusive[0].CPUs).List() {
				core := fmt.Sprint(pod.Spec.NodeName, " core ", cpu%8)
				if other, taken := holders[core]; taken || cpu%4 == 0 {
					t.Errorf("%s has %s, which is %q's or in another pool", pod.Name, core, other)
				}
				holders[core], sockets = pod.Name, append(sockets, cpu%8/4)
			}
			if pod.Annotations[v1alpha1.AnnotationNUMA] == v1alpha1.NUMARequired && slices.Min(sockets) != slices.Max(sockets) {
				t.Errorf("%s is split: %s", pod.Name, pod.Annotations[v1alpha1.AnnotationGrant])
			}
		}
		l.audit()
		for _, pod := range l.pods() {
			if random.IntN(2) == 0 {
				l.kill(pod.Name)
			}
		}
	}
	if granted < 20 {
		t.Errorf("only %d grants were checked", granted)
	}
}

func TestAPodThatRequiresAlignmentWaitsOrPreemptsForIt(t *testing.T) {
	l := newPooledLab(t, 1)
	// That leaves the cores of one socket and the card of the other.
	card := l.grantOf(l.run("card", percent(100), highPriority)).Containers["app"].GPUs[0].Index
	l.run("beside-the-card", cores(3))
	l.run("other-cores", cores(3))
	l.kill("beside-the-card")

	wantText(t, l.refuse("waits", percent(50), cores(2), requiresAlignment), "has room, but only across its NUMA nodes")
	l.kill("waits")
	if given := l.grantOf(l.run("prefers", percent(50), cores(1))).Containers["app"]; given.NUMANode != nil {
		t.Errorf("a split pod is said to be aligned: %+v", given)
	}
	wantText(t, l.refuse("never", cores(4), requiresAlignment, highPriority), "even if it were empty")

	given := l.grantOf(l.run("preempts", percent(50), cores(2), requiresAlignment, highPriority)).Containers["app"]
	if given.NUMANode == nil || *given.NUMANode == card || l.pod("other-cores") != nil || l.pod("prefers") == nil {
		t.Errorf("want the other socket at the cost of other-cores alone; got %+v, and %d pods are left", given, len(l.pods()))
	}
}

func TestANomineesCoresAreHeldForIt(t *testing.T) {
	l := newPooledLab(t, 1)
	l.run("victim", cores(4), slowToStop)
	l.submit("nominee", cores(6), highPriority)
	l.await("nominee", "nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
	l.refuse("latecomer", cores(1))
	l.kill("victim")
	l.running("nominee")
}

func TestAFaultyProfileLeavesTheLastGoodLayout(t *testing.T) {
	l := newPooledLab(t, 2)
	const good = "default=0,8 misc=4,12 radio=1-3,5-7"
	l.wantLayout(good)
	wantText(t, l.profileSays(l.name, v1alpha1.ConditionAllocatableMatches, v1alpha1.ReasonDiffers), "the first of 2", "--system-reserved=cpu=14")

	rest := v1alpha1.CPUPool{Name: "default", Type: v1alpha1.PoolDefault}
	listed := func(cpus string) v1alpha1.CPUPool {
		return v1alpha1.CPUPool{Name: "radio", Type: v1alpha1.PoolExclusive, CPUs: cpus}
	}
	for reason, pools := range map[string][]v1alpha1.CPUPool{
		v1alpha1.ReasonOverlap:      {defaultPool, miscPool, listed("12-13")},
		v1alpha1.ReasonMissingCPUs:  {defaultPool, listed("15-16")},
		v1alpha1.ReasonEmptyDefault: {rest, listed("0-7")},
		v1alpha1.ReasonInvalid:      {rest, listed("3-2")},
	} {
		l.setPools(pools...)
		l.profileSays(l.name, v1alpha1.ConditionApplied, reason)
		l.wantLayout(good)
	}
	l.setPools(defaultPool, miscPool, radioPool)

	profile := l.newProfile(l.name)
	l.edit(profile, func() {
		profile.Spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Is"}}
	})
	l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonInvalid)
	l.wantLayout(good)
	l.edit(profile, func() { profile.Spec.NodeSelector.MatchExpressions = nil })

	rival := l.newProfile(l.name+"-rival", rest, listed("7"))
	l.create(rival)
	wantText(t, l.profileSays(rival.Name, v1alpha1.ConditionApplied, v1alpha1.ReasonConflict), l.name+", "+rival.Name)
	l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonConflict)
	l.eventIn(metav1.NamespaceDefault, rival.Name, v1alpha1.ReasonConflict)
	l.wantLayout(good)

	must(t, l.Delete(t.Context(), profile))
	l.profileSays(rival.Name, v1alpha1.ConditionApplied, v1alpha1.ReasonApplied)
	l.wantLayout("default=0-6,8-14 radio=7")
	must(t, l.Delete(t.Context(), rival))
	eventually(t, func() error { return unless(l.layout() == "", "the node keeps its pools") })
}

func TestTheSchemaRefusesAProfileThatNoNodeCouldHave(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	with := func(change func(*v1alpha1.CPUPool)) []v1alpha1.CPUPool {
		pool := miscPool
		change(&pool)
		return []v1alpha1.CPUPool{defaultPool, radioPool, pool}
	}
	for want, pools := range map[string][]v1alpha1.CPUPool{
		"exactly one pool must have type Default": {radioPool},
		"not both":              with(func(p *v1alpha1.CPUPool) { p.Cores = 1 }),
		"only the Default pool": with(func(p *v1alpha1.CPUPool) { p.CPUs = "" }),
		"smt is for Exclusive":  with(func(p *v1alpha1.CPUPool) { p.SMT = v1alpha1.SMTAllThreads }),
		"another pool's alias":  with(func(p *v1alpha1.CPUPool) { p.Aliases = radioPool.Aliases }),
		"must not be a pool's":  with(func(p *v1alpha1.CPUPool) { p.Aliases = []string{"radio"} }),
		"spec.pools[2].cpus":    with(func(p *v1alpha1.CPUPool) { p.CPUs = "0-99999999" }),
	} {
		wantText(t, fmt.Sprint(l.Create(t.Context(), l.newProfile(l.name, pools...))), want)
	}
}

func TestAGrantedCoreStaysWithItsPodWhenThePoolsChange(t *testing.T) {
	l := newPooledLab(t, 1)
	pool := func(name string, kind v1alpha1.CPUPoolType, cpus string) v1alpha1.CPUPool {
		return v1alpha1.CPUPool{Name: name, Type: kind, CPUs: cpus}
	}
	if held := l.grantOf(l.run("holder", cores(2))).Containers["app"].Exclusive[0].Held; held != "1-2,9-10" {
		t.Fatalf("the pod holds %s", held)
	}

	// One of its cores becomes shared, and the other goes to a pool of another name, which a pod is waiting for.
	fast := func(n string) podOption { return limit(v1alpha1.ResourcePrefixCores+"fast", n) }
	wantText(t, l.refuse("new", fast("1")), "no eligible node has such a pool")
	l.setPools(defaultPool, pool("misc", v1alpha1.PoolShared, "1,4,9"), pool("fast", v1alpha1.PoolExclusive, "10-11"))
	if cpus := l.grantOf(l.running("new")).Containers["app"].Exclusive[0].CPUs; cpus != "11" {
		t.Errorf("the new pod runs on %s, want 11", cpus)
	}
	wantText(t, l.refuse("exclusive", fast("1")), "has 0 cores free")
	wantText(t, l.refuse("shared", milliCPU(1001)), "has 1 CPU free")

	const waiting = "default=0,8 misc=1,4,9 fast=10-11"
	l.setPools(pool("default", v1alpha1.PoolDefault, "2"), pool("misc", v1alpha1.PoolShared, "1,4,9"), pool("fast", v1alpha1.PoolExclusive, "0"))
	l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonCoresInUse)
	l.wantLayout(waiting)
	l.kill("exclusive")
	l.kill("holder")
	l.running("shared")
	l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonApplied)
	l.wantLayout("default=2 misc=1,4,9 fast=0")
}

func TestAdmissionLeavesAPinnedContainerNoOrdinaryCPU(t *testing.T) {
	l := newPooledLab(t, 1)
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	l.create(&corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: "defaults"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: cpu("500m")}}},
	})
	eventually(t, func() error {
		pod, err := l.admit(percent(10))
		return unless(err == nil && pod.Spec.Containers[0].Resources.Limits.Cpu().MilliValue() == 500, "the LimitRange is not in force")
	})
	for name, options := range map[string][]podOption{
		"defaulted": {cores(1), initContainer()},
		"explicit":  {milliCPU(100), limit(corev1.ResourceCPU, "2"), initContainer()},
	} {
		spec := l.run(name, options...).Spec
		pinned := spec.Containers[0].Resources
		if _, limited := pinned.Limits[corev1.ResourceCPU]; limited || !pinned.Requests.Cpu().IsZero() || spec.InitContainers[0].Resources.Limits.Cpu().IsZero() {
			t.Errorf("%s: the pinned container has %v, and the other %v", name, pinned, spec.InitContainers[0].Resources)
		}
	}

	pod, err := l.admit(limit("nokia.k8s.io/radio", "1"), scheduledBy(v1alpha1.SchedulerName), func(pod *corev1.Pod) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: cpu("2")}
	})
	if must(t, err); !pod.Spec.Resources.Requests.Cpu().IsZero() || !pod.Spec.Containers[0].Resources.Limits.Cpu().IsZero() {
		t.Errorf("in a namespace that is not managed, the pod keeps %v and %v", pod.Spec.Resources, pod.Spec.Containers[0].Resources)
	}

	_, err = l.admit(cores(1), func(pod *corev1.Pod) { pod.Spec.Resources = &corev1.ResourceRequirements{Limits: cpu("2")} })
	wantText(t, fmt.Sprint(err), "remove spec.resources.limits.cpu")
	for want, option := range map[string]podOption{
		"500, not 500m":             limit(v1alpha1.ResourcePrefixMilliCPU+"misc", "500m"),
		"is not a resource":         limit("core.stowage.dev/radio", "1"),
		"two shared pools":          all(milliCPU(1), limit(v1alpha1.ResourcePrefixMilliCPU+"other", "1")),
		"preferred, required or":    all(cores(1), annotated(v1alpha1.AnnotationNUMA, "strict")),
		"nokia.k8s.io/cpus":         all(cores(1), annotated("nokia.k8s.io/cpus", "[{")),
		"remove spec.nodeName, and": all(cores(1), onNode(l.node(1))),
	} {
		_, err := l.admit(option)
		wantText(t, fmt.Sprint(err), want)
	}

	l.refuse("pending", cores(7), initContainer())
	resize := func(change func(*corev1.PodSpec)) error {
		pod := l.pod("pending")
		change(&pod.Spec)
		return l.SubResource("resize").Update(t.Context(), unconditionally(pod))
	}
	wantText(t, fmt.Sprint(resize(func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("100m")
	})), "no ordinary cpu to resize")
	must(t, resize(func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Gi")
	}))
	if resized := l.pod("pending").Spec.Containers[0].Resources; !resized.Limits.Cpu().IsZero() || resized.Requests.Memory().IsZero() {
		t.Errorf("after resizing its memory, the container has %v", resized)
	}
}

func TestVariablesThatAContainerNamesComeFromTheBinding(t *testing.T) {
	l := newPooledLab(t, 1)
	longName := strings.Repeat("a", 63)
	manifest := l.newPod("named", cores(1), percent(50), limit(corev1.ResourceCPU, "1"), func(pod *corev1.Pod) {
		c := &pod.Spec.Containers[0]
		c.Name, c.Args = longName, []string{"--memory=$(STOWAGE_GPU_FRACTION)", "$(CPU_POOLS)"}
		c.Env = []corev1.EnvVar{{Name: "LCORES", Value: "$(EXCLUSIVE_CPUS)"}, {Name: "CPU_POOLS", Value: "mine"}}
	})
	must(t, l.Create(t.Context(), manifest.DeepCopy()))
	pod := l.running("named")
	var got []string
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.ValueFrom != nil {
			variable.Value = pod.Annotations[strings.Split(variable.ValueFrom.FieldRef.FieldPath, "'")[1]]
		}
		got = append(got, variable.Name+"="+variable.Value)
	}
	if diff := cmp.Diff([]string{"EXCLUSIVE_CPUS=1", "STOWAGE_GPU_FRACTION=0.5", "LCORES=$(EXCLUSIVE_CPUS)", "CPU_POOLS=mine"}, got); diff != "" {
		t.Errorf("variables (-want +got):\n%s", diff)
	}

	// These fields cannot change, and yet the manifest can be applied again.
	again, original := &pod.Spec.Containers[0], &manifest.Spec.Containers[0]
	again.Env, again.Resources.Limits = original.Env, original.Resources.Limits
	must(t, l.Update(t.Context(), unconditionally(pod)))
}

func TestCPUPoolerPodsRunOnEitherKindOfNode(t *testing.T) {
	l := newPooledLab(t, 1).managed()
	const exclusive, inShared = "nokia.k8s.io/exclusive_radio", "nokia.k8s.io/shared_misc"
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: l.node(1)}}
	advertise := func(amount string) {
		patch := fmt.Sprintf(`{"status":{"capacity":{%[1]q:%[2]q},"allocatable":{%[1]q:%[2]q}}}`, exclusive, amount)
		must(t, l.Status().Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(patch))))
	}

	advertise("2")
	l.awaitRefusal(cores(1), "no eligible node has such a pool")
	if pod := l.run("old", limit(exclusive, "2"), scheduledBy("")); len(pod.Annotations) > 0 || pod.Spec.SchedulerName != v1alpha1.SchedulerName {
		t.Errorf("on CPU-Pooler's node the pod has %v from %s", pod.Annotations, pod.Spec.SchedulerName)
	}
	wantText(t, l.refuse("new", limit(exclusive, "1"), limit(inShared, "250")), "no eligible node has such a pool")
	wantText(t, l.probe(limit(exclusive, "1")), "has 0 free")

	l.kill("old")
	advertise("0") // as the kubelet leaves it; the pod would fail on such a node
	given := l.grantOf(l.running("new")).Containers["app"]
	if given.Exclusive[0].Pool != "radio" || *given.Shared != (v1alpha1.SharedGrant{Pool: "misc", MilliCPU: 250}) {
		t.Errorf("the grant is %+v", given)
	}
}

func TestANetworkCardUnderCPUPoolersPrefixIsNoPool(t *testing.T) {
	l := newPooledLab(t, 1).managed()
	const nic = "nokia.k8s.io/sriov_ens2f1"
	patch := fmt.Sprintf(`{"status":{"capacity":{%[1]q:"2"},"allocatable":{%[1]q:"2"}}}`, nic)
	must(t, l.Status().Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: l.node(1)}}, client.RawPatch(types.MergePatchType, []byte(patch))))

	plain := l.run("plain", limit(nic, "1"), limit(corev1.ResourceCPU, "1"), scheduledBy(""))
	if plain.Spec.SchedulerName != corev1.DefaultSchedulerName || plain.Spec.Containers[0].Resources.Requests.Cpu().IsZero() {
		t.Errorf("a pod without pools went to %s with %v", plain.Spec.SchedulerName, plain.Spec.Containers[0].Resources)
	}
	_, err := l.admit(limit(nic, "1"), scheduledBy(""), onNode(l.node(1)))
	must(t, err)

	const alias = "nokia.k8s.io/radio" // only the profile shows that this is a pool
	both := l.run("both", limit(nic, "1"), limit(alias, "1"), limit(corev1.ResourceCPU, "1"), scheduledBy(""), requiresAlignment)
	if given := l.grantOf(both).Containers["app"]; len(given.Exclusive) != 1 || !both.Spec.Containers[0].Resources.Limits.Cpu().IsZero() {
		t.Errorf("the pod has %+v and %v", given, both.Spec.Containers[0].Resources)
	}
	wantText(t, l.refuse("third", limit(nic, "1"), cores(1)), "needs 1 of the pool sriov_ens2f1; the best node, "+l.node(1)+", has 0 free")
	_, err = l.admit(limit(alias, "1"), scheduledBy(""), onNode(l.node(1)))
	wantText(t, fmt.Sprint(err), "remove spec.nodeName")
}

func TestTopWarnsOfSharedTimeThatAChangeHasLeftWithoutRoom(t *testing.T) {
	l := newPooledLab(t, 1)
	l.run("shared", milliCPU(1500))
	for name, want := range map[string][]string{
		"misc":    {"1.5/1 CPU", "pool misc is overcommitted"},
		"renamed": {"shared runs in the default pool, uncounted"},
	} {
		l.setPools(defaultPool, v1alpha1.CPUPool{Name: name, Type: v1alpha1.PoolShared, CPUs: "4"})
		l.profileSays(l.name, v1alpha1.ConditionApplied, v1alpha1.ReasonApplied)
		wantText(t, l.stowage("top", l.node(1)), want...)
	}
}
