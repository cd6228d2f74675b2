package input

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Imported is another system's configuration as Stowage's resources.
type Imported struct {
	// Objects are GPUQuotas, CPUProfiles, schedulers' ConfigMaps, and Rollouts with the Secrets that they pull images with.
	Objects []client.Object
	// Notes says what was skipped, or will behave differently.
	Notes Notes

	recognized  bool
	otherKind   string
	policies    int
	namespaces  map[string]Position
	deployments map[client.ObjectKey]Position
	poolConfigs map[string]*poolConfig
	strays      []strayPools
	aliases     []poolAlias
}

// ReadForeign reads the configuration of gpu-quota-admission and of CPU-Pooler and scheduler
// Policies, as ConfigMaps or as the files inside them, and the deployments of BCS.
func ReadForeign(paths []string, stdin io.Reader) (*Imported, error) {
	im := &Imported{Notes: Notes{}, namespaces: map[string]Position{}, deployments: map[client.ObjectKey]Position{}, poolConfigs: map[string]*poolConfig{}}
	files, err := readFiles(paths, stdin, im.Notes, poolConfigPrefix, policyKey)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := im.addFile(f); err != nil {
			return nil, err
		}
	}
	if err := im.addStrays(); err != nil {
		return nil, err
	}
	if !im.recognized {
		but := ""
		if im.otherKind != "" {
			but = fmt.Sprintf(", only the kind %q", im.otherKind)
		}
		return nil, files[0].at(1).errorf("found nothing to import%s; give a BCS deployment, a scheduler Policy, a ConfigMap that has the key %s or keys named %s*, or what such keys hold",
			but, legacyQuotaKey, poolConfigPrefix)
	}
	if err := im.applyAliases(); err != nil {
		return nil, err
	}
	im.addProfiles()
	return im, nil
}

func (im *Imported) addFile(f file) error {
	if name := filepath.Base(f.name); isPoolFile(name) && !beginsWithObject(f) {
		return im.addPoolFile(name, f.text, f.at)
	}
	return eachRoot(f, func(root *yaml.Node) error { return im.addRoot(f, root) })
}

func isObject(root *yaml.Node) bool {
	return child(root, "kind") != nil || child(root, "apiVersion") != nil
}

func beginsWithObject(f file) (begins bool) {
	_ = eachRoot(f, func(root *yaml.Node) error { // a fault shows when the file is read in earnest
		begins = isObject(root)
		return io.EOF
	})
	return begins
}

// addRoot takes CPU-Pooler's files as they are written, since to CPU-Pooler a bare yes is a word.
func (im *Imported) addRoot(f file, root *yaml.Node) error {
	if isDeployment(root) {
		return im.addDeployment(document{file: f, root: root})
	}
	if root.Kind == yaml.MappingNode && !isObject(root) {
		mappings := findMappings(root)
		if err := im.addMappings(mappings, f.at); err != nil {
			return err
		}
		switch {
		case len(mappings) > 0 && (child(root, poolsKey) == nil || child(root, selectorKey) == nil):
			return nil
		case looksLikePoolConfig(root):
			im.strays = append(im.strays, strayPools{filepath.Base(f.name), f, root})
			return nil
		}
	}
	readAsKubectl(root)
	return document{file: f, root: root}.expand(im.addDocument)
}

func (im *Imported) addDocument(d document) error {
	if text := policyText(d.root); text != nil {
		return im.addPolicy(text, d.at())
	}
	switch {
	case d.kind == "" && d.apiVersion != "":
		return d.at().errorf("the object has an apiVersion but no kind")
	case d.kind == "":
		return im.addLegacyQuotas(d.root, d.file.at)
	case d.kind != "ConfigMap":
		im.otherKind = d.kind
		im.Notes.add(d.at(), "skipped an object of kind "+d.kind)
		return nil
	}
	return im.addConfigMap(d)
}

func (im *Imported) addConfigMap(d document) error {
	configMap, err := decode[corev1.ConfigMap](d)
	if err != nil {
		return err
	}
	keys := slices.Sorted(maps.Keys(configMap.Data))
	ofPooler, used := slices.ContainsFunc(keys, isPoolFile), false
	for _, key := range keys {
		switch text := configMap.Data[key]; {
		case key == legacyQuotaKey:
			used, err = true, im.addEmbeddedQuotas(d, text)
		case isPoolFile(key):
			used, err = true, im.addPoolFile(key, []byte(text), embedded(d, key))
		case key == policyKey || isPolicy([]byte(text)):
			used, err = true, im.addPolicy([]byte(text), d.at("data", key))
		default:
			if mappings := im.mappingsUnder(key, text, embedded(d, key)); len(mappings) > 0 {
				used, err = true, im.addMappings(mappings, embedded(d, key))
			} else if ofPooler {
				im.Notes.add(d.at("data", key), "skipped the key "+key+", which CPU-Pooler does not read")
			}
		}
		if err != nil {
			return err
		}
	}
	if !used {
		im.Notes.add(d.at(), "skipped a ConfigMap without a scheduler Policy, the key "+legacyQuotaKey+" or keys named "+poolConfigPrefix+"*")
	}
	for key := range configMap.BinaryData {
		if isPoolFile(key) || key == policyKey || key == legacyQuotaKey {
			im.Notes.add(d.at("binaryData", key), "skipped the key "+key+", which is not text; save it in UTF-8")
		}
	}
	return nil
}

// embedded locates the text under a ConfigMap's key.
func embedded(d document, key string) locator {
	start := d.at("data", key)
	// Only a literal block keeps the lines of its text.
	if value := d.value("data", key); value != nil && value.Style == yaml.LiteralStyle {
		return func(line int) Position { return d.file.at(start.Line + line) }
	}
	return func(int) Position { return start }
}
