package input

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"stowage.dev/stowage/internal/textfile"
)

const laterDocuments = "skipped all but the first YAML document of "

func isPoolFile(name string) bool { return strings.HasPrefix(name, poolConfigPrefix) }

// addPoolFile reads a file or a ConfigMap's key as CPU-Pooler does: only its first document, which may be empty.
func (im *Imported) addPoolFile(name string, text []byte, at locator) error {
	var root *yaml.Node
	for next, err := range textfile.Documents(text) {
		if root == nil {
			if err != nil {
				return at.fault(err)
			}
			root = next
		} else if err != nil || !isNull(next) {
			im.Notes.add(at(cmp.Or(next, root).Line), laterDocuments+name+", as CPU-Pooler does")
			break
		}
	}
	root = cmp.Or(root, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1})
	if err := im.addMappings(findMappings(root), at); err != nil {
		return err
	}
	return im.addPoolConfig(name, root, at)
}

// strayPools is a pool configuration under a name that CPU-Pooler does not read.
type strayPools struct {
	name string
	file file
	root *yaml.Node
}

// addStrays takes those that the user has named, unless there are real ones whose nodes they could take.
func (im *Imported) addStrays() error {
	hasReal := slices.ContainsFunc(slices.Collect(maps.Keys(im.poolConfigs)), isPoolFile)
	for _, stray := range im.strays {
		here := stray.file.at(stray.root.Line)
		switch first := im.poolConfigs[stray.name]; {
		case hasReal || stray.file.inFolder:
			im.Notes.add(here, "skipped the pools of "+stray.name+", which CPU-Pooler does not read, since it is not named "+poolConfigPrefix+"*")
		case first != nil && first.at.File == here.File && first.at != here:
			im.Notes.add(here, laterDocuments+stray.name+" that has pools")
		default:
			if err := im.addPoolConfig(stray.name, stray.root, stray.file.at); err != nil {
				return err
			}
		}
	}
	return nil
}
