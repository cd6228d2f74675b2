package request

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

func parseNode(t *testing.T, labels, status string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	if err := yaml.UnmarshalStrict([]byte(domains.Replace("{metadata: {labels: {"+labels+"}}, status: {"+status+"}}")), node); err != nil {
		t.Fatal(err)
	}
	return node
}

var oneT4 = &v1alpha1.NodeInventory{Status: v1alpha1.NodeInventoryStatus{GPUs: []v1alpha1.GPU{{UUID: "GPU-3f2a", Model: "T4", MemoryMiB: 16384}}}}

func TestWhoHasANodesCards(t *testing.T) {
	const managed = "s/manage-gpus: 'true'"
	plugin := func(cards int64) placement.Plugin { return placement.Plugin{Present: true, Model: "T4", Cards: cards} }
	for name, c := range map[string]struct {
		labels, status string
		cards          int
		plugin         placement.Plugin
		leftovers      []corev1.ResourceName
	}{
		"nobody, without the label":     {labels: "s/manage-gpus: 'false'", status: "capacity: {n/gpu: 0}"},
		"Stowage":                       {labels: managed, cards: 1},
		"a plugin, whatever the label":  {labels: managed, status: "capacity: {n/gpu: 2}, allocatable: {n/gpu: 2}", plugin: plugin(2)},
		"a plugin that is restarting":   {labels: managed, status: "capacity: {n/gpu: 2}, allocatable: {n/gpu: 0}", plugin: plugin(0)},
		"a plugin that slices by time":  {labels: managed, status: "capacity: {n/gpu.shared: 8}", plugin: plugin(0)},
		"a plugin that offers MIG":      {labels: managed, status: "capacity: {n/mig-1g.5gb: 7}", plugin: plugin(0)},
		"gpu-manager":                   {labels: managed, status: "capacity: {t/core: 100, t/memory: 64}", plugin: plugin(0)},
		"Stowage, once the plugin left": {labels: managed, status: "capacity: {n/gpu: 0}", cards: 1, leftovers: []corev1.ResourceName{NvidiaGPU}},
	} {
		node := parseNode(t, c.labels, c.status)
		if got := Node(node, oneT4); len(got.Cards) != c.cards || got.Plugin != c.plugin || !cmp.Equal(Leftovers(node), c.leftovers) {
			t.Errorf("%s: got %+v, with leftovers %v", name, got, Leftovers(node))
		}
	}
	hami := parseNode(t, "", "allocatable: {n/gpu: 10}")
	hami.Annotations = map[string]string{AnnotationHAMiNode: "[]"}
	if got := Node(hami, oneT4).Plugin; got != plugin(0) {
		t.Errorf("HAMi's plugin offers %+v", got)
	}
}

func TestCards(t *testing.T) {
	const gke, magnum = LabelGKEAccelerator + ": nvidia-tesla-t4", LabelMagnumGPU + ": nvidia-a100-80gb"
	for name, c := range map[string]struct {
		labels, status string
		inventory      *v1alpha1.NodeInventory
		count          int
		model          string
	}{
		"no cards, whatever the label":    {labels: gke},
		"the inventory's":                 {labels: "n/gpu.count: '8', " + magnum, inventory: oneT4, count: 1, model: "T4"},
		"a plugin's, without a model":     {status: "capacity: {n/gpu: 2}", count: 2, model: placement.UnknownModel},
		"an inventory that lists none":    {status: "capacity: {n/gpu: 2}", inventory: &v1alpha1.NodeInventory{}, count: 2, model: placement.UnknownModel},
		"cards, and not their slices":     {labels: "n/gpu.count: '2', n/gpu.product: Tesla-T4-SHARED", status: "capacity: {n/gpu: 8}", count: 2, model: "T4"},
		"a count that makes no sense":     {labels: "n/gpu.count: '-1', " + gke, status: "capacity: {n/gpu: 4}", count: 4, model: "t4"},
		"gpu-manager's":                   {labels: LabelGaiaModel + ": P4", status: "capacity: {t/core: 200, t/memory: 64}", count: 2, model: "P4"},
		"by GKE's label":                  {labels: gke, status: "capacity: {n/gpu: 1}", count: 1, model: "t4"},
		"by Magnum's, which comes first":  {labels: gke + ", " + magnum, status: "capacity: {n/gpu: 1}", count: 1, model: "a100-80gb"},
		"by what was found, before those": {labels: magnum + ", n/gpu.product: NVIDIA-A10", status: "capacity: {n/gpu: 1}", count: 1, model: "A10"},
	} {
		if count, model := Cards(parseNode(t, c.labels, c.status), c.inventory); count != c.count || model != c.model {
			t.Errorf("%s: got %d of %q, want %d of %q", name, count, model, c.count, c.model)
		}
	}
}

