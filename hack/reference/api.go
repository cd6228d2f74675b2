package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
)

type schema = apiextensionsv1.JSONSchemaProps

// kubernetesTypes are told by their fields, since a schema has no names. Kubernetes' own reference describes them.
var kubernetesTypes = map[string]string{
	"lastTransitionTime message observedGeneration reason status type": "Condition",
	"matchExpressions matchLabels":                                     "LabelSelector",
	"effect key timeAdded value":                                       "Taint",
	"effect key operator tolerationSeconds value":                      "Toleration",
	"name": "LocalObjectReference",
}

func apiReference(folder string) (p page, _ error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var index []string
	var kinds page
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		var definition apiextensionsv1.CustomResourceDefinition
		if err := yaml.UnmarshalStrict(data, &definition); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		names := definition.Spec.Names
		aliases := append([]string{names.Plural}, names.ShortNames...)
		index = append(index, row(sectionLink(names.Kind, names.Kind), string(definition.Spec.Scope), code(strings.Join(aliases, "`, `"))))
		kinds.addKind(names.Kind, definition.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
	p.add("# API reference",
		"These are the resources of "+code(v1alpha1.GroupVersion.String())+", as `kubectl explain` describes them. A type with a capital, such\n"+
			"as Toleration, is Kubernetes' own. Rules are checked by the API server, and are given by the message of their refusal.",
		table(row("Kind", "Scope", "Names for kubectl"), index))
	p.add(kinds...)
	return p, nil
}

func (p *page) addKind(kind string, root *schema) {
	p.add("## "+kind, plain(root.Description), rulesOf(root))
	var w fieldWriter
	for _, part := range []string{"spec", "status"} {
		if s, ok := root.Properties[part]; ok {
			w.rows = nil
			w.addFields(part, &s)
			p.add("### "+kind+" "+part, plain(s.Description), rulesOf(&s), table(row("Field", "Type", "Meaning"), w.rows))
		}
	}
}

// fieldWriter makes a row for each field of a kind, and spells out each type of object once.
type fieldWriter struct {
	rows    []string
	written []object
}

type object struct {
	path   string
	fields map[string]schema
}

func (w *fieldWriter) addFields(parent string, s *schema) {
	w.written = append(w.written, object{parent, s.Properties})
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field, path := s.Properties[name], parent+"."+name
		element, prefix, suffix := elementOf(&field)
		kind, isNew := w.typeOf(element)
		meaning := []string{plain(field.Description)}
		if slices.Contains(s.Required, name) {
			meaning = append(meaning, "**Required.**")
		}
		meaning = append(meaning, boundsOf(&field), rulesOf(&field))
		if element != &field {
			meaning = append(meaning, boundsOf(element), rulesOf(element))
		}
		_, short, _ := strings.Cut(path, ".")
		w.rows = append(w.rows, row(code(short), prefix+kind, strings.Join(meaning, " ")))
		if isNew {
			w.addFields(path+suffix, element)
		}
	}
}

// elementOf returns what a list or a map holds, and how its type begins and its path ends. Any other field is its own element.
func elementOf(s *schema) (element *schema, prefix, suffix string) {
	switch {
	case s.Items != nil:
		return s.Items.Schema, "list of ", "[]"
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.Schema, "map to ", "[]"
	}
	return s, "", ""
}

// typeOf also reports whether the type has fields that are still to be written.
func (w *fieldWriter) typeOf(s *schema) (name string, isNew bool) {
	switch {
	case s.XIntOrString:
		return "integer or string", false
	case s.Format == "date-time":
		return "time", false
	case len(s.Properties) == 0:
		return s.Type, false
	}
	if name, ok := kubernetesTypes[strings.Join(slices.Sorted(maps.Keys(s.Properties)), " ")]; ok {
		return name, false
	}
	if i := slices.IndexFunc(w.written, func(o object) bool { return reflect.DeepEqual(o.fields, s.Properties) }); i >= 0 {
		return "object, as " + code(w.written[i].path), false
	}
	return "object", true
}

func boundsOf(s *schema) string {
	var sentences []string
	if len(s.Enum) > 0 {
		var values []string
		for _, value := range s.Enum {
			values = append(values, literal(value))
		}
		sentences = append(sentences, "One of "+strings.Join(values, ", ")+".")
	}
	switch {
	case s.Minimum != nil && s.Maximum != nil:
		sentences = append(sentences, fmt.Sprintf("From %.0f to %.0f.", *s.Minimum, *s.Maximum))
	case s.Minimum != nil:
		sentences = append(sentences, fmt.Sprintf("At least %.0f.", *s.Minimum))
	case s.Maximum != nil:
		sentences = append(sentences, fmt.Sprintf("At most %.0f.", *s.Maximum))
	case s.MaxItems != nil:
		sentences = append(sentences, fmt.Sprintf("At most %d items.", *s.MaxItems))
	}
	if s.Default != nil && s.Type != "object" {
		sentences = append(sentences, "Default: "+literal(*s.Default)+".")
	}
	return strings.Join(sentences, " ")
}

func literal(value apiextensionsv1.JSON) string { return code(strings.Trim(string(value.Raw), `"`)) }

func rulesOf(s *schema) string {
	var messages []string
	for _, rule := range s.XValidations {
		if rule.Message != "" {
			messages = append(messages, "*Rule:* "+plain(rule.Message)+".")
		}
	}
	return strings.Join(messages, " ")
}
