package input

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"stowage.dev/stowage/api/v1alpha1"
)

// TestMain fixes the seed of the property tests. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type folder map[string]string

// imported returns the profiles and notes, or the error, with paths relative to the folder.
func (f folder) imported(t *testing.T) (profiles []*v1alpha1.CPUProfile, messages string) {
	t.Helper()
	return f.importedAs(t, ".")
}

// importedAs gives the paths that a pattern matches in the folder.
func (f folder) importedAs(t *testing.T, pattern string) (profiles []*v1alpha1.CPUProfile, messages string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil {
		t.Fatal(err)
	}
	im, err := ReadForeign(paths, nil)
	if _, inFile := errors.AsType[*Error](err); inFile {
		return nil, "error: " + strings.ReplaceAll(err.Error(), dir+"/", "")
	} else if err != nil {
		t.Fatal(err)
	}
	for _, obj := range im.Objects {
		profiles = append(profiles, obj.(*v1alpha1.CPUProfile))
	}
	return profiles, strings.ReplaceAll(strings.Join(im.Notes.Lines(), "\n"), dir+"/", "")
}

func TestImportedProfilesSelectAsCPUPoolerDoes(t *testing.T) {
	// Some of these values are no strings to YAML, and all are to CPU-Pooler.
	keys, values := []string{"role", "zone", "example.com/role"}, []string{"edge", "yes", "010", ""}
	nodes := []labels.Set{{}}
	for _, key := range keys {
		for _, node := range nodes {
			for _, value := range append(values, "other") {
				nodes = append(nodes, labels.Merge(node, labels.Set{key: value}))
			}
		}
	}
	type poolFile struct {
		selector map[string]string
		cpu      string // that tells its pools from the others', or "" if it has none
	}
	rapid.Check(t, func(t *rapid.T) {
		files, text := map[string]poolFile{}, "apiVersion: v1\nkind: ConfigMap\ndata:\n"
		for i, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`[aB1][._]?(role|zone)?(\.yaml)?`), 1, 5, rapid.ID).Draw(t, "names") {
			f := poolFile{selector: rapid.MapOf(rapid.SampledFrom(keys), rapid.SampledFrom(values)).Draw(t, "selector")}
			text += "  poolconfig-" + name + ": |\n    nodeSelector:\n"
			for key, value := range f.selector {
				text += "      " + key + ": " + value + "\n"
			}
			if rapid.IntRange(0, 5).Draw(t, "has pools") > 0 {
				f.cpu = fmt.Sprint(i)
				text += "    pools: {default: {cpus: " + f.cpu + "}}\n"
			}
			files[name] = f
		}
		original := func(node labels.Set) []string {
			for _, name := range slices.Sorted(maps.Keys(files)) {
				for key, value := range files[name].selector {
					if node.Has(key) && node[key] == value {
						return strings.Fields(files[name].cpu)
					}
				}
			}
			return nil
		}

		im, err := ReadForeign([]string{Stdin}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		got, names := make([][]string, len(nodes)), map[string]bool{}
		for _, obj := range im.Objects {
			profile := obj.(*v1alpha1.CPUProfile)
			selector, err := metav1.LabelSelectorAsSelector(&profile.Spec.NodeSelector)
			if err != nil || names[profile.Name] {
				t.Fatalf("profile %s is repeated, or: %v", profile.Name, err)
			}
			names[profile.Name] = true
			for i, node := range nodes {
				if selector.Matches(node) {
					got[i] = append(got[i], profile.Spec.Pools[0].CPUs)
				}
			}
		}
		for i, node := range nodes {
			if want := original(node); !slices.Equal(want, got[i]) {
				t.Fatalf("node %v gets the pools %v, want %v, from:\n%s", node, got[i], want, text)
			}
		}
	})
}