func TestACloudsModelMatchesNamesInAnyCase(t *testing.T) {
	for _, c := range []struct {
		label, name string
		matches     bool
	}{
		{LabelGKEAccelerator + ": nvidia-tesla-t4", "T4", true},
		{LabelGKEAccelerator + ": nvidia-a100-80gb", "A100", true},
		{LabelGKEAccelerator + ": nvidia-a100-80gb", "A100-80GB", true},
		{LabelGKEAccelerator + ": nvidia-a100-80gb", "A10", false},
		{LabelMagnumGPU + ": nvidia-tesla-t4", "T4", true},
		{LabelMagnumGPU + ": V100", "v100", true},
		{LabelMagnumGPU + ": nvidia-l40s", "L4", false},
	} {
		node := Node(parseNode(t, c.label, "allocatable: {n/gpu: 1}"), nil)
		fits := func(pod *corev1.Pod, allowance *placement.Allowance) bool {
			demand, err := Demand(pod)
			if err != nil {
				t.Fatal(err)
			}
			demand.Allowance = allowance
			return placement.CheckCards(&node, demand) == nil
		}
		choosy := limiting(t, "n/gpu: 1")
		choosy.Annotations = map[string]string{v1alpha1.AnnotationGPUModels: c.name}
		quota := placement.Quota{Limits: []placement.Limit{{Model: c.name, Cards: placement.OneCard}}}
		byPod, byQuota := fits(choosy, nil), fits(limiting(t, "n/gpu: 1"), &placement.Allowance{Quotas: []placement.Quota{quota}})
		if byPod != c.matches || byQuota != c.matches {
			t.Errorf("%s on a node with %s: matches for a pod %t, and for a quota %t; want %t", c.name, c.label, byPod, byQuota, c.matches)
		}
	}
}

func TestCharges(t *testing.T) {
	const hundredth = placement.OneCard / 100
	lean := granted(t, `{"v":1,"containers":{"app":{"gpus":[{"uuid":"GPU-3f2a","model":"T4","percent":10,"memoryMiB":8192}]}}}`)
	vcudaPod := limiting(t, "t/core: 10, t/memory: 16")
	vcudaPod.Annotations = map[string]string{hamiMode: "mig"} // its owner could add this later
	for name, c := range map[string]struct {
		pod       *corev1.Pod
		node      *corev1.Node
		inventory *v1alpha1.NodeInventory
		want      placement.Usage
	}{
		"a grant, by its larger part":         {lean, nil, oneT4, placement.Usage{{Model: "T4", Cards: 50 * hundredth}}},
		"all of a card that is gone":          {lean, nil, nil, placement.Usage{{Model: "T4", Cards: 100 * hundredth}}},
		"an unreadable grant, by the request": {granted(t, "?"), nil, oneT4, placement.Usage{{Model: "T4", Cards: 110 * hundredth}}},
		"a plugin's cards": {
			limiting(t, "n/gpu: 2"), parseNode(t, "n/gpu.product: NVIDIA-A10-SHARED", ""), nil, placement.Usage{{Model: "A10", Cards: 200 * hundredth}},
		},
		"without a model": {limiting(t, "n/gpu: 1"), nil, nil, placement.Usage{{Model: placement.UnknownModel, Cards: 100 * hundredth}}},
		"gpu-manager's, by the label that its quotas name": {
			vcudaPod, parseNode(t, "tkestack.io/gpu-model: P4", "capacity: {t/core: 200, t/memory: 64}"), oneT4,
			placement.Usage{{Model: "P4", Cards: 50 * hundredth}},
		},
		"time slices":               {limiting(t, "n/gpu.shared: 2"), nil, oneT4, placement.Usage{{Model: "T4", Cards: 200 * hundredth}}},
		"our names without a grant": {limiting(t, "s/gpu: 1"), nil, oneT4, nil},
	} {
		held := HoldingOf(c.pod)
		var got placement.Usage
		if held.Charge(&got, c.node, c.inventory); !cmp.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
