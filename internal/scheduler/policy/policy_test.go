package policy_test

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"stowage.dev/stowage/internal/scheduler/policy"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheSchedulerRunsThePluginsThatThePolicyNames(t *testing.T) {
	const (
		always  = "NodeUnschedulable TaintToleration DynamicResources NodeDeclaredFeatures "
		general = "NodeResourcesFit NodeName NodePorts NodeAffinity "
		volumes = "VolumeRestrictions VolumeZone VolumeBinding NodeVolumeLimits "
		all     = always + general + volumes + "InterPodAffinity PodTopologySpread"
	)
	type weights = map[string]int32
	stock := weights{
		"TaintToleration": 3, "NodeAffinity": 2, "NodeResourcesFit": 1, "VolumeBinding": 1, "PodTopologySpread": 2,
		"InterPodAffinity": 2, "DynamicResources": 2, "NodeResourcesBalancedAllocation": 1, "ImageLocality": 1,
	}
	withoutVolumes := maps.Clone(stock)
	delete(withoutVolumes, "VolumeBinding")
	for name, c := range map[string]struct {
		policy, filters string
		scores          weights
		// notes has a part of each note, in order.
		notes []string
	}{
		"no lists":    {"kind: Policy", all, stock, []string{"defaults apply"}},
		"empty lists": {"{predicates: [], priorities: []}", always, nil, []string{"InterPodAffinity, NodeAffinity, NodeName"}},
		"gpu-quota-admission's": {
			fixture(t, "extender.json"), always + general + "VolumeRestrictions", withoutVolumes,
			[]string{"VolumeBinding", "defaults apply", "on loopback", "apiVersion is left out"},
		},
		"OpenShift's": {
			fixture(t, "regions.yaml"), always + general + volumes + "InterPodAffinity",
			weights{"NodeResourcesBalancedAllocation": 1, "InterPodAffinity": 1, "NodeResourcesFit": 1, "NodeAffinity": 1, "PodTopologySpread": 1, "TaintToleration": 1},
			[]string{"DiskPressure", "MemoryPressure", "Azure", "EBS", "GCEPD", "together by region", "them: PodTopologySpread;", "PreferNoSchedule", "by zone"},
		},
		"each score with its weight": {
			`priorities: [{name: BalancedResourceAllocation, weight: 2}, {name: NodeAffinityPriority, weight: 3}, {name: TaintTolerationPriority, weight: 4},
  {name: ImageLocalityPriority, weight: 5}, {name: InterPodAffinityPriority, weight: 6}, {name: MostRequestedPriority, weight: 7}, {name: ServiceSpreadingPriority, weight: 8}]`, all,
			weights{"NodeResourcesBalancedAllocation": 2, "NodeAffinity": 3, "TaintToleration": 4, "ImageLocality": 5, "InterPodAffinity": 6, "NodeResourcesFit": 7, "PodTopologySpread": 8}, nil,
		},
		"keys in any case": {
			`{"Kind": "Policy", "Predicates": [{"Name": "PodFitsPorts"}, {"NAME": "EvenPodsSpread"}, {"name": "MaxCSIVolumeCountPred"}], "Priorities": []}`,
			always + "NodePorts PodTopologySpread NodeVolumeLimits", nil, []string{"filters are off"},
		},
		"priorities that share a plugin": {
			`priorities: [{name: SelectorSpreadPriority, weight: 5}, {name: EvenPodsSpreadPriority, weight: 2},
  {name: NodeAffinityPriority, weight: 1}, {name: Fast, weight: 3, argument: {labelPreference: {label: ssd, presence: true}}}]`, all,
			weights{"PodTopologySpread": 5, "NodeAffinity": 4}, []string{"Fast (labelPreference)", "EvenPodsSpreadPriority has the weight 5 in place of 2"},
		},
		"opposites": {"priorities: [{name: LeastRequestedPriority, weight: 2}, {name: MostRequestedPriority, weight: 2}]", all, nil, []string{"offset each other"}},
		"labels without node selectors": {
			"{priorities: [], predicates: [{name: CheckNodeLabelPresence, argument: {labelsPresence: {labels: [ssd], presence: yes}}}]}",
			always + "NodeAffinity", nil, []string{"(labelsPresence)", "node selectors now apply", "filters are off"},
		},
		"what never had an effect": {
			`{alwaysCheckAllPredicates: true, priorities: [{name: EqualPriority, weight: 1}, {name: ImageLocalityPriority, weight: 9},
  {name: ImageLocalityPriority, weight: 2, argument: {labelPreference: {label: ssd}}}]}`, all,
			weights{"ImageLocality": 2}, []string{"EqualPriority", "argument of ImageLocalityPriority", "last weight", "alwaysCheckAllPredicates"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := load(t, c.policy)
			plugins, _ := l.start(t)
			var filters []string
			for _, p := range plugins.Filter.Enabled {
				filters = append(filters, p.Name)
			}
			if diff := cmp.Diff(strings.Fields(c.filters), filters, cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Errorf("filters (-want +got):\n%s", diff)
			}
			scores := weights{}
			for _, p := range plugins.Score.Enabled {
				scores[p.Name] = p.Weight
			}
			if diff := cmp.Diff(c.scores, scores, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("scores (-want +got):\n%s", diff)
			}
			if !slices.EqualFunc(l.notes, c.notes, strings.Contains) {
				t.Errorf("want notes with %q, got:\n%s", c.notes, strings.Join(l.notes, "\n"))
			}
		})
	}
}

