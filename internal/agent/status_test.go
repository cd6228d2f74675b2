package agent

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/agent/hostconfig"
	"stowage.dev/stowage/internal/agent/plugin"
)

// scene is a node with cards and pools on which all is well.
type scene struct {
	findings
	host setup
}

func newScene() *scene {
	return &scene{
		findings{
			node:      &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}},
			inventory: &v1alpha1.NodeInventory{},
			settings:  settings{ManagesCards: true, Pools: []v1alpha1.ResolvedPool{{Name: "default"}}},
			cards:     &reading{withSpec: true},
			runtime:   plugin.Status{Connected: true, Runtime: "containerd", RuntimeVersion: "v2.2.0", CanValidate: true},
		},
		setup{
			runtime: hostconfig.Containerd, runtimeStarted: time.Unix(100, 0), kubeletDir: "/var/lib/kubelet", cpuManager: "none",
			validator: hostconfig.Validator{Enabled: true, EnabledIn: "/etc/c.toml", Written: time.Unix(100, 0)},
		},
	}
}

func (s *scene) advertise(name corev1.ResourceName, amount string) {
	s.node.Status.Capacity = corev1.ResourceList{name: resource.MustParse(amount)}
}

func TestConditions(t *testing.T) {
	const ready, closed, alone, cdi = v1alpha1.ConditionReady, v1alpha1.ConditionFailsClosed, v1alpha1.ConditionUncontested, v1alpha1.ConditionCDIVisible
	broken, lost := errors.New("100% broken"), []cards.Silent{{Index: 3, Fault: "lost"}}
	for name, c := range map[string]struct {
		change          func(*scene)
		kind, want, fix string
	}{
		"no cards":         {func(*scene) {}, ready, "True Discovered", "Cards: 0."},
		"not read yet":     {func(s *scene) { s.cards = nil }, ready, "", ""},
		"no driver":        {func(s *scene) { s.cards.err = broken }, ready, "False DriverNotReady", "100% broken"},
		"no spec":          {func(s *scene) { s.cards.SpecFault = "read-only" }, ready, "False CDISpecFailed", "read-only"},
		"no sysfs":         {func(s *scene) { s.cpusErr = broken }, ready, "False TopologyUnreadable", "--sysfs-root"},
		"a card that died": {func(s *scene) { s.cards.Cards, s.cards.Silent = make([]cards.Card, 1), lost }, ready, "True Discovered", "Card 3 does not answer: lost."},
		"the only one":     {func(s *scene) { s.cards.Silent = lost }, ready, "False DriverNotReady", "Card 3 does not answer: lost."},

		"closed":          {func(*scene) {}, closed, "True ValidatorEnabled", ""},
		"not opted in":    {func(s *scene) { s.settings = settings{} }, closed, "", ""},
		"connecting":      {func(s *scene) { s.runtime = plugin.Status{} }, closed, "", ""},
		"disconnected":    {func(s *scene) { s.runtime = plugin.Status{Err: broken} }, closed, "False PluginNotConnected", "disable = false"},
		"another runtime": {func(s *scene) { s.host.runtime = hostconfig.Runtime{} }, closed, "Unknown UnknownRuntime", ""},
		"an old runtime":  {func(s *scene) { s.runtime.CanValidate = false }, closed, "False RuntimeTooOld", "Upgrade to 2.2"},
		"no config":       {func(s *scene) { s.host.validatorErr = broken }, closed, "Unknown RuntimeConfigUnreadable", "--runtime-config"},
		"no validator": {func(s *scene) { s.host.validator.Enabled = false }, closed, "False ValidatorDisabled",
			`In /etc/c.toml set enable = true under [plugins."io.containerd.nri.v1.nri".default_validator], and run 'systemctl restart containerd'.`},
		"a way around it": {func(s *scene) { s.host.validator.Tolerate, s.host.validator.TolerateIn = "skip", "/etc/d.toml" }, closed, "False MissingPluginsTolerated",
			"Remove tolerate_missing_plugins_annotation from /etc/d.toml"},
		"edited since": {func(s *scene) { s.host.validator.Written = time.Unix(101, 0) }, closed, "Unknown RuntimeNotRestarted", "systemctl restart containerd"},

		"a spec that is read": {func(*scene) {}, cdi, "True SpecDirListed", ""},
		"a hidden spec": {func(s *scene) { s.host.cdiDir, s.host.cdiHiddenBy = "/var/run/cdi", "/etc/c.toml" }, cdi, "False SpecDirNotListed",
			"in /var/run/cdi. Add that to cdi_spec_dirs in /etc/c.toml"},
		"a spec that nobody needs": {func(s *scene) { s.host.cdiHiddenBy, s.settings.ManagesCards = "/etc/c.toml", false }, cdi, "", ""},
		"no word on the spec":      {func(s *scene) { s.host.cdiErr = broken }, cdi, "", ""},

		"alone":                    {func(*scene) {}, alone, "True NoRival", ""},
		"a device plugin":          {func(s *scene) { s.advertise("nvidia.com/gpu", "2") }, alone, "False GPUDevicePlugin", "nvidia.com/gpu, so Stowage hands out none of this node's cards. Run 'stowage node adopt n1'"},
		"a departed one":           {func(s *scene) { s.advertise("nvidia.com/gpu", "0") }, alone, "True NoRival", ""},
		"one for cards not ours":   {func(s *scene) { s.advertise("nvidia.com/gpu", "2"); s.settings.ManagesCards = false }, alone, "True NoRival", ""},
		"CPU-Pooler":               {func(s *scene) { s.advertise("nokia.k8s.io/shared", "2k") }, alone, "False CPUPooler", "nokia.k8s.io/shared"},
		"a network card":           {func(s *scene) { s.advertise("nokia.k8s.io/sriov_ens1", "8") }, alone, "True NoRival", ""},
		"CPU-Pooler without pools": {func(s *scene) { s.advertise("nokia.k8s.io/shared", "2k"); s.settings.Pools = nil }, alone, "True NoRival", ""},
		"the CPU manager":          {func(s *scene) { s.host.cpuManager = "static" }, alone, "False StaticCPUManager", "delete /var/lib/kubelet/cpu_manager_state"},
		"two rivals":               {func(s *scene) { s.advertise("nvidia.com/mig-1g.5gb", "7"); s.host.cpuManager = "static" }, alone, "False GPUDevicePlugin", "cpuManagerPolicy: none"},
		"no kubelet state":         {func(s *scene) { s.host.cpuManagerErr = broken }, alone, "Unknown KubeletStateUnreadable", "--kubelet-dir"},
	} {
		s := newScene()
		c.change(s)
		var got, message string
		if condition := meta.FindStatusCondition(s.status(nil, s.host).Conditions, c.kind); condition != nil {
			got, message = fmt.Sprint(condition.Status, " ", condition.Reason), condition.Message
		}
		if got != c.want || !strings.Contains(message, c.fix) {
			t.Errorf("%s: got %q, want %q with %q in: %s", name, got, c.want, c.fix, message)
		}
	}
}

