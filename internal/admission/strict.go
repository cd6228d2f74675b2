package admission

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"stowage.dev/stowage/internal/bounded"
)

// The controller reads a template with the same types, so it would drop even a field that the cluster knows.
const unknownField = "unknown field; check its spelling and indentation, or upgrade Stowage if the field is new in Kubernetes"

// mostShownBytes keeps a long value out of a refusal.
const mostShownBytes = 100

// decodeStrictly returns nil if there is no value or it cannot be read. A
// duplicate key does not get this far: the API server refuses it, or keeps the last.
func decodeStrictly[T any](data []byte, path *field.Path) (_ *T, faults field.ErrorList) {
	if len(data) == 0 {
		return nil, nil
	}
	var unknown []error
	value := new(T)
	err := bounded.Unmarshal(data, value, func(data []byte, into any) (err error) {
		unknown, err = strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
		return err
	})
	if err != nil {
		return nil, field.ErrorList{locate(data, path, func(data json.RawMessage) error {
			return bounded.Unmarshal(data, new(T), strictjson.UnmarshalCaseSensitivePreserveInts)
		})}
	}
	for _, err := range unknown {
		if at, ok := errors.AsType[strictjson.FieldError](err); ok {
			faults = append(faults, field.Forbidden(path.Child(at.FieldPath()), unknownField))
		}
	}
	return value, faults
}

// locate finds the value that decode fails on, whose error lacks the indexes of
// lists and, for a quantity, any path. It descends into the entry that fails alone.
func locate(data json.RawMessage, path *field.Path, decode func(json.RawMessage) error) *field.Error {
	within := func(outer any) error {
		data, err := json.Marshal(outer)
		return errors.Join(err, decode(data))
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil && decode([]byte("{}")) == nil {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			alone := func(value json.RawMessage) error { return within(map[string]json.RawMessage{key: value}) }
			if alone(object[key]) != nil {
				return locate(object[key], path.Child(key), alone)
			}
		}
	}
	var list []json.RawMessage
	if json.Unmarshal(data, &list) == nil && decode([]byte("[]")) == nil {
		alone := func(item json.RawMessage) error { return within([]json.RawMessage{item}) }
		if i := slices.IndexFunc(list, func(item json.RawMessage) bool { return alone(item) != nil }); i >= 0 {
			return locate(list[i], path.Index(i), alone)
		}
	}
	var shown any = data
	if object != nil || list != nil || len(data) > mostShownBytes {
		shown = field.OmitValueType{}
	}
	return field.TypeInvalid(path, shown, expectation(decode, decode(data)))
}

// expectation says what should be in a value's place, by trying one of each type.
func expectation(decode func(json.RawMessage) error, cause error) string {
	fits := func(sample string) bool { return decode([]byte(sample)) == nil }
	switch {
	case fits(`{}`):
		return "must be an object"
	case fits(`[]`):
		return "must be a list"
	case fits(`true`):
		return "must be true or false"
	case errors.Is(decode([]byte(`"?"`)), resource.ErrFormatWrong):
		return "must be a quantity, such as 2, 500m or 6Gi"
	case fits(`1`) && fits(`""`):
		return "must be a whole number or a string"
	case fits(`1`):
		return "must be a whole number, without quotes and not too large"
	case fits(`""`):
		return "must be a string; put it in quotes"
	}
	return cause.Error()
}
