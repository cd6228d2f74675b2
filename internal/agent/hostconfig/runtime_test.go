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
