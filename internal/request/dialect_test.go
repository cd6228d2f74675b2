package request

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"stowage.dev/stowage/internal/placement"
)

// domains spells out the short names that the tables use.
var domains = strings.NewReplacer("s/", "stowage.dev/", "n/", "nvidia.com/", "t/", "tencent.com/vcuda-")

func limiting(t testing.TB, limits string) *corev1.Pod {
	return parsePod(t, "spec: {containers: [{name: app, resources: {limits: {"+domains.Replace(limits)+"}}}]}")
}

func TestShares(t *testing.T) {
	for limits, want := range map[string]placement.Share{
		"cpu: 1":                     {},
		"s/gpu: 0":                   {},
		"s/gpu: 0, s/gpu-percent: 0": {},
		"s/gpu: 2":                   {Cards: 2},
		"s/gpu-percent: 30":          {Cards: 1, Percent: 30},
		"s/gpu-memory: 6Gi":          {Cards: 1, MemoryMiB: 6144},
		"s/gpu-memory: 1G":           {Cards: 1, MemoryMiB: 954},
		"s/gpu: 2, s/gpu-percent: 5, s/gpu-memory: 1.2Gi": {Cards: 2, Percent: 5, MemoryMiB: 1229},

		"n/gpu: 0":      {},
		"n/priority: 1": {},
		"n/gpu: 2":      {Cards: 2},
		"n/gpumem: 3k":  {Cards: 1, MemoryMiB: 3000, Uncapped: true},
		"n/gpu: 2, n/gpumem: 4096, n/gpucores: 25": {Cards: 2, Percent: 25, MemoryMiB: 4096},
		"n/gpucores: 30":                             {Cards: 1, Percent: 30, MemoryPercent: 100},
		"n/gpu: 1, n/gpucores: 0":                    {Cards: 1, MemoryPercent: 100, Uncapped: true},
		"n/gpucores: 250":                            {Cards: 1},
		"n/gpumem-percentage: 50":                    {Cards: 1, MemoryPercent: 50, Uncapped: true},
		"n/gpumem-percentage: 100":                   {Cards: 1},
		"n/gpu: 1, n/gpumem-percentage: 0":           {Cards: 1},
		"n/gpumem-percentage: 30, n/gpucores: 30":    {Cards: 1, Percent: 30},
		"n/gpumem-percentage: 30, n/gpumem: 1000":    {Cards: 1, MemoryMiB: 1000, Uncapped: true},
		"n/gpumem-percentage: 100, n/gpumem: 1000":   {Cards: 1, Percent: 100, MemoryMiB: 1000},
		"t/core: 0, t/memory: 0":                     {},
		"t/core: 25, t/memory: 16":                   {Cards: 1, Percent: 25, MemoryMiB: 4096},
		"t/core: 100, t/memory: 16":                  {Cards: 1},
		"t/core: 300":                                {Cards: 3},
		"n/gpu: 0, t/core: 0, s/gpu-percent: 30":     {Cards: 1, Percent: 30},
		"s/gpu: 0, n/gpu: 1, n/gpumem: 0, t/core: 0": {Cards: 1},
	} {
		demand, err := Demand(limiting(t, limits))
		if err != nil {
			t.Fatalf("%s: %v", limits, err)
		}
		var got placement.Share
		if demand.WantsCards() {
			got = demand.Containers[0].Share
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", limits, got, want)
		}
	}
}

func TestImpossibleShares(t *testing.T) {
	for limits, want := range map[string]string{
		"s/gpu: -1":                   "gpu is -1; it must be a whole number of cards",
		"s/gpu: 500m":                 "for part of a card use stowage.dev/gpu-percent",
		"s/gpu: '1e999999999'":        "at most 128",
		"s/gpu: 0, s/gpu-percent: 30": "is 0, but a share of a card is asked for",
		"s/gpu-percent: 150":          "is 150; it must be a whole number from 1 to 100",
		"s/gpu: 1, s/gpu-percent: 0":  "is 0; it must be a whole number from 1 to 100",
		"s/gpu-percent: 0":            "is 0; it must be a whole number from 1 to 100",
		"s/gpu-memory: 6":             "is 6, which is under 1Mi; give a positive amount with its unit, such as 6Gi",
		"s/gpu-memory: -6Gi":          "give a positive amount",
		"s/gpu-memory: 7Ei":           "more than any card has",
		"s/gpu-memroy: 6Gi":           "stowage.dev/gpu-memroy is not a resource",

		"n/gpu: 500m":              "for part of a card use nvidia.com/gpumem and nvidia.com/gpucores",
		"n/gpu: 0, n/gpumem: 1000": "nvidia.com/gpu is 0, but a share of a card is asked for",
		"n/gpumem: 6Gi":            "is 6Gi; it must be a whole number of MiB without a unit, such as 6144",
		"n/gpumem: 2Mi":            "is 2Mi; it must be a whole number of MiB without a unit",
		"n/gpumem-percentage: 101": "is 101; it must be a whole number from 1 to 100",
		"n/gpucores: -1":           "is -1; it must be a whole number from 0 to 100",

		"t/core: 150, t/memory: 4":  "is 150; it must be from 1 to 99 for part of a card, or 100, 200",
		"t/core: 30":                "which needs memory too; add tencent.com/vcuda-memory in 256Mi blocks",
		"t/core: 30, t/memory: 0":   "which needs memory too",
		"t/memory: 4":               "add tencent.com/vcuda-core",
		"t/core: 30, t/memory: 6Gi": "is 6Gi; it must be a whole number of 256Mi blocks without a unit, such as 24",

		"n/gpu: 1, s/gpu-percent: 30":       "nvidia.com/gpu and stowage.dev/gpu-percent are two ways to ask for cards; keep one",
		"n/gpu: 1, t/core: 30, t/memory: 4": "tencent.com/vcuda-core and nvidia.com/gpu are two ways",
	} {
		_, err := Demand(limiting(t, limits))
		if _, typed := errors.AsType[*Error](err); !typed || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", limits, err, want)
		}
	}
}

