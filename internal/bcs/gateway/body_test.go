package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	kubeyaml "sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bcs"
)

func TestBodies(t *testing.T) {
	const yaml = "application/x-yaml; charset=utf-8"
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for name, c := range map[string]struct {
		media, body string
		code        bcs.Code
		want        string
	}{
		"JSON under any type":     {"text/plain", `{"a":"[[["}`, 0, `{"a":"[[["}`},
		"YAML":                    {yaml, "---\na: &x [1]\nb: *x\n---\n", 0, `{"a":[1],"b":[1]}`},
		"too large":               {"", strings.Repeat(" ", 1<<20+1), bcs.CodeInvalid, "over 1 MiB"},
		"too deep":                {"", "[1e999," + strings.Repeat("[", 32), bcs.CodeInvalid, "more than 32 deep"},
		"too many items":          {"", "[" + strings.Repeat("{},", 1e4) + "{}]", bcs.CodeInvalid, "more than 10000 items"},
		"an empty document first": {yaml, "---\n# Source\n---\na: yes", 0, `{"a":true}`},
		"bad YAML":                {yaml, "a: [", bcs.CodeBadYAML, "line 1"},
		"two documents":           {yaml, "a: 1\n---\nb: 2", bcs.CodeBadYAML, "one at a time"},
		"deep YAML":               {yaml, strings.Repeat("- ", 40) + "a", bcs.CodeBadYAML, "more than 32 deep"},
		"aliases of aliases":      {yaml, laughs, bcs.CodeBadYAML, "aliases expanded"},
		"aliases of a string":     {yaml, "a: &a " + strings.Repeat("x", 1e5) + "\nb: [" + strings.Repeat("*a, ", 50) + "]", bcs.CodeBadYAML, "aliases expanded"},
		"an alias of itself":      {yaml, "&a [*a]", bcs.CodeBadYAML, "more than 32 deep"},
	} {
		body, err := posted(t, c.media, c.body).json()
		if reply := envelopeOf(nil, err, bcs.CodeStoreWrite); reply.Code != c.code || !strings.Contains(reply.Message+string(body), c.want) {
			t.Errorf("%s: got %.80q and %+v, want code %d and %q", name, body, reply, c.code, c.want)
		}
	}
}

func posted(t *testing.T, media, body string) call {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
	request.Header.Set("Content-Type", media)
	return call{request, true, http.Header{}}
}

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	asJSON, err := os.ReadFile("../../../examples/bcs-deployment.json")
	must(t, err)
	asYAML, err := kubeyaml.JSONToYAML(asJSON)
	must(t, err)
	rolloutOf := func(media, body string) *v1alpha1.Rollout {
		_, rollout, err := posted(t, media, body).document()
		must(t, err)
		return rollout
	}
	want := rolloutOf("application/json", string(asJSON))
	for media, clean := range map[string][]byte{"application/json": asJSON, "application/yaml": asYAML} {
		for _, saved := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
			unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		} {
			body, err := saved.NewEncoder().String(strings.ReplaceAll(string(clean), "\n", "\r\n"))
			must(t, err)
			if diff := cmp.Diff(want, rolloutOf(media, body)); diff != "" {
				t.Errorf("%s in %v (-want +got):\n%s", media, saved, diff)
			}
		}
	}
	if q, err := posted(t, "", "\ufeff{\"namespace\": \"a\"}\r\n").query(); err != nil || len(q.namespaces) != 1 {
		t.Errorf("a query with a byte-order mark gives %+v, %v", q, err)
	}
}

func TestTwoBillionInstancesAreRefusedBeforeKubernetesIsAsked(t *testing.T) {
	g := &gateway{} // without a client
	c := posted(t, "", `{"kind": "deployment", "metadata": {"name": "a"}, "spec": {"instance": 2000000000, "template": {}}}`)
	c.SetPathValue("instances", "2000000000")
	for _, err := range []error{g.create(t.Context(), c), g.scale(t.Context(), c)} {
		if want := fmt.Sprint("from 1 to ", v1alpha1.MaxReplicas); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
