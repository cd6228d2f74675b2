package hostconfig

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// files maps paths to contents. "->" begins a link.
type files map[string]string

func (f files) host(t *testing.T) Host {
	tree := fstest.MapFS{}
	for path, content := range f {
		file := &fstest.MapFile{Data: []byte(content)}
		if target, ok := strings.CutPrefix(content, "->"); ok {
			file = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
		tree[path[1:]] = file
	}
	root := t.TempDir()
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return Host(root)
}

func (r Runtime) setting(key string, value any) string {
	return fmt.Sprintf("%s\n%s = %#v\n", r.Table, key, value)
}

func TestValidator(t *testing.T) {
	const main, first, second = "/etc/containerd/config.toml", "/etc/containerd/conf.d/1.toml", "/etc/containerd/conf.d/2.toml"
	const crioDropIn = "/etc/crio/crio.conf.d/10-nri.conf"
	on, off := Containerd.setting(Containerd.EnableKey, true), Containerd.setting(Containerd.EnableKey, false)
	for name, c := range map[string]struct {
		runtime Runtime
		files   files
		want    Validator
	}{
		"not mentioned":        {Containerd, files{main: "version = 3"}, Validator{EnabledIn: main}},
		"in a comment":         {Containerd, files{main: Containerd.Table + "\n# enable = true"}, Validator{EnabledIn: main}},
		"enabled":              {Containerd, files{main: on}, Validator{Enabled: true, EnabledIn: main}},
		"spelled another way":  {Containerd, files{main: "[plugins.'io.containerd.nri.v1.nri']\r\n\tdefault_validator = {enable=true}\r\n"}, Validator{Enabled: true, EnabledIn: main}},
		"behind a link":        {Containerd, files{main: "->/opt/config.toml", "/opt/config.toml": on}, Validator{Enabled: true, EnabledIn: main}},
		"a file not imported":  {Containerd, files{main: "", first: on}, Validator{EnabledIn: main}},
		"an import wins":       {Containerd, files{main: "imports = ['conf.d/1.toml']\n" + on, first: off}, Validator{EnabledIn: first}},
		"the last import wins": {Containerd, files{main: "imports = ['/etc/containerd/conf.d/*.toml', '/none/*']", first: off, second: on}, Validator{Enabled: true, EnabledIn: second}},
		"imports in a circle":  {Containerd, files{main: "imports = ['conf.d/1.toml']\n" + off, first: "imports = ['../config.toml']\n" + on}, Validator{Enabled: true, EnabledIn: first}},
		"keys are merged": {Containerd, files{main: "imports = ['*.d/*.toml']\n" + on, first: Containerd.setting(Containerd.TolerateKey, "skip")},
			Validator{Enabled: true, EnabledIn: main, Tolerate: "skip", TolerateIn: first}},
		"CRI-O with only drop-ins": {CRIO, files{crioDropIn: CRIO.setting(CRIO.EnableKey, true)}, Validator{Enabled: true, EnabledIn: crioDropIn}},
		"CRI-O that tolerates":     {CRIO, files{CRIO.Config: CRIO.setting(CRIO.TolerateKey, "skip")}, Validator{EnabledIn: CRIO.Config, Tolerate: "skip", TolerateIn: CRIO.Config}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.files.host(t).Validator(c.runtime, c.runtime.Config)
			if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(Validator{}, "Written")); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func TestCDIHiddenBy(t *testing.T) {
	const main, dropIn = "/etc/containerd/config.toml", "/etc/crio/crio.conf.d/10-cdi.conf"
	const dirs = "[plugins.'io.containerd.cri.v1.runtime']\ncdi_spec_dirs = "
	for name, c := range map[string]struct {
		runtime Runtime
		files   files
		want    string
	}{
		"the default":           {Containerd, files{main: "version = 3"}, ""},
		"listed":                {Containerd, files{main: dirs + "['/etc/cdi', '/var/run/cdi/']"}, ""},
		"listed behind a link":  {Containerd, files{main: dirs + "['/run/cdi']", "/var/run": "->/run"}, ""},
		"listed in an import":   {Containerd, files{main: "imports = ['/more.toml']\n" + dirs + "['/etc/cdi']", "/more.toml": dirs + "['/var/run/cdi']"}, ""},
		"left out":              {Containerd, files{main: dirs + "['/etc/cdi']"}, main},
		"left out in version 2": {Containerd, files{main: "[plugins.'io.containerd.grpc.v1.cri']\ncdi_spec_dirs = ['/etc/cdi']"}, main},
		"left out by CRI-O":     {CRIO, files{dropIn: "[crio.runtime]\ncdi_spec_dirs = ['/etc/cdi']"}, dropIn},
	} {
		if got, err := c.files.host(t).CDIHiddenBy(c.runtime, c.runtime.Config, "/var/run/cdi"); got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAConfigurationThatCannotBeReadIsNotTakenForOff(t *testing.T) {
	for want, files := range map[string]files{
		"config.toml: no such file":     {},
		"gone.toml: no such file":       {Containerd.Config: "imports = ['gone.toml']"},
		"/etc/containerd/config.toml:2": {Containerd.Config: Containerd.setting(Containerd.EnableKey, "true")},
	} {
		if _, err := files.host(t).Validator(Containerd, Containerd.Config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCPUManagerPolicy(t *testing.T) {
	for content, want := range map[string]string{
		`{"policyName":"static","defaultCpuSet":"0-3","checksum":1}`: "static <nil>",
		`{"policyName":"none","defaultCpuSet":"","checksum":1}`:      "none <nil>",
		`{}`: " /kubelet/cpu_manager_state names no policy",
	} {
		policy, err := files{"/kubelet/cpu_manager_state": content}.host(t).CPUManagerPolicy("/kubelet")
		if got := fmt.Sprint(policy, " ", err); got != want {
			t.Errorf("%s: got %q, want %q", content, got, want)
		}
	}
}

func TestImportsThatBranchForEverAreRefused(t *testing.T) {
	host := files{Containerd.Config: "imports = ['a/config.toml', 'b/config.toml']", "/etc/containerd/a": "->.", "/etc/containerd/b": "->."}.host(t)
	if _, err := host.Validator(Containerd, Containerd.Config); !strings.Contains(fmt.Sprint(err), "more than 1000 files") {
		t.Errorf("got %v", err)
	}
}

// Whatever the main file holds, a drop-in has the last word, and a fault is an error.
func FuzzRuntimeConfig(f *testing.F) {
	f.Add(CRIO.setting(CRIO.EnableKey, false), true)
	f.Add(CRIO.setting(CRIO.TolerateKey, "skip")+"[crio.runtime]\ncdi_spec_dirs = ['/etc/cdi', '../..']", false)
	f.Add("imports = ['*.d/*', 'crio.conf']\n"+Containerd.setting(Containerd.EnableKey, true), true)
	f.Add("imports = ['[*']", true)
	f.Add("crio = 1", false)
	f.Fuzz(func(t *testing.T, main string, enabled bool) {
		const dropIn, specs = "/etc/crio/crio.conf.d/nri.conf", "/var/run/cdi"
		host := files{
			CRIO.Config: "\n" + main, // which is then no link
			dropIn:      CRIO.setting(CRIO.EnableKey, enabled) + "[crio.runtime]\ncdi_spec_dirs = ['" + specs + "']",
		}.host(t)
		got, err := host.Validator(CRIO, CRIO.Config)
		if err == nil && (got.EnabledIn != dropIn || got.Enabled != enabled) {
			t.Errorf("the drop-in says %t, and the result is %+v", enabled, got)
		}
		if hiddenBy, err := host.CDIHiddenBy(CRIO, CRIO.Config, specs); err == nil && hiddenBy != "" {
			t.Errorf("%s is said to hide a directory that the drop-in lists", hiddenBy)
		}
	})
}

func FuzzCPUManagerPolicy(f *testing.F) {
	for _, seed := range []string{`{"policyName":"static","defaultCpuSet":"0-3","checksum":1}`, `{"policyName":""}`, `{"policyName":`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, state string) {
		const path = "/kubelet/" + CPUManagerState
		policy, err := files{path: " " + state}.host(t).CPUManagerPolicy("/kubelet")
		if (policy == "") != strings.Contains(fmt.Sprint(err), path) {
			t.Errorf("want a policy, or an error that names the file; got %q and %v", policy, err)
		}
	})
}