func TestOnlyPlainRequestsCanGoToADevicePlugin(t *testing.T) {
	for limits, want := range map[string]bool{
		"n/gpu: 2": true, "n/gpu: 1, n/priority: 1": true,
		"n/gpu: 1, n/gpumem: 1000": false, "n/gpu: 1, n/gpucores: 0": false, "n/gpucores: 100": false, "s/gpu: 1": false, "t/core: 100": false,
	} {
		if demand, err := Demand(limiting(t, limits)); err != nil || demand.ByCount != want {
			t.Errorf("%s: got %+v, %v; want ByCount %t", limits, demand, err, want)
		}
	}
	mixed := limiting(t, "n/gpu: 1")
	mixed.Spec.InitContainers = limiting(t, "s/gpu: 1").Spec.Containers
	if demand, err := Demand(mixed); err != nil || demand.ByCount || len(demand.Containers) != 2 {
		t.Errorf("two containers in two dialects: got %+v, %v", demand, err)
	}
}

func TestHAMiAnnotations(t *testing.T) {
	pod := limiting(t, "n/gpu: 1")
	pod.Annotations = map[string]string{
		hamiUseType: "tesla t4, NVIDIA A100-SXM4", hamiNoUseType: "80gb", hamiUseUUID: "GPU-b,GPU-a", hamiNoUseUUID: "GPU-c",
	}
	want := placement.Selector{Like: []string{"A100-SXM4", "T4"}, Unlike: []string{"80GB"}, UUIDs: []string{"GPU-a", "GPU-b"}, NotUUIDs: []string{"GPU-c"}}
	demand, err := Demand(pod)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, demand.Selector); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for key, value := range map[string]string{hamiNoUseType: "Tesla", hamiMode: "mig"} {
		pod.Annotations = map[string]string{key: value}
		if _, err := Demand(pod); err == nil || !strings.HasPrefix(err.Error(), "annotation "+key) {
			t.Errorf("%s: %s gives %v", key, value, err)
		}
	}
}

// Whatever the limits, the result is an error or a share that takes some of a card and no more than one.
func FuzzDialects(f *testing.F) {
	f.Add("1", "30", "6Gi", "", "", "", "", "", "", "")
	f.Add("", "", "", "2", "3k", "50", "25", "", "", "Tesla T4")
	f.Add("0", "", "", "", "", "", "", "30", "24", "")
	f.Add("0e999999999", "", "1e999999999", "", "", "", "", "", "", "")
	names := slices.Concat(native.resources, ForeignResources())
	f.Fuzz(func(t *testing.T, a, b, c, d, e, g, h, i, j, types string) {
		pod := limiting(t, "")
		pod.Annotations = map[string]string{hamiUseType: types}
		for n, text := range []string{a, b, c, d, e, g, h, i, j} {
			// Parsing itself, which the API server does first, takes minutes for 1e-999999999.
			if len(text) < 20 && !strings.Contains(strings.ToLower(text), "e-") {
				if amount, err := resource.ParseQuantity(text); err == nil {
					pod.Spec.Containers[0].Resources.Limits[names[n]] = amount
				}
			}
		}
		demand, err := Demand(pod)
		if _, typed := errors.AsType[*Error](err); err != nil && !typed {
			t.Fatalf("%v is no *Error", err)
		}
		if err != nil || !demand.WantsCards() {
			return
		}
		share := demand.Containers[0].Share
		if load := share.On(16384); share.Cards < 1 || share.Cards > 128 || load.Percent < 0 || load.Percent > 100 || load.MemoryMiB < 1 {
			t.Errorf("%+v takes %+v", share, load)
		}
	})
}
