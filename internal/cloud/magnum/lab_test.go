package magnum

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// What real Keystone and Magnum can show is in test/contract. These tests are for the rest.

// lab is a provider and a simulated cloud, whose replies a test can replace.
type lab struct {
	*Provider
	t   *testing.T
	sim *openstack.Cloud
	url string
	// file has the provider's credentials.
	file string

	mu        sync.Mutex
	requests  []string
	overrides map[string]http.HandlerFunc
}

func newLab(t *testing.T, driver openstack.Driver) *lab {
	t.Helper()
	sim, err := openstack.New(openstack.Config{Secret: "test", Driver: driver})
	must(t, err)
	l := &lab{t: t, sim: sim, overrides: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(l)
	t.Cleanup(server.Close)
	l.url, l.file = server.URL, writeFile(t, t.TempDir(), "cloud.conf", string(sim.Credentials().CloudConf(server.URL)))
	l.configure(func(s *openstack.Settings) { s.ConductorDelay.Duration, s.SettleTime.Duration = 0, 0 })
	l.restart()
	return l
}

// restart replaces the provider with one that remembers nothing.
func (l *lab) restart() {
	l.t.Helper()
	var err error
	l.Provider, err = New(Config{CloudConfig: l.file, Cluster: openstack.ClusterName})
	must(l.t, err)
}

func (l *lab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	l.requests = append(l.requests, r.URL.Path)
	var handler http.Handler = l.sim
	for suffix, override := range l.overrides {
		if strings.HasSuffix(r.URL.Path, suffix) && override != nil {
			handler = override
		}
	}
	l.mu.Unlock()
	handler.ServeHTTP(w, r)
}

// override serves the paths that end so, until it is given nil.
func (l *lab) override(suffix string, handler http.HandlerFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.overrides[suffix] = handler
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// rewritten is the simulator's reply, with old and new strings in turn.
func (l *lab) rewritten(pairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		original := httptest.NewRecorder()
		l.sim.ServeHTTP(original, r)
		w.Header().Set("X-Subject-Token", original.Header().Get("X-Subject-Token"))
		answer(original.Code, strings.NewReplacer(pairs...).Replace(original.Body.String()))(w, r)
	}
}

// asked counts the requests for paths that end so.
func (l *lab) asked(suffix string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(l.requests), func(path string) bool { return !strings.HasSuffix(path, suffix) }))
}

func (l *lab) configure(edit func(*openstack.Settings)) { must(l.t, l.sim.Configure(edit)) }

func (l *lab) seed(name string, count int) []openstack.Server {
	l.t.Helper()
	return l.seedSpec(openstack.GroupSpec{Name: name, Count: count}).Servers
}

func (l *lab) seedSpec(spec openstack.GroupSpec) openstack.Group {
	l.t.Helper()
	group, err := l.sim.Seed(spec)
	must(l.t, err)
	return group
}

func (l *lab) servers(group string) []openstack.Server { return l.sim.Overview().Group(group).Servers }

func (l *lab) resize(group string, from, to int, remove ...string) error {
	return l.Resize(l.t.Context(), cloud.Resize{Group: group, From: from, To: to, Remove: remove})
}

// growGPUsWith adds a server that has a fate.
func (l *lab) growGPUsWith(fate openstack.Fate) {
	l.t.Helper()
	const group = "gpu"
	size := len(l.servers(group))
	must(l.t, l.sim.SetFaults(group, openstack.GroupFaults{Servers: fate}))
	must(l.t, l.resize(group, size, size+1))
}

func (l *lab) refresh() error {
	_, err := l.Refresh(l.t.Context())
	return err
}

func (l *lab) described(name string) cloud.Group {
	l.t.Helper()
	cluster, err := l.Refresh(l.t.Context())
	must(l.t, err)
	i := slices.IndexFunc(cluster.Groups, func(g cloud.Group) bool { return g.Name == name })
	if i < 0 {
		l.t.Fatalf("no group %s among %+v", name, cluster.Groups)
	}
	return cluster.Groups[i]
}

func (l *lab) instances(group string) []cloud.Instance {
	l.t.Helper()
	instances, err := l.Instances(l.t.Context(), group)
	must(l.t, err)
	return instances
}

func (l *lab) wantNothingSent() {
	l.t.Helper()
	equal(l.t, "resizes sent", l.asked("/resize"), 0)
}

func nodeOf(server openstack.Server) *corev1.Node {
	return node(server.ProviderID(), server.NodeLabels())
}

func node(providerID string, labels map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

// forever is longer than any test.
var forever = metav1.Duration{Duration: time.Hour}

func forDrivers(t *testing.T, drivers []openstack.Driver, test func(*testing.T, *lab)) {
	for _, driver := range drivers {
		t.Run(string(driver), func(t *testing.T) { test(t, newLab(t, driver)) })
	}
}

// heedNames are the drivers that remove the servers which they are given.
var heedNames = []openstack.Driver{openstack.Heat, openstack.ClusterAPI}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, kind cloud.Kind, words ...string) {
	t.Helper()
	if cloud.KindOf(err) != kind {
		t.Fatalf("error %v is of kind %q, want %s", err, cloud.KindOf(err), kind)
	}
	wantWords(t, err, words...)
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that says %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}

func wantHidden(t *testing.T, err error, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if text := fmt.Sprintf("%v %#v", err, err); strings.Contains(text, secret) {
			t.Errorf("the error shows the secret %q: %s", secret, text)
		}
	}
}
