package hostconfig

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"
)

const repository = "../../../"

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(repository + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// listing returns the manual's code block for a file.
func listing(t *testing.T, path string) string {
	t.Helper()
	_, rest, found := strings.Cut(read(t, "docs/node-setup.md"), "\n# "+path+"\n")
	if !found {
		t.Fatalf("the manual has no listing of %s", path)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// settingsOf returns a line "table > key = value" for each setting.
func settingsOf(t *testing.T, text string, unmarshal func([]byte, any) error) (settings []string) {
	t.Helper()
	var walk func(prefix string, table map[string]any)
	walk = func(prefix string, table map[string]any) {
		for key, value := range table {
			if inner, ok := value.(map[string]any); ok {
				walk(prefix+" > "+key, inner)
			} else {
				settings = append(settings, fmt.Sprintf("%s > %s = %v", prefix, key, value))
			}
		}
	}
	var root map[string]any
	if err := unmarshal([]byte(text), &root); err != nil {
		t.Fatal(err)
	}
	walk("", root)
	return settings
}

func TestTheManualHasTheRealNodesSettings(t *testing.T) {
	const node = "test/realnode/testdata/node"
	fromYAML := func(data []byte, into any) error { return yaml.Unmarshal(data, into) }
	manual := slices.Concat(settingsOf(t, listing(t, Containerd.Config), toml.Unmarshal), settingsOf(t, listing(t, "/var/lib/kubelet/config.yaml"), fromYAML))
	suite := slices.Concat(settingsOf(t, read(t, node+Containerd.Config), toml.Unmarshal), settingsOf(t, read(t, node+"/etc/kubernetes/kubelet.yaml"), fromYAML))
	for _, setting := range manual {
		if !slices.Contains(suite, setting) {
			t.Errorf("the suite does not run with the manual's%s", setting)
		}
	}

	suite = slices.DeleteFunc(suite, func(setting string) bool { return slices.Contains(manual, setting) })
	_, quirks, _ := strings.Cut(read(t, "docs/real-node.md"), "## What only the suite sets")
	for _, cell := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(quirks, -1) {
		for key := range strings.SplitSeq(cell[1], "`, `") {
			before := len(suite)
			if suite = slices.DeleteFunc(suite, func(setting string) bool { return strings.Contains(setting, "> "+key+" ") }); len(suite) == before {
				t.Errorf("the manual says that the suite sets %s, and it does not", key)
			}
		}
	}
	for _, setting := range suite {
		t.Errorf("the manual neither recommends nor explains the suite's%s", setting)
	}
}

func TestTheManualsSettingsSatisfyTheAgent(t *testing.T) {
	for runtime, path := range map[Runtime]string{Containerd: Containerd.Config, CRIO: CRIO.Config + ".d/50-stowage.conf"} {
		if got, err := (files{path: listing(t, path)}).host(t).Validator(runtime, runtime.Config); err != nil || !got.Enabled || got.Tolerate != "" {
			t.Errorf("%s: got %+v and %v", runtime.Name, got, err)
		}
	}
}
