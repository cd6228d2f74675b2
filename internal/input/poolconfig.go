package input

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

const (
	poolConfigPrefix = "poolconfig-"
	poolsKey         = "pools"
	selectorKey      = "nodeSelector"
	// defaultPool begins the name of the pool that CPU-Pooler runs other containers in.
	defaultPool = "default"
	// longestCPUList is what the schema of a CPUProfile accepts.
	longestCPUList = 4096
)

// poolConfig is one of CPU-Pooler's files.
type poolConfig struct {
	name string
	at   Position
	// Any one of the labels selects the file.
	labels []label
	pools  []v1alpha1.CPUPool
	// names has those of dropped pools too.
	names []string
}

type label struct {
	key, value string
	at         Position
}

// looksLikePoolConfig tells one from the quotas of a namespace called "pools".
func looksLikePoolConfig(root *yaml.Node) bool {
	pools := child(root, poolsKey)
	return child(root, selectorKey) != nil || pools != nil && slices.ContainsFunc(entriesOf(pools), func(e entry) bool {
		return !strings.EqualFold(e.key, "quota") && !strings.EqualFold(e.key, "pool")
	})
}

func (im *Imported) addPoolConfig(name string, root *yaml.Node, at locator) error {
	config := &poolConfig{name: name, at: at(root.Line)}
	if first, repeated := im.poolConfigs[name]; repeated {
		return config.at.errorf("%s is also at %s; the names decide the order, so give each pool configuration in a file of its own name", name, first.at)
	}
	im.recognized, im.poolConfigs[name] = true, config
	fields, err := fieldsOf(entry{key: name, line: root.Line, value: root}, at, "pools: and nodeSelector:")
	for i := 0; i < len(fields) && err == nil; i++ {
		switch field := fields[i]; field.key {
		case poolsKey:
			err = im.readPools(config, field, at)
		case selectorKey:
			err = im.readLabels(config, field, at)
		case mappingKey:
		default:
			im.ignored(field, at)
		}
	}
	return err
}

func (im *Imported) ignored(field entry, at locator) {
	im.Notes.add(at(field.line), fmt.Sprintf("dropped the field %q, which CPU-Pooler ignores", field.key))
}

func (im *Imported) readLabels(config *poolConfig, selector entry, at locator) error {
	fields, err := fieldsOf(selector, at, "role: edge")
	if err != nil {
		return err
	}
	for _, field := range fields {
		value, err := textOf(field, at, "edge")
		if err != nil {
			return err
		} else if len(validation.IsQualifiedName(field.key))+len(validation.IsValidLabelValue(value)) > 0 {
			im.Notes.add(at(field.line), fmt.Sprintf("dropped the label %q, which no node can have", field.key+"="+value))
			continue
		}
		config.labels = append(config.labels, label{field.key, value, at(field.line)})
	}
	return nil
}

func (im *Imported) readPools(config *poolConfig, pools entry, at locator) error {
	fields, err := fieldsOf(pools, at, `default: {cpus: "0-1"}`)
	if err != nil {
		return err
	}
	var kept []cpuset.CPUSet
	hasDefault := false
	for _, field := range fields {
		here := at(field.line)
		pool, cpus, err := im.readPool(field, at)
		if err != nil {
			return err
		}
		config.names = append(config.names, pool.Name)
		switch isDefault := pool.Type == v1alpha1.PoolDefault; {
		case isDefault && !strings.HasPrefix(pool.Name, defaultPool):
			im.Notes.add(here, fmt.Sprintf("dropped pool %q, which CPU-Pooler never uses: its name begins with none of exclusive, shared and default", pool.Name))
		case isDefault && hasDefault:
			im.Notes.add(here, fmt.Sprintf("dropped pool %q: of several default pools CPU-Pooler picks any, and the first by name is kept", pool.Name))
		case !isDefault && cpus.IsEmpty():
			im.Notes.add(here, fmt.Sprintf("dropped pool %q, which has no CPUs", pool.Name))
		case !isPoolName(pool.Name):
			return here.errorf("%q cannot be a pool's name; %s", pool.Name, poolNameRule)
		default:
			for i, other := range kept {
				if both := other.Intersection(cpus); !both.IsEmpty() {
					im.Notes.add(here, fmt.Sprintf("pools %s and %s of %s overlap in the CPUs %s; Stowage will not apply the profile until one gives them up",
						config.pools[i].Name, pool.Name, config.name, both))
				}
			}
			config.pools, kept, hasDefault = append(config.pools, pool), append(kept, cpus), hasDefault || isDefault
		}
	}
	if !hasDefault && len(config.pools) > 0 {
		config.pools = slices.Insert(config.pools, 0, v1alpha1.CPUPool{Name: defaultPool, Type: v1alpha1.PoolDefault})
	}
	if len(config.pools) > v1alpha1.MaxCPUPools {
		return at(pools.line).errorf("a CPUProfile can have %d pools at most, the default one included; merge some", v1alpha1.MaxCPUPools)
	} else if len(config.pools) > 0 && config.pools[0].CPUs == "" { // default sorts before exclusive and shared
		im.Notes.add(at(pools.line), config.name+" gives no default pool any CPUs, so other containers ran on all; they will run on those that no pool has")
	}
	return nil
}

const poolNameRule = "use up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end"

func isPoolName(name string) bool { return name != "" && len(validation.IsValidLabelValue(name)) == 0 }

func (im *Imported) readPool(named entry, at locator) (pool v1alpha1.CPUPool, cpus cpuset.CPUSet, _ error) {
	pool = v1alpha1.CPUPool{Name: named.key, Type: v1alpha1.PoolDefault}
	if strings.HasPrefix(pool.Name, "exclusive") {
		pool.Type = v1alpha1.PoolExclusive
	} else if strings.HasPrefix(pool.Name, "shared") {
		pool.Type = v1alpha1.PoolShared
	}
	fields, err := fieldsOf(named, at, `cpus: "4-7,10"`)
	for i := 0; i < len(fields) && err == nil; i++ {
		switch field := fields[i]; {
		case field.key == "cpus":
			cpus, err = readCPUs(field, at)
		case field.key == "hyperThreadingPolicy" && pool.Type == v1alpha1.PoolExclusive:
			pool.SMT, err = im.readSMT(field, at)
		default:
			im.ignored(field, at)
		}
	}
	pool.CPUs = cpus.String()
	return pool, cpus, err
}

func readCPUs(field entry, at locator) (cpuset.CPUSet, error) {
	text, err := textOf(field, at, `"4-7,10"`)
	if err != nil || text == "" {
		return cpuset.New(), err
	}
	ranges := strings.Split(text, ",")
	for i := range ranges {
		ranges[i] = strings.TrimSpace(ranges[i])
	}
	cpus, err := request.ParseCPUs(strings.Join(ranges, ","))
	if err != nil {
		return cpus, at(field.line).errorf("cpus: %v", err)
	} else if len(cpus.String()) > longestCPUList {
		return cpus, at(field.line).errorf("cpus: a CPUProfile takes a list of %d characters at most; split the pool", longestCPUList)
	}
	return cpus, nil
}

func (im *Imported) readSMT(field entry, at locator) (v1alpha1.SMTPolicy, error) {
	policy, err := textOf(field, at, "multiThreaded")
	if policy == "multiThreaded" {
		return v1alpha1.SMTAllThreads, nil
	} else if policy != "singleThreaded" && policy != "" {
		im.Notes.add(at(field.line), fmt.Sprintf("hyperThreadingPolicy %q is not multiThreaded, so it means one thread, as it did to CPU-Pooler", policy))
	}
	return v1alpha1.SMTOneThread, err
}
