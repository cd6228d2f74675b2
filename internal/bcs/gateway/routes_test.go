package gateway

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"stowage.dev/stowage/internal/bcs"
)

func TestFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--cluster-id=c":                      "",
		"--cluster-id=c --address=[::1]:8090": "",
		"--cluster-id=c --address=:8090 --tls-cert-file=a --tls-private-key-file=b": "",
		"":                                 "give --cluster-id",
		"--cluster-id=c --address=:8090":   "not on loopback",
		"--cluster-id=c --address=8090":    "missing port",
		"--cluster-id=c --tls-cert-file=a": "give both",
	} {
		// Only parsed and checked: nothing listens.
		cmd := New()
		must(t, cmd.ParseFlags(strings.Fields(flags)))
		if err := cmd.ValidateArgs(nil); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", flags, err, want)
		}
	}
}

func TestOnlyTheCallersTokenReachesKubernetes(t *testing.T) {
	heard := make(chan string, 10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard <- fmt.Sprintf("%q, %d certificates, as %q", r.Header["Authorization"], len(r.TLS.PeerCertificates), r.Header.Get("Impersonate-User"))
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	cert, key, err := certutil.GenerateSelfSignedCertKey("gateway", nil, nil)
	must(t, err)
	authority := pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: server.Certificate().Raw})
	api, err := newCallerClient(&rest.Config{
		Host: server.URL, BearerToken: "its-own", Impersonate: rest.ImpersonationConfig{UserName: "root"},
		TLSClientConfig: rest.TLSClientConfig{CAData: authority, CertData: cert, KeyData: key},
	})
	must(t, err)
	answer := func(authorization string) (reply envelope) {
		request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodGet, driverPrefix+"/definition/deployment/a/b", nil), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {authorization}, "Impersonate-User": {"root"}}
		(&gateway{api, "c"}).handler().ServeHTTP(recorder, request)
		must(t, json.Unmarshal(recorder.Body.Bytes(), &reply))
		return reply
	}

	for _, authorization := range []string{"", "Bearer", "Bearer ", "Basic YTpi", "Bearer a b"} {
		if reply := answer(authorization); reply.Code != codeUnauthorized {
			t.Errorf("%q gets %+v", authorization, reply)
		}
	}
	if err := api.List(t.Context(), &corev1.PodList{}); err == nil || len(heard) > 0 {
		t.Fatalf("%d requests went out without a token, and a list returned %v", len(heard), err)
	}
	answer("bearer theirs")
	if got, want := <-heard, `["Bearer theirs"], 0 certificates, as ""`; got != want || len(heard) > 0 {
		t.Errorf("Kubernetes heard %s and %d more, want only %s", got, len(heard), want)
	}
	server.Close()
	if reply := answer("Bearer theirs"); reply.Code != bcs.CodeSchedulerUnreachable || strings.Contains(reply.Message, "theirs") {
		t.Errorf("without an API server: %+v", reply)
	}
	if _, err := newCallerClient(&rest.Config{Host: strings.Replace(server.URL, "https", "http", 1)}); err == nil {
		t.Error("an API server without TLS is accepted")
	}
}