func TestPoolsKeepTheirMeaningOrGetANote(t *testing.T) {
	const plain = "default:Default:0"
	for pools, want := range map[string]struct{ pools, note string }{
		"default: {cpus: 0}\n  sharedpool:\n    cpus: 2,1":                                {plain + " sharedpool:Shared:1-2", ""},
		"default: {cpus: 0}\n  exclusive: {cpus: '010, 4-5'}":                             {plain + " exclusive:Exclusive:4-5,10", ""},
		"default: {cpus: 0}\n  exclusive: {cpus: 1, hyperThreadingPolicy: multiThreaded}": {plain + " exclusive:Exclusive:1AllThreads", ""},
		"default: {cpus: 0}\n  exclusive: {cpus: 1, hyperThreadingPolicy: multithreaded}": {plain + " exclusive:Exclusive:1OneThread", `:3: hyperThreadingPolicy "multithreaded"`},
		"default: {cpus: 0, hyperThreadingPolicy: multiThreaded}":                         {plain, `:2: dropped the field "hyperThreadingPolicy"`},
		"default: {cpus: 0,1}":                                   {plain, `dropped the field "1"`},
		"default: {cpus: 0}\n  reserved: {cpus: 1}":              {plain, `:3: dropped pool "reserved"`},
		"default2: {cpus: 1}\n  default: {cpus: 0}":              {plain, `:2: dropped pool "default2"`},
		"default: {cpus: 0}\n  shared: {}":                       {plain, `"shared", which has no CPUs`},
		"shared: {cpus: 1}":                                      {"default:Default: shared:Shared:1", "other containers ran on all"},
		"default: &a {cpus: 0}\n  shared: {<<: *a}":              {plain + " shared:Shared:0", ":3: pools default and shared of poolconfig-a overlap in the CPUs 0;"},
		"default_a: {cpus: 0}\n  exclusive: {cpus: 1}\nextra: 1": {"default_a:Default:0 exclusive:Exclusive:1", `:4: dropped the field "extra"`},
	} {
		profiles, notes := folder{"poolconfig-a": "pools:\n  " + pools + "\nnodeSelector: {role: edge}"}.imported(t)
		var got []string
		for _, profile := range profiles {
			for _, pool := range profile.Spec.Pools {
				got = append(got, fmt.Sprintf("%s:%s:%s%s", pool.Name, pool.Type, pool.CPUs, pool.SMT))
			}
		}
		if strings.Join(got, " ") != want.pools || !strings.Contains(notes, want.note) || want.note == "" && notes != "" {
			t.Errorf("%s\ngot %v with the notes %q, want %+v", pools, got, notes, want)
		}
	}
}

const caasPools = "pools: {default: {cpus: 0}, shared_caas: {cpus: 1}, exclusive_caas: {cpus: 2}}\nnodeSelector: {role: edge}\n"

func TestAMappingsNamesBecomeAliases(t *testing.T) {
	profiles, notes := folder{
		"poolconfig-a.yaml": caasPools,
		"poolconfig-b":      "pools: {default: {cpus: 0}}\nnodeSelector: {role: core}",
		"old.yaml":          caasPools,
		"caas.yaml": "registry: '{{ host }}:5000'\npools: {dhcp: 1}\ncaas:\n  cpu_allocation_mapping:\n    caas_exclusive: {pool_name: exclusive_caas}\n" +
			"    caas_default: {pool_name: default}\n    shared_caas: {pool_name: shared_caas}\n",
	}.imported(t)
	got := map[string][]string{}
	for _, profile := range profiles {
		for _, pool := range profile.Spec.Pools {
			got[profile.Name+"/"+pool.Name] = pool.Aliases
		}
	}
	want := map[string][]string{"a/default": {"caas_default"}, "a/exclusive_caas": {"caas_exclusive"}, "a/shared_caas": nil, "b/default": {"caas_default"}}
	if diff := cmp.Diff(want, got); diff != "" || !strings.HasPrefix(notes, "old.yaml:1: skipped the pools of old.yaml") {
		t.Errorf("notes %q (-want +got):\n%s", notes, diff)
	}
}

func (f folder) asConfigMap() folder {
	text := "apiVersion: v1\nkind: ConfigMap\ndata:\n"
	for name, content := range f {
		text += fmt.Sprintf("  %s: %q\n", name, content)
	}
	return folder{"cm.yaml": text}
}

func TestAFolderItsFilesAndAConfigMapImportAlike(t *testing.T) {
	const (
		mapping = "cpu_allocation_mapping: {caas_shared: {pool_name: shared_caas}}\n"
		other   = "pools: {default: {cpus: 7}}\nnodeSelector: {role: edge}\n"
	)
	for name, c := range map[string]struct {
		files      folder
		want, note string
	}{
		"an empty file":                {folder{"poolconfig-a": caasPools, "poolconfig-b": ""}, "a[]", "poolconfig-b, which selects no node"},
		"only a comment":               {folder{"poolconfig-a": caasPools, "poolconfig-b": "# later\n"}, "a[]", "poolconfig-b, which selects no node"},
		"an empty first document":      {folder{"poolconfig-a": "---\n---\n" + caasPools}, "", "poolconfig-a, which selects no node"},
		"a second document":            {folder{"poolconfig-a": caasPools + "---\n" + other}, "a[]", "all but the first YAML document of poolconfig-a"},
		"a faulty second document":     {folder{"poolconfig-a": caasPools + "---\na: b: c"}, "a[]", "all but the first YAML document of poolconfig-a"},
		"a closing separator":          {folder{"poolconfig-a": caasPools + "---\n"}, "a[]", ""},
		"a mapping among the pools":    {folder{"poolconfig-a": caasPools + mapping}, "a[caas_shared]", ""},
		"a mapping beside them":        {folder{"poolconfig-a": caasPools, "caas.yaml": mapping}, "a[caas_shared]", ""},
		"a copy of the mapping":        {folder{"poolconfig-a": caasPools + mapping, "caas.yaml": mapping}, "a[caas_shared]", ""},
		"an old file that sorts first": {folder{"poolconfig-a": caasPools, "old-poolconfig-a.yaml": other}, "a[]", "old-poolconfig-a.yaml, which CPU-Pooler does not read"},
	} {
		for form, given := range map[string]folder{".": c.files, "*": c.files, "cm.yaml": c.files.asConfigMap()} {
			profiles, notes := given.importedAs(t, form)
			got := ""
			for _, profile := range profiles {
				got += fmt.Sprint(profile.Name, profile.Spec.Pools[len(profile.Spec.Pools)-1].Aliases)
			}
			if got != c.want || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("%s, as %s: got %q with the notes %q, want %q and %q", name, form, got, notes, c.want, c.note)
			}
		}
	}
	profiles, notes := folder{"edge.yaml": caasPools + "---\n" + other}.importedAs(t, "*")
	if len(profiles) != 1 || !strings.Contains(notes, "edge.yaml:4: skipped all but the first") {
		t.Errorf("a file of another name, alone: got %v with the notes %q", profiles, notes)
	}
}

