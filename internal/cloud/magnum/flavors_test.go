package magnum

import (
	"net/http"
	"testing"
	"time"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

var (
	twoT4s = openstack.Flavor{
		ID: "f-42", Name: "g1.t4x2", VCPUs: 16, MemoryMiB: 65536, DiskGiB: 200,
		ExtraSpecs: map[string]string{"pci_passthrough:alias": "t4:2", priceSpec: "1.25"},
	}
	twoT4sType = cloud.MachineType{
		Name: "g1.t4x2", CPUs: 16, MemoryMiB: 65536, DiskGiB: 200,
		GPUs: cloud.GPUs{Count: 2, Model: "T4", MemoryMiB: 16 << 10}, HourlyPrice: "1.25",
	}
)

func newFlavorLab(t *testing.T) *lab {
	l := newLab(t, openstack.ClusterAPI)
	l.seedSpec(openstack.GroupSpec{Name: "gpu", Flavor: twoT4s})
	return l
}

func (l *lab) template(group string) cloud.MachineType {
	l.t.Helper()
	machine, err := l.Template(l.t.Context(), group)
	must(l.t, err)
	return machine
}

func TestFlavorIsFoundByNameOrID(t *testing.T) {
	l := newFlavorLab(t)
	l.configure(func(s *openstack.Settings) { s.MaxLimit = 1 })
	equal(t, "what the default group holds", l.described(openstack.DefaultWorker).MachineType, "3")
	equal(t, "by id", l.template(openstack.DefaultWorker), cloud.MachineType{Name: "m1.medium", CPUs: 2, MemoryMiB: 4096, DiskGiB: 40})
	equal(t, "by name", l.template("gpu"), twoT4sType)
	equal(t, "reads of extra specs, which came inline", l.asked("/os-extra_specs"), 0)

	types, err := l.MachineTypes(t.Context())
	must(t, err)
	equal(t, "machine types", len(types), 2)
	equal(t, "GPU types", cloud.GPUTypes(types), []string{"T4"})
}

func TestOldNovaIsAskedForExtraSpecs(t *testing.T) {
	l := newFlavorLab(t)
	l.override("/flavors/detail", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("OpenStack-API-Version") != "" {
			answer(http.StatusNotAcceptable, `{"computeFault":{"code":406,"message":"Version 2.61 is not supported."}}`)(w, r)
			return
		}
		l.sim.ServeHTTP(w, r)
	})
	equal(t, "template", l.template("gpu"), twoT4sType)
	equal(t, "reads of extra specs", l.asked("/f-42/os-extra_specs"), 1)
}

func TestHiddenExtraSpecsLeaveCoresAndMemory(t *testing.T) {
	l := newFlavorLab(t)
	l.configure(func(s *openstack.Settings) { s.HideExtraSpecs = true })
	// A fault is not a policy, and must not be remembered as a flavor without cards.
	must(t, l.sim.Fail(openstack.Outage{Path: "/os-extra_specs", Count: 3}))
	_, err := l.Template(t.Context(), "gpu")
	wantError(t, err, cloud.Unavailable, "extra specs of flavor g1.t4x2")

	equal(t, "template", l.template("gpu"), cloud.MachineType{Name: "g1.t4x2", CPUs: 16, MemoryMiB: 65536, DiskGiB: 200})
}

func TestMissingFlavorIsAnErrorAndIsSoughtOnce(t *testing.T) {
	l := newFlavorLab(t)
	l.override("/flavors/detail", l.rewritten(twoT4s.Name, "renamed"))
	for range 3 {
		_, err := l.Template(t.Context(), "gpu")
		wantError(t, err, cloud.NotFound, `"g1.t4x2"`)
	}
	equal(t, "lists read", l.asked("/flavors/detail"), 1)
}

