package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	// mappingKey holds Akraino REC's names for CPU-Pooler's pools.
	mappingKey     = "cpu_allocation_mapping"
	mappingExample = "caas_shared: {pool_name: shared_caas}"
)

type poolAlias struct {
	name, pool string
	at         Position
}

// findMappings looks at any depth, since the mapping comes within larger files.
func findMappings(node *yaml.Node) (found []entry) {
	for _, e := range entriesOf(node) {
		if e.key == mappingKey {
			e.value = resolved(e.value)
			found = append(found, e)
		} else {
			found = append(found, findMappings(e.value)...)
		}
	}
	return found
}

// mappingsUnder looks in a ConfigMap's key, which may hold anything.
func (im *Imported) mappingsUnder(key, text string, at locator) (found []entry) {
	if key != mappingKey && !strings.Contains(text, mappingKey) {
		return nil
	}
	err := eachRoot(file{text: []byte(text)}, func(root *yaml.Node) error {
		inside := findMappings(root)
		if len(inside) == 0 && key == mappingKey {
			inside = []entry{{key: key, line: root.Line, value: root}}
		}
		found = append(found, inside...)
		return nil
	})
	if fault, ok := errors.AsType[*Error](err); ok {
		im.Notes.add(at(fault.Line), "could not look for a "+mappingKey+" in all of the key "+key+": "+fault.Cause)
	}
	return found
}

func (im *Imported) addMappings(mappings []entry, at locator) error {
	for _, mapping := range mappings {
		if err := im.addMapping(mapping, at); err != nil {
			return err
		}
	}
	return nil
}

func (im *Imported) addMapping(mapping entry, at locator) error {
	im.recognized = true
	if mapping.value.Kind != yaml.MappingNode {
		return at(mapping.line).errorf("%s must be a map, with entries such as %s", mappingKey, mappingExample)
	}
	fields, err := fieldsOf(mapping, at, mappingExample)
	if err != nil {
		return err
	}
	slices.SortStableFunc(fields, func(a, b entry) int { return cmp.Compare(a.line, b.line) })
	for _, field := range fields {
		alias := poolAlias{name: field.key, at: at(field.line)}
		if alias.pool, err = im.poolNameOf(field, at); err != nil {
			return err
		} else if !isPoolName(alias.name) {
			return alias.at.errorf("%q cannot be a pool's alias; %s", alias.name, poolNameRule)
		}
		// Each pool file may carry a copy of the mapping.
		if slices.ContainsFunc(im.aliases, func(other poolAlias) bool { return other.name == alias.name && other.pool == alias.pool }) {
			continue
		}
		for _, other := range im.aliases {
			if other.name == alias.name {
				return alias.at.errorf("%s is also at %s; keep one of the duplicates", alias.name, other.at)
			} else if other.pool == alias.pool {
				return alias.at.errorf("%s is a duplicate name for pool %s, which %s at %s maps to already; keep one, so that the pool has one name to map back to",
					alias.name, alias.pool, other.name, other.at)
			}
		}
		im.aliases = append(im.aliases, alias)
	}
	return nil
}

func (im *Imported) poolNameOf(allocation entry, at locator) (name string, _ error) {
	fields, err := fieldsOf(allocation, at, "pool_name: shared_caas")
	for i := 0; i < len(fields) && err == nil; i++ {
		if fields[i].key == "pool_name" {
			name, err = textOf(fields[i], at, "shared_caas")
		} else {
			im.Notes.add(at(fields[i].line), fmt.Sprintf("dropped the field %q of an entry of %s", fields[i].key, mappingKey))
		}
	}
	if err == nil && name == "" {
		err = at(allocation.line).errorf("%s must be a map with a pool_name, as in %s", allocation.key, mappingExample)
	}
	return name, err
}

// applyAliases gives each pool its alias, in every file that has the pool.
func (im *Imported) applyAliases() error {
	var known []string
	for _, config := range im.poolConfigs {
		known = append(known, config.names...)
		for _, pool := range config.pools { // a default pool may have been added
			known = append(known, pool.Name)
		}
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for _, alias := range im.aliases {
		switch {
		case len(known) == 0:
			return alias.at.errorf("%s maps to the unknown pool %q, and no pool was found at all; give a ConfigMap with %s* keys, or such files, too%s",
				alias.name, alias.pool, poolConfigPrefix, im.Notes.indented())
		case !slices.Contains(known, alias.pool):
			return alias.at.errorf("%s maps to the unknown pool %q; the pools are %q", alias.name, alias.pool, known)
		case alias.name == alias.pool:
			continue
		case slices.Contains(known, alias.name):
			return alias.at.errorf("%s is a pool's name, so it cannot also stand for pool %s; rename one", alias.name, alias.pool)
		}
		applied := false
		for _, config := range im.poolConfigs {
			if i := slices.IndexFunc(config.pools, func(pool v1alpha1.CPUPool) bool { return pool.Name == alias.pool }); i >= 0 {
				config.pools[i].Aliases, applied = []string{alias.name}, true
			}
		}
		if !applied {
			im.Notes.add(alias.at, "dropped the alias "+alias.name+" together with its pool")
		}
	}
	return nil
}