func TestPodsGoWhereThePolicySays(t *testing.T) {
	node := func(name string) *st.NodeWrapper {
		return st.MakeNode().Name(name).Label("kubernetes.io/hostname", name).Capacity(map[corev1.ResourceName]string{"cpu": "10", "memory": "10Gi", "pods": "10"})
	}
	pod := func(name, node, amount string) *corev1.Pod {
		return st.MakePod().Namespace("default").Name(name).UID(name).Node(node).SchedulerName(corev1.DefaultSchedulerName).
			Req(map[corev1.ResourceName]string{"cpu": amount, "memory": amount + "Gi"}).Obj()
	}
	cluster := []runtime.Object{
		node("idle").Label("ssd", "").Label("retiring", "").Obj(),
		node("half").Label("ssd", "").Obj(), pod("a", "half", "4"),
		node("busy").Obj(), pod("b", "busy", "8"),
		node("full").Obj(), pod("c", "full", "10"),
		pod("new", "", "1"),
	}
	const least, most = "{name: LeastRequestedPriority, weight: 2}", "{name: MostRequestedPriority, weight: 3}"
	for text, want := range map[string]string{
		fixture(t, "regions.yaml"):                     "idle",
		"priorities: [" + least + "]":                  "idle",
		"priorities: [" + most + "]":                   "busy",
		"priorities: [" + least + "," + most + "]":     "busy",
		"{predicates: [], priorities: [" + most + "]}": "full",

		"priorities: [{name: Middle, weight: 1, argument: {requestedToCapacityRatioArguments: " +
			"{shape: [{utilization: 0, score: 0}, {utilization: 50, score: 10}, {utilization: 100, score: 0}], resources: [{name: cpu}]}}}]": "half",

		"priorities: [" + least + ", {name: Slow, weight: 9, argument: {labelPreference: {label: ssd, presence: false}}}]": "busy",

		"predicates: [{name: Fast, argument: {labelsPresence: {labels: [ssd], presence: true}}}, {name: Staying, argument: {labelsPresence: {labels: [retiring]}}}]": "half",
	} {
		_, client := load(t, text).start(t, cluster...)
		var got string
		err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
			for _, action := range client.Actions() {
				if action.Matches("create", "pods/binding") {
					got = action.(clienttesting.CreateAction).GetObject().(*corev1.Binding).Target.Name
				}
			}
			return got != "", nil
		})
		if got != want {
			t.Errorf("%s\nthe pod went to %q (%v), want %s", text, got, err, want)
		}
	}
}

func TestArgumentsCarryOver(t *testing.T) {
	if got := load(t, fixture(t, "extender.json")).argsOf("InterPodAffinity").(*config.InterPodAffinityArgs).HardPodAffinityWeight; got != 10 {
		t.Errorf("hardPodAffinityWeight is %d, want 10", got)
	}
	for priorities, want := range map[string]config.PodTopologySpreadConstraintsDefaulting{
		"{name: EvenPodsSpreadPriority, weight: 1}":                                            config.ListDefaulting,
		"{name: EvenPodsSpreadPriority, weight: 1}, {name: SelectorSpreadPriority, weight: 1}": config.SystemDefaulting,
	} {
		if got := load(t, "priorities: ["+priorities+"]").argsOf("PodTopologySpread").(*config.PodTopologySpreadArgs).DefaultingType; got != want {
			t.Errorf("%s: defaultingType is %s, want %s", priorities, got, want)
		}
	}
}

