package extender

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

func TestBadBodiesGetAnError(t *testing.T) {
	for name, c := range map[string]struct {
		body   io.Reader
		length int64
		want   string
	}{
		"said to be too large": {strings.NewReader("{"), 1 << 40, "over 32 MiB; set nodeCacheCapable"},
		"found to be":          {io.MultiReader(strings.NewReader(strings.Repeat(" ", 32<<20)), strings.NewReader("{}")), -1, "over 32 MiB"},
		"too deep":             {strings.NewReader(strings.Repeat("[", 101)), -1, "more than 100 deep"},
		"too many items":       {strings.NewReader(`{"Nodes":{"items":[` + strings.Repeat("{},", 5e5) + "{}]}}"), -1, "more than 500000 items"},
		"an endless quantity":  {strings.NewReader(`{"Pod":{"spec":{"overhead":{"cpu":"1e-999999999"}}}}`), -1, "3 digits in an exponent"},
		"empty":                {http.NoBody, 0, "not ExtenderArgs in JSON"},
		"not JSON":             {strings.NewReader("<pod/>"), -1, "not ExtenderArgs in JSON"},
		"no pod":               {strings.NewReader(`{"NodeNames":[]}`), -1, "has no Pod"},
		"no nodes":             {strings.NewReader(`{"Pod":{}}`), -1, "neither Nodes nor NodeNames"},
	} {
		request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/scheduler/predicates", c.body), httptest.NewRecorder()
		request.ContentLength = c.length
		routes{}.handler().ServeHTTP(recorder, request)
		var result extenderv1.ExtenderFilterResult
		if err := json.Unmarshal(recorder.Body.Bytes(), &result); err != nil || recorder.Code != http.StatusOK || !strings.Contains(result.Error, c.want) {
			t.Errorf("%s: got %d %s, want an Error with %q", name, recorder.Code, recorder.Body, c.want)
		}
	}
}

func TestFlags(t *testing.T) {
	const mutualTLS = " --tls-cert-file=a --tls-private-key-file=b --client-ca-file=c"
	const yamlFile = "../../../charts/stowage/Chart.yaml"
	for flags, want := range map[string]string{
		"":                            "",
		"--address=[::1]:3456":        "",
		"--address=:3456" + mutualTLS: "",
		"--incluster-mode --logtostderr=false --log_dir= --v=0 --pprofAddress=localhost:3457": "",
		"--address=:3456":        "not on loopback, so it needs mutual TLS",
		"--address=0.0.0.0:3456": "not on loopback",
		"--address=3456":         "missing port",
		"--tls-cert-file=a":      "give all of",
		"--pprofAddress=:3457":   "give an address on loopback",
		"--choice-lifetime=0s":   "such as 1m",
		"--config=" + yamlFile:   "not gpu-admission's JSON configuration",
		"--config=.":             "files; give the path of one",
	} {
		// Only parsed and checked: nothing listens.
		cmd := New()
		cmd.SetErr(io.Discard)
		err := cmd.ParseFlags(strings.Fields(flags))
		if err == nil {
			err = cmd.ValidateArgs(nil)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", flags, err, want)
		}
	}
}
