package cards

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"stowage.dev/stowage/api/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACardThatFallsSilentStaysListed(t *testing.T) {
	gpu := func(uuid string, index int32, healthy bool) v1alpha1.GPU {
		return v1alpha1.GPU{UUID: uuid, Index: index, Healthy: healthy}
	}
	before := []v1alpha1.GPU{gpu("silent", 0, true), gpu("moved", 1, true), gpu("removed", 2, true)}
	report := Report{Cards: []Card{{GPU: gpu("moved", 2, true)}}, Silent: []Silent{{Index: 0}}}
	if diff := cmp.Diff([]v1alpha1.GPU{gpu("silent", 0, false), gpu("moved", 2, true)}, report.GPUs(before)); diff != "" {
		t.Error(diff)
	}
}

func TestACardThatTheDriverStopsCountingStaysListedWhileItIsOnTheBus(t *testing.T) {
	sysfs := sysfsWith(t, "0x10de", "0x030200", "nvidia")
	card := fstest.MapFS{"vendor": {Data: []byte("0x10de")}, "class": {Data: []byte("0x030200")}}
	second := filepath.Join(pciDevices(sysfs), "0000:5e:00.0")
	must(t, os.CopyFS(second, card))
	card["physfn"] = &fstest.MapFile{}
	must(t, os.CopyFS(filepath.Join(pciDevices(sysfs), "0000:5e:00.4"), card))

	gpus := []v1alpha1.GPU{{UUID: "lost", Index: 0, Healthy: true}, {UUID: "fine", Index: 1, Healthy: true}}
	expect := func(want ...v1alpha1.GPU) {
		t.Helper()
		report, err := probeOf(sysfs, `echo '{"Cards":[{"uuid":"fine","healthy":true}]}'`).Read(t.Context(), false)
		must(t, err)
		gpus = report.GPUs(gpus)
		if diff := cmp.Diff(want, gpus); diff != "" {
			t.Error(diff)
		}
	}
	fine, lost := v1alpha1.GPU{UUID: "fine", Healthy: true}, v1alpha1.GPU{UUID: "lost", Index: 1}
	expect(fine, lost)
	expect(fine, lost)
	must(t, os.RemoveAll(second))
	expect(fine)
}

func sysfsWith(t *testing.T, vendor, class, driver string) string {
	root := t.TempDir()
	device := filepath.Join(pciDevices(root), "0000:3b:00.0")
	must(t, os.CopyFS(device, fstest.MapFS{"vendor": {Data: []byte(vendor + "\n")}, "class": {Data: []byte(class + "\n")}}))
	if driver != "" {
		must(t, os.Symlink("../../drivers/"+driver, filepath.Join(device, "driver")))
	}
	return root
}

func probeOf(sysfs, script string) *Probe {
	return &Probe{Command: []string{"sh", "-c", script}, Query: Query{Sysfs: sysfs}, Timeout: time.Minute}
}

