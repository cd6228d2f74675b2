package dashboard

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// None of these gets as far as the cluster, of which there is none.
func TestAManifestBeyondTheLimitsGetsAFault(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: "
	for manifest, want := range map[string]string{
		strings.Replace(exampleManifest, "replicas: 6", "replicas: 2000000000", 1):                                   "2000000000",
		strings.Replace(exampleManifest, "cpu: 2", "cpu: '1e-999999999'", 1):                                         "line 14",
		pod + strings.Repeat("[", 200) + strings.Repeat("]", 200):                                                    "deep",
		pod + "{containers: [{name: a, args: [&a " + strings.Repeat("x", 1e5) + strings.Repeat(", *a", 1e3) + "]}]}": "aliases",
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, whatIfTab.Path, strings.NewReader("manifest="+url.QueryEscape(manifest)))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer, err := New(t.Context(), Options{Namespace: "default"}).whatIf(&visit{Request: request})
		if err != nil || answer.Fault == nil || !strings.Contains(answer.Fault.Error(), want) || answer.Manifest != manifest {
			t.Errorf("got %v and the fault %v, want %q beside the manifest", err, answer.Fault, want)
		}
	}
}