func TestACardIsOnTheOnlyNUMANode(t *testing.T) {
	s := newScene()
	s.cards.Cards = []cards.Card{{}}
	s.cpus.Nodes = []v1alpha1.NUMACores{{NUMANode: 1}}
	one := s.gpus(nil)[0].NUMANode
	s.cpus.Nodes = []v1alpha1.NUMACores{{NUMANode: 0}, {NUMANode: 1}}
	if diff := cmp.Diff([]*int32{new(int32(1)), nil}, []*int32{one, s.gpus(nil)[0].NUMANode}); diff != "" {
		t.Error(diff)
	}
}

func TestACardThatLeavesIsAnEvent(t *testing.T) {
	gpus := []v1alpha1.GPU{{UUID: "GPU-0", Healthy: true}, {UUID: "GPU-1", Healthy: true}}
	got := fmt.Sprint(newScene().notices(ownStatus{GPUs: gpus}, ownStatus{GPUs: gpus[1:]}))
	if !strings.HasPrefix(got, "[{Warning CardGone Card GPU-0 has left") || strings.Contains(got, "GPU-1") {
		t.Error(got)
	}
}

func TestModelLabel(t *testing.T) {
	for models, want := range map[string]string{"": "", "T4 T4": "T4", "T4 A100": "", "Graphics-Device-(rev/a1)": "Graphics-Device-rev-a1", "™": ""} {
		var gpus []v1alpha1.GPU
		for model := range strings.FieldsSeq(models) {
			gpus = append(gpus, v1alpha1.GPU{Model: model})
		}
		if got := modelLabel(gpus); got != want {
			t.Errorf("%s: got %q, want %q", models, got, want)
		}
	}
}

func TestSettingsAreRememberedOnlyForTheirNodeWhileItIsOptedIn(t *testing.T) {
	dir, saved := t.TempDir(), settings{Node: "n1", Pools: []v1alpha1.ResolvedPool{{Name: "default", CPUs: "0"}}}
	saveErr := saved.save(dir)
	loaded, err := loadSettings(dir, "n1")
	if diff := cmp.Diff(saved, loaded); saveErr != nil || err != nil || diff != "" {
		t.Error(saveErr, err, diff)
	}
	if _, err := loadSettings(dir, "clone"); err == nil {
		t.Error("another node took them for its own")
	}
	saveErr = settings{Node: "n1"}.save(dir)
	if loaded, _ := loadSettings(dir, "n1"); saveErr != nil || loaded.optedIn() {
		t.Error("after opting out:", saveErr, loaded)
	}
}

func TestWrongUsageNamesTheFlag(t *testing.T) {
	t.Setenv("NODE_NAME", "")
	for args, want := range map[string]string{
		"":                                    "--node-name or $NODE_NAME",
		"--node-name=A_b":                     "which no Node can have",
		"--node-name=n --health-address=8081": `--health-address is "8081"`,
		"--node-name=n --host-root=host":      `--host-root is "host"; give an absolute path`,
		"--node-name=n --interval=0s":         "--interval is 0s",
		"--node-name=n --isolation=mps":       "--isolation",
	} {
		cmd := New()
		err := errors.Join(cmd.ParseFlags(strings.Fields(args)), cmd.ValidateArgs(nil))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