func TestOnlyAHostWithACardNeedsADriver(t *testing.T) {
	for name, c := range map[string]struct{ sysfs, want string }{
		"a card":              {sysfsWith(t, "0x10de", "0x030200", ""), "no driver"},
		"one with a display":  {sysfsWith(t, "0x10de", "0x030000", "nvidia"), "no driver"},
		"a virtual machine's": {sysfsWith(t, "0x10de", "0x030200", "vfio-pci"), "<nil>"},
		"NVIDIA's bridge":     {sysfsWith(t, "0x10de", "0x060400", ""), "<nil>"},
		"another's card":      {sysfsWith(t, "0x1002", "0x030000", ""), "<nil>"},
		"no PCI":              {t.TempDir(), "<nil>"},
	} {
		if _, err := probeOf(c.sysfs, "echo 'Error: no driver' >&2; exit 1").Read(t.Context(), false); fmt.Sprint(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestAProbeThatMisbehavesIsAnError(t *testing.T) {
	sysfs := sysfsWith(t, "0x10de", "0x030200", "")
	for script, want := range map[string]string{
		"kill -KILL $$": "the probe ended with signal: killed",
		"echo SIGSEGV >&2; echo pc=$$ >&2; exit 2": "SIGSEGV",
		"true": "the probe's answer is unreadable: unexpected end of JSON input",
	} {
		if _, err := probeOf(sysfs, script).Read(t.Context(), false); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
}

func TestNoProbeStartsBesideOneThatIsStuck(t *testing.T) {
	// The shell's child outlives the kill and keeps the pipes, as a process that is stuck in the kernel would.
	dir := t.TempDir()
	gate, starts := filepath.Join(dir, "gate"), filepath.Join(dir, "starts")
	must(t, syscall.Mkfifo(gate, 0o600))
	open, err := os.OpenFile(gate, os.O_RDWR, 0)
	must(t, err)
	defer open.Close()
	probe := probeOf(sysfsWith(t, "0x10de", "0x030200", ""), fmt.Sprintf("(exec <%q; echo >>%q; read line); true", gate, starts))
	probe.Timeout = 20 * time.Millisecond

	for stuck := 0; stuck < 3; {
		if _, err := probe.Read(t.Context(), false); !strings.Contains(fmt.Sprint(err), "has not answered within 20ms") {
			t.Fatal(err)
		}
		if started, _ := os.ReadFile(starts); len(started) > 1 {
			t.Fatalf("%d probes are stuck", len(started))
		} else if len(started) == 1 {
			stuck++
		}
	}
	must(t, open.Close())
	probe.Command[2], probe.Timeout = `echo '{"Cards":[{"uuid":"GPU-0"}]}'`, time.Minute
	if report, err := probe.Read(t.Context(), false); err != nil || len(report.Cards) != 1 {
		t.Errorf("after the driver recovered: %v, %v", report, err)
	}
}

func fileWith(t *testing.T, content string) File {
	path := filepath.Join(t.TempDir(), "cards.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return File(path)
}

const standInCard = "{uuid: GPU-0, model: Tesla T4, memory: 16Gi, deviceNodes: [{path: /dev/fakegpu0, hostPath: /dev/null}]}"

func TestStandInCardsGetASpec(t *testing.T) {
	file := fileWith(t, "\uFEFFcards:\r\n- "+standInCard+"\r\n- {uuid: GPU-1, model: A100, memory: 40Gi, numaNode: 1, mig: true, unhealthy: true}")
	report, err := file.Read(t.Context(), true)
	must(t, err)
	want := []v1alpha1.GPU{
		{UUID: "GPU-0", Model: "T4", MemoryMiB: 16384, Healthy: true},
		{UUID: "GPU-1", Index: 1, Model: "A100", MemoryMiB: 40960, NUMANode: new(int32(1)), MIG: true},
	}
	if diff := cmp.Diff(want, report.GPUs(nil)) + cmp.Diff(want[:1], report.Usable()); diff != "" {
		t.Error(diff)
	}

	dir := filepath.Join(t.TempDir(), "cdi")
	must(t, KeepSpec(dir, "stowage.dev/gpu", report.Spec))
	runtime, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(dir))
	must(t, err)
	if diff := cmp.Diff([]string{"stowage.dev/gpu=GPU-0"}, runtime.ListDevices()); diff != "" {
		t.Error(diff)
	}
	must(t, errors.Join(KeepSpec(dir, "", nil), KeepSpec(dir, "", nil)))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAFaultyFileOfCardsSaysWhy(t *testing.T) {
	with := func(old, replacement string) string {
		return "cards: [" + strings.Replace(standInCard, old, replacement, 1) + "]"
	}
	for content, want := range map[string]string{
		"":                                `write "cards: []" for none`,
		with("memory", "ram"):             `unknown field "ram"`,
		with("16Gi", "16"):                "card 0: memory is 16; give an amount such as 16Gi",
		with("16Gi", "'1e-999999999'"):    "is out of range",
		with("GPU-0", "a b"):              `uuid is "a b"`,
		with("Tesla T4", "NVIDIA"):        `model is "NVIDIA"`,
		with("/dev/null", "null0"):        "give absolute ones",
		with("{", standInCard+", {"):      `card 1: an earlier card has the uuid "GPU-0"`,
		with("16Gi", "1Gi, numaNode: -1"): "numaNode is negative",
	} {
		if _, err := fileWith(t, content).Read(t.Context(), true); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

// The API server would refuse a whole inventory for one bad card, and a runtime a whole spec.
func FuzzFile(f *testing.F) {
	f.Add("cards: []")
	f.Add("cards: [" + standInCard + ", {uuid: b, model: A100, memory: 4e10, numaNode: 1, mig: true, processes: [{pid: 1, memory: -1, percent: 7}]}]")
	f.Add("cards: [&a " + standInCard + ", *a]")
	f.Fuzz(func(t *testing.T, content string) {
		report, err := fileWith(t, content).Read(t.Context(), true)
		if err != nil {
			return
		}
		uuids := map[string]bool{}
		for i, card := range report.Cards {
			if uuids[card.UUID] || int(card.Index) != i || card.Model == "" || card.MemoryMiB < 1 || card.MemoryMiB > v1alpha1.MaxGPUMemoryMiB {
				t.Errorf("card %d is %+v", i, card)
			}
			uuids[card.UUID] = true
		}
		must(t, KeepSpec(t.TempDir(), "stowage.dev/gpu", report.Spec))
	})
}