func TestExtendersCarryOver(t *testing.T) {
	got := load(t, `{"extenders": [{"urlPrefix": "https:\/\/gpu.example/scheduler", "filterVerb": "f", "preemptVerb": "e", "prioritizeVerb": "p", "BindVerb": "b",
		"weight": 3, "enableHttps": true, "tlsConfig": {"ServerName": "gpu", "CAData": "Y2E="}, "httpTimeout": 1500000000, "nodeCacheCapable": true, "ignorable": true,
		"managedResources": [{"name": "example.com/card", "ignoredByScheduler": true}]}]}`).Extenders
	want := []config.Extender{{
		URLPrefix: "https://gpu.example/scheduler", FilterVerb: "f", PreemptVerb: "e", PrioritizeVerb: "p", BindVerb: "b", Weight: 3,
		EnableHTTPS: true, TLSConfig: &config.ExtenderTLSConfig{ServerName: "gpu", CAData: []byte("ca")},
		HTTPTimeout: metav1.Duration{Duration: 1500 * time.Millisecond}, NodeCacheCapable: true, Ignorable: true,
		ManagedResources: []config.ExtenderManagedResource{{Name: "example.com/card", IgnoredByScheduler: true}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if notes := load(t, "{priorities: [], extenders: [{urlPrefix: 'http://gpu.example', httpTimeout: 30}]}").notes; len(notes) != 1 || !strings.Contains(notes[0], "only 30ns") {
		t.Errorf("a timeout that was meant as seconds gets the notes %q", notes)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	const ratio = "{name: Ratio, weight: 1, argument: {requestedToCapacityRatioArguments: {shape: [{utilization: 0, score: 11}]}}}"
	for _, c := range []struct{ policy, want string }{
		{"", "found 0 documents"},
		{"kind: Policy\n---\nkind: Policy", "found 2 documents"},
		{`{"kind": "Policy"`, "not valid JSON or YAML"},
		{"kind: KubeSchedulerConfiguration", `found "KubeSchedulerConfiguration"`},
		{"{kind: Policy, apiVersion: audit.k8s.io/v1}", "not a scheduler Policy"},
		{"{kind: Policy, predicate: []}", `unknown field "predicate"; check its spelling`},
		{"{predicates: [], Predicates: []}", "Predicates is given twice"},
		{"predicates: [HostName]", "predicates has the wrong type: expected an object, found string"},
		{"predicates: [{name: PodFitsGPU}]", `unknown predicate "PodFitsGPU"; remove it`},
		{"predicates: [{name: HostName}, {}]", `predicates[1]: unknown predicate ""`},
		{"predicates: [{name: A, argument: {labelsPresence: {}}}]", "lists no labels"},
		{"predicates: [{name: A, argument: {labelsPresence: {labels: [a b]}}}]", `"a b"`},
		{"predicates: [{name: A, argument: {labelsPresence: {}, serviceAffinity: {}}}]", "two arguments"},
		{"priorities: [{name: Cheapest, weight: 1}]", `unknown priority "Cheapest"`},
		{"priorities: [{name: EqualPriority}]", "has the weight 0"},
		{"priorities: [{name: EqualPriority, weight: 1.5}]", "expected a whole number"},
		{"priorities: [{name: A, weight: 1, argument: {labelPreference: {}, serviceAntiAffinity: {}}}]", "several arguments"},
		{"priorities: [{name: NodeAffinityPriority, weight: 2147483647}, {name: A, weight: 1, argument: {labelPreference: {label: a}}}]", "scale the weights down"},
		{"priorities: [{name: RequestedToCapacityRatioPriority, weight: 1}]", "has no shape"},
		{"priorities: [" + ratio + "]", "shape[0].score: Invalid value: 11"},
		{"priorities: [" + ratio + "," + ratio + "]", "keep one"},
		{"priorities: [" + ratio + ", {name: MostRequestedPriority, weight: 1}]", `"MostRequestedPriority" and "Ratio"`},
		{"{kind: Policy, hardPodAffinitySymmetricWeight: 101}", "from 1 to 100"},
		{"extenders: [{urlPrefix: 'gpu:3456'}]", "write a URL"},
		{"extenders: [{urlPrefix: 'http://a', httpTimeout: 5s}]", "extenders.httpTimeout has the wrong type: expected a whole number of nanoseconds"},
		{"extenders: [{urlPrefix: 'http://a', weight: heavy}]", "extenders.weight has the wrong type"},
		{"extenders: [{urlPrefix: 'http://a', prioritizeVerb: p}]", "extenders[0].weight"},
		{"extenders: [{urlPrefix: 'http://a', bindVerb: b}, {urlPrefix: 'http://b', bindVerb: b}]", "only one extender can implement bind"},
	} {
		if _, _, err := policy.Translate([]byte(c.policy)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot %v, want %q", c.policy, err, c.want)
		}
	}
}
