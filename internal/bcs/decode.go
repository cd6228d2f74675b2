package bcs

import (
	"encoding/json"
	"errors"
	"reflect"

	"stowage.dev/stowage/internal/bounded"
)

// Limits are those of a document. Its depth is about three times that of the deepest field.
func Limits() bounded.Limits { return bounded.Limits{MiB: 1, Depth: 32, Items: 10_000} }

// Decode reads a document as BCS does: keys match in any letter case, and
// unknown ones are dropped. Its errors are of type [*Error].
func Decode(data []byte) (*Deployment, error) {
	if err := Limits().JSON(data); err != nil {
		return nil, Errorf(CodeInvalid, "the document %v", err)
	}
	doc := &Deployment{}
	err := json.Unmarshal(data, doc)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, Errorf(CodeInvalid, "the document is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	switch mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case mismatch != nil && mismatch.Field == "":
		return nil, Errorf(CodeInvalid, "the document must be a JSON object")
	case doc.Kind != Kind && (err == nil || mismatch != nil): // decoding goes on after a mismatch
		return nil, place("kind").refuse("is %q, and must be %q", doc.Kind, Kind)
	case mismatch != nil:
		return nil, place(mismatch.Field).refuseAs(CodeWrongType, "expected %s, found %s", inWords(mismatch.Type), mismatch.Value)
	case err != nil: // only a time decodes itself
		return nil, place("metadata.creationTimestamp").refuseAs(CodeWrongType, "%v", err)
	}
	return doc, nil
}

func inWords(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number (" + t.Kind().String() + ")"
}
