// Package golden holds what released versions of Stowage have stored, for tests
// that it can still be read. The files are never edited, only added to.
package golden

import (
	"embed"
	"encoding/json"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

//go:embed v*
var copies embed.FS

// Resources returns the paths of every release's custom resources.
func Resources(t *testing.T) []string {
	t.Helper()
	paths, err := fs.Glob(copies, "*/resources/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no golden resources: %v", err)
	}
	return paths
}

// JSON returns a copy as JSON, whichever way it is written.
func JSON(t *testing.T, path string) []byte {
	t.Helper()
	data, err := copies.ReadFile(path)
	if err == nil {
		data, err = yaml.YAMLToJSONStrict(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Load decodes a copy, and fails the test if the value cannot hold all of it.
func Load[T any](t *testing.T, path string, into T) T {
	t.Helper()
	if unknown, err := strictjson.UnmarshalStrict(JSON(t, path), into); err != nil || len(unknown) > 0 {
		t.Fatalf("%s cannot be read: %v %v", path, err, unknown)
	}
	WantWhole(t, path, into)
	return into
}

// WantWhole fails the test unless the value, as JSON, has all that the copy has.
// It may have more: a later release can add fields.
func WantWhole(t *testing.T, path string, value any) {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(tree(t, JSON(t, path)), tree(t, encoded), cmp.FilterPath(isAdded, cmp.Ignore())); diff != "" {
		t.Errorf("%s does not come back whole (-stored +now):\n%s", path, diff)
	}
}

func tree(t *testing.T, data []byte) (parsed any) {
	t.Helper()
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func isAdded(path cmp.Path) bool {
	key, isKey := path.Last().(cmp.MapIndex)
	if !isKey {
		return false
	}
	stored, _ := key.Values()
	return !stored.IsValid()
}