func TestFaultsInPoolsAndMappingsAreLocated(t *testing.T) {
	mapping := func(entries string) folder {
		return folder{"poolconfig-a": caasPools, "caas.yaml": "other: 1\ncpu_allocation_mapping:\n  " + entries}
	}
	pools := func(entries string) folder { return folder{"poolconfig-a": "pools:\n  " + entries} }
	inConfigMap := func(text string) folder {
		return folder{"cm.yaml": "apiVersion: v1\nkind: ConfigMap\ndata:\n  poolconfig-a: |\n    " + text, "poolconfig-a": caasPools}
	}
	var many string
	for i := range v1alpha1.MaxCPUPools {
		many += fmt.Sprintf("shared%d: {cpus: %[1]d}\n  ", i)
	}
	for want, files := range map[string]folder{
		"caas.yaml:4: a is also at caas.yaml:3":               mapping("a: {pool_name: default}\n  a: {pool_name: shared_caas}"),
		"caas.yaml:5: a is also at caas.yaml:3":               mapping("a: {pool_name: default}\ncpu_allocation_mapping:\n  a: {pool_name: shared_caas}"),
		"caas.yaml:4: a is a duplicate name for pool default": mapping("b: {pool_name: default}\n  a: {pool_name: default}"),
		`caas.yaml:3: a maps to the unknown pool "none"; the`: mapping("a: {pool_name: none}"),
		`caas.yaml:1: a maps to the unknown pool "none", and`: {"caas.yaml": "cpu_allocation_mapping: {a: {pool_name: none}}"},
		"caas.yaml:2: cpu_allocation_mapping must be a map":   mapping("- a"),
		"caas.yaml:3: a must be a map, with":                  mapping("a: default"),
		"caas.yaml:3: a must be a map with a pool_name":       mapping("a:"),
		"caas.yaml:3: shared_caas is a pool's name":           mapping("shared_caas: {pool_name: default}"),
		`caas.yaml:3: "a b" cannot be a pool's alias`:         mapping("a b: {pool_name: default}"),
		`poolconfig-a:2: cpus: "4 5" is not a CPU list`:       pools("shared: {cpus: 4 5}"),
		`poolconfig-a:2: cpus: "0-99999999999" is not`:        pools("shared: {cpus: 0-99999999999}"),
		`poolconfig-a:2: cpus: invalid range "7-4"`:           pools("shared: {cpus: 7-4}"),
		"poolconfig-a:2: cpus must be one value":              pools("shared: {cpus: [4, 5]}"),
		"poolconfig-a:2: shared must be a map":                pools("shared: 4-5"),
		"poolconfig-a:3: shared is also at poolconfig-a:2":    pools("shared: {cpus: 1}\n  shared: {cpus: 2}"),
		`poolconfig-a:2: "shared_" cannot be a pool's name`:   pools("shared_: {cpus: 1}"),
		"poolconfig-a:1: a CPUProfile can have 16 pools":      pools(many),
		"poolconfig-a:2: the alias contains itself":           pools("shared: &a {<<: *a}"),
		"cm.yaml:6: not valid YAML":                           inConfigMap("pools: {}\n    a: b: c"),
		"cm.yaml:6: nodeSelector must be a map":               inConfigMap("pools: {}\n    nodeSelector: edge"),
		"poolconfig-a:1: poolconfig-a is also at cm.yaml:5":   inConfigMap("pools: {}"),
	} {
		if _, got := files.imported(t); !strings.HasPrefix(got, "error: "+want) {
			t.Errorf("got %q, want the error %q", got, want)
		}
	}
}

func TestANamespaceMayBeCalledPools(t *testing.T) {
	im, err := ReadForeign([]string{Stdin}, strings.NewReader(`{"pools": {"pool": ["east"], "quota": {"T4": 1}}}`))
	if err != nil || len(im.Objects) != 1 || im.Objects[0].GetNamespace() != "pools" {
		t.Errorf("got %v, %v; want its quota", im, err)
	}
}
