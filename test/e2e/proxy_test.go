package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"stowage.dev/stowage/internal/sandbox"
)

// meddling may answer a request itself, or pass it on.
type meddling func(w http.ResponseWriter, r *http.Request, server http.Handler)

// meddler stands between a scheduler and its API server.
func meddler(t *testing.T, dir sandbox.Dir, meddle meddling) (masterFlag string) {
	t.Helper()
	return "--master=" + proxyFor(t, dir, sandbox.Scheduler, meddle)
}

// proxyFor returns the URL of a proxy that has a component's rights.
func proxyFor(t *testing.T, dir sandbox.Dir, component sandbox.Component, meddle meddling) string {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", dir.KubeconfigOf(component))
	must(t, err)
	target, err := url.Parse(config.Host)
	must(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.FlushInterval, server.ErrorLog = -1, log.New(io.Discard, "", 0)
	server.Transport, err = rest.TransportFor(config)
	must(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// gatedWriter holds a response back while its gate is locked.
type gatedWriter struct {
	http.ResponseWriter
	gate *sync.RWMutex
}

func (w gatedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.ResponseWriter.Write(data)
}

// wiretap is the way to a cluster for one client, and records what that writes.
type wiretap struct {
	*httptest.Server
	cut    atomic.Bool
	mu     sync.Mutex
	writes []string
}

func newWiretap(t *testing.T, dir sandbox.Dir) *wiretap {
	t.Helper()
	config, err := dir.RESTConfig()
	must(t, err)
	upstream, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }

	w := &wiretap{}
	w.Server = httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if w.cut.Load() {
			http.Error(response, "an internal page", http.StatusTeapot)
			return
		}
		if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
			path := strings.Split(request.URL.Path, "/")
			w.mu.Lock()
			w.writes = append(w.writes, request.Method+" "+strings.Join(path[len(path)-2:], "/"))
			w.mu.Unlock()
		}
		proxy.ServeHTTP(response, request)
	}))
	t.Cleanup(func() {
		_ = w.Listener.Close() // or a watch could come back, and keep Close waiting
		w.CloseClientConnections()
		w.Close()
	})
	return w
}

// take returns the writes since the last call, as in "DELETE pods/name".
func (w *wiretap) take() (writes []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes, w.writes = w.writes, nil
	return writes
}

// kubeconfigFor leads to a test server. user is the fields of its user.
func kubeconfigFor(server *httptest.Server, user string) string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {%s}}],
		clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]}`, user, server.URL, base64.StdEncoding.EncodeToString(authority))
}