func TestFlavorsAreReadAgainWhenNewOrStale(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.template(openstack.DefaultWorker)
	l.seedSpec(openstack.GroupSpec{Name: "gpu", Flavor: twoT4s})
	equal(t, "a new flavor", l.template("gpu"), twoT4sType)

	l.override("/flavors/detail", l.rewritten(`"1.25"`, `"2"`))
	equal(t, "the price that is kept", l.template("gpu").HourlyPrice, "1.25")
	l.flavors.expires = time.Time{}
	equal(t, "the new price", l.template("gpu").HourlyPrice, "2")
}

func TestExtraSpecs(t *testing.T) {
	const alias = "pci_passthrough:alias"
	cards := func(count int, model string, gib int64, others ...string) cloud.MachineType {
		return cloud.MachineType{GPUs: cloud.GPUs{Count: count, Model: model, MemoryMiB: gib << 10}, OtherDevices: others}
	}
	for name, c := range map[string]struct {
		specs extraSpecs
		want  cloud.MachineType
	}{
		"none":                        {},
		"cards beside a network card": {extraSpecs{alias: "a100:2, nic:1"}, cards(2, "A100", 40, "nic")},
		"a stated size":               {extraSpecs{alias: "NVIDIA-A100-80GB:4"}, cards(4, "A100", 80)},
		"a brand against the model":   {extraSpecs{alias: "teslaT4:1"}, cards(1, "T4", 16)},
		"a card's audio function":     {extraSpecs{alias: "rtx4090:1,rtx4090-audio:1"}, cards(1, "GeForce-RTX-4090", 24, "rtx4090-audio")},
		"a network card called T4":    {extraSpecs{alias: "chelsio-t4:1"}, cards(0, "", 0, "chelsio-t4")},
		"an alias that says nothing":  {extraSpecs{alias: "gpu:2"}, cards(0, "", 0, "gpu")},
		"an alias with a bad count":   {extraSpecs{alias: "t4:-1"}, cards(0, "", 0, "t4")},
		"two models":                  {extraSpecs{alias: "t4:1,a10:1"}, cards(2, "", 16)},
		"numbered vGPUs":              {extraSpecs{"resources1:VGPU": "1", "resources2:VGPU": "1"}, cards(2, "", 0)},
		"a vGPU with a trait":         {extraSpecs{"resources:VGPU": "1", "trait:CUSTOM_NVIDIA_A10_8Q": "required"}, cards(1, "A10", 8)},
		"a vGPU is no whole card":     {extraSpecs{"resources:VGPU": "1", "trait:CUSTOM_A100": "required"}, cards(1, "A100", 0)},
		"a forbidden trait":           {extraSpecs{"resources:VGPU": "1", "trait:CUSTOM_A100": "forbidden"}, cards(1, "", 0)},
		"physical cards":              {extraSpecs{"resources:PGPU": "2", "trait:CUSTOM_V100": "required"}, cards(2, "V100", 16)},
		"a custom class":              {extraSpecs{"resources:CUSTOM_GPU_H100": "8"}, cards(8, "H100", 80)},
		"the same cards twice":        {extraSpecs{alias: "h100:8", "resources:CUSTOM_GPU_H100": "8"}, cards(8, "H100", 80)},
		"a bare-metal class":          {extraSpecs{"resources:CUSTOM_BAREMETAL_A100": "1", "resources:VCPU": "0"}, cards(0, "", 0, "CUSTOM_BAREMETAL_A100")},
		"a Cyborg profile":            {extraSpecs{"accel:device_profile": "two-t4"}, cards(0, "", 0, "two-t4")},
		"a stated layout":             {extraSpecs{"hw:numa_nodes": "2", "hw:cpu_threads": "2"}, cloud.MachineType{NUMANodes: 2, ThreadsPerCore: 2}},
		"isolated cores":              {extraSpecs{"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "isolate"}, cloud.MachineType{NUMANodes: 1, ThreadsPerCore: 1}},
		"a price":                     {extraSpecs{priceSpec: " 0.526 "}, cloud.MachineType{HourlyPrice: "0.526"}},
		"a price that is no number":   {extraSpecs{priceSpec: "1,50"}, cloud.MachineType{}},
	} {
		equal(t, name, flavor{Specs: c.specs}.machineType(), c.want)
	}
}
