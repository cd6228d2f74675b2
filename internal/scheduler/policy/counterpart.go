package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// counterpart is what does the work of a built-in predicate or priority today.
type counterpart struct {
	plugins []string
	// caveat follows the old name in a note. It is empty where the behaviour is the same.
	caveat string
}

func same(plugins ...string) counterpart { return counterpart{plugins: plugins} }

func similar(plugin, how string) counterpart {
	return counterpart{[]string{plugin}, "becomes " + plugin + ", " + how}
}

func none(why string) counterpart { return counterpart{caveat: "has no counterpart: " + why} }

// lookUp returns the plugins of a built-in name, and notes how they differ from it.
func (t *translation) lookUp(known map[string]counterpart, what, name string, hasArgument bool) ([]string, error) {
	found, ok := known[name]
	if !ok {
		return nil, fmt.Errorf("unknown %s %q; remove it, give it an argument, or write one of %s", what, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	if hasArgument {
		t.note("the argument of %s is left out: a built-in %s never read one", name, what)
	}
	if found.caveat != "" {
		t.note("%s %s", name, found.caveat)
	}
	return found.plugins, nil
}

// addedAffinity is what the profile asks of nodes on behalf of every pod.
func (t *translation) addedAffinity() *corev1.NodeAffinity {
	if t.labels.AddedAffinity == nil {
		t.labels.AddedAffinity = &corev1.NodeAffinity{}
	}
	return t.labels.AddedAffinity
}

func hasLabel(key string, present bool) corev1.NodeSelectorRequirement {
	if present {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists}
	}
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist}
}
