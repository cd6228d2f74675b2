package golden

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"stowage.dev/stowage/api/v1alpha1"
)

var apiPackage = reflect.TypeFor[v1alpha1.Grant]().PkgPath()

// fields has the stored fields of the API's own types, and whether a copy has set each.
type fields map[string]bool

// note adds a value's. Behind what is nil or empty it looks at a zero value, to learn of the fields there.
func (all fields) note(value reflect.Value) {
	switch kind := value.Type(); kind.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		all.note(reflect.Zero(kind.Elem()))
		if kind.Kind() != reflect.Pointer {
			for _, element := range value.Seq2() {
				all.note(element)
			}
		} else if !value.IsNil() {
			all.note(value.Elem())
		}
	case reflect.Struct:
		for field, its := range value.Fields() {
			if kind.PkgPath() == apiPackage && field.Tag.Get("json") != "-" {
				name := kind.Name() + "." + field.Name
				all[name] = all[name] || !its.IsZero()
				all.note(its)
			}
		}
	}
}

func (all fields) wantAllSet(t *testing.T) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !all[name] {
			t.Errorf("no golden copy sets %s; add one that does", name)
		}
	}
}
