package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/textfile"
)

const (
	// legacyQuotaKey holds JSON such as {"lab": {"pool": ["east"], "quota": {"T4": 3}}}.
	legacyQuotaKey = "gpu_quota"
	// importedQuotaName is that of the ConfigMap.
	importedQuotaName = "gpuquota"
	mostLegacyCards   = 1_000_000
)

func (im *Imported) addEmbeddedQuotas(d document, text string) error {
	at := embedded(d, legacyQuotaKey)
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(text[:max(0, syntax.Offset-1)], "\n")
		}
		return at(line).errorf("%s is not valid JSON, so gpu-quota-admission was not using it: %v", legacyQuotaKey, err)
	}
	for root, err := range textfile.Documents([]byte(text)) {
		if err != nil {
			return at.fault(err)
		}
		readAsKubectl(root)
		if err := im.addLegacyQuotas(root, at); err != nil {
			return err
		}
	}
	return nil
}

func (im *Imported) addLegacyQuotas(root *yaml.Node, at locator) error {
	im.recognized = true
	if !isMapOrNull(root) {
		return at(root.Line).errorf("%s must be an object with an entry for each namespace", legacyQuotaKey)
	}
	if len(root.Content) == 0 {
		im.Notes.add(at(root.Line), "no namespace has a quota")
	}
	for _, namespace := range entriesOf(root) {
		here := at(namespace.line)
		if !isMapOrNull(namespace.value) {
			return here.errorf(`the entry of %s must be an object, such as {"pool": ["east"], "quota": {"T4": 3}}; give the quotas, and not the --config file`, namespace.key)
		}
		if problems := validation.IsDNS1123Label(namespace.key); len(problems) > 0 {
			im.Notes.add(here, fmt.Sprintf("skipped %q, which never applied: a namespace's name has only lower-case letters, digits and dashes", namespace.key))
			continue
		}
		if first, repeated := im.namespaces[namespace.key]; repeated {
			return here.errorf("namespace %s is also at %s; keep one entry", namespace.key, first)
		}
		im.namespaces[namespace.key] = here
		spec, err := im.legacySpec(namespace, at)
		if err != nil {
			return err
		}
		if len(spec.Limits) == 0 {
			im.Notes.add(here, "namespace "+namespace.key+" lists no model, which forbids it all cards, as before")
		}
		im.Objects = append(im.Objects, &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.key, Name: importedQuotaName}, Spec: spec})
	}
	return nil
}

func (im *Imported) legacySpec(namespace entry, at locator) (spec v1alpha1.GPUQuotaSpec, err error) {
	var seen []string
	for _, field := range entriesOf(namespace.value) {
		name := strings.ToLower(field.key) // as the original read them
		switch {
		case slices.Contains(seen, name):
			err = at(field.line).errorf("%s has %s twice; keep one", namespace.key, name)
		case name == "quota":
			spec.Limits, err = im.legacyLimits(field, at)
		case name == "pool":
			spec.GPUPools, err = legacyPools(field, at)
		default:
			err = at(field.line).errorf("unknown field %s in the entry of %s, which gpu-quota-admission ignored; write quota or pool, or remove it", field.key, namespace.key)
		}
		if seen = append(seen, name); err != nil {
			return spec, err
		}
	}
	return spec, nil
}

func (im *Imported) legacyLimits(field entry, at locator) (limits []v1alpha1.GPULimit, _ error) {
	if !isMapOrNull(field.value) {
		return nil, at(field.line).errorf("quota must give a number of cards for each model, such as {\"T4\": 3}")
	}
	for _, limit := range entriesOf(field.value) {
		here, model := at(limit.line), request.Model(limit.key)
		cards, err := strconv.ParseInt(limit.value.Value, 10, 64)
		switch {
		case !isModel(model):
			return nil, here.errorf("%q is no model that a node's label could have; write one such as T4", limit.key)
		case err != nil || limit.value.Tag != "!!int" || strconv.FormatInt(cards, 10) != limit.value.Value || cards < 0 || cards > mostLegacyCards:
			return nil, here.errorf("the quota of %s is %s; it must be a whole number of cards from 0 to %d, without quotes",
				limit.key, strconv.Quote(limit.value.Value), mostLegacyCards)
		case len(limits) == v1alpha1.MaxQuotaEntries:
			return nil, here.errorf("a GPUQuota can list %d models at most", v1alpha1.MaxQuotaEntries)
		}
		for _, other := range limits {
			if strings.EqualFold(other.Model, model) {
				return nil, here.errorf("%s is the model %s again; keep one", limit.key, other.Model)
			} else if placement.Covers(other.Model, model) || placement.Covers(model, other.Model) {
				im.Notes.add(here, fmt.Sprintf("of the limits for %s and %s, that with the shorter name now counts the cards of both", other.Model, model))
			}
		}
		limits = append(limits, v1alpha1.GPULimit{Model: model, Cards: *resource.NewQuantity(cards, resource.DecimalSI)})
	}
	return limits, nil
}

func legacyPools(field entry, at locator) (pools []string, _ error) {
	if field.value.Kind != yaml.SequenceNode && !isNull(field.value) {
		return nil, at(field.line).errorf("pool must be a list, such as [\"east\"]")
	}
	for _, pool := range field.value.Content {
		switch {
		case pool.Tag != "!!str" || pool.Value == "" || len(validation.IsValidLabelValue(pool.Value)) > 0:
			return nil, at(pool.Line).errorf("%q is no pool that a node's label could have; write one such as \"east\", in quotes", pool.Value)
		case len(pools) == v1alpha1.MaxQuotaEntries:
			return nil, at(pool.Line).errorf("a GPUQuota can list %d pools at most", v1alpha1.MaxQuotaEntries)
		case !slices.Contains(pools, pool.Value):
			pools = append(pools, pool.Value)
		}
	}
	return pools, nil
}
