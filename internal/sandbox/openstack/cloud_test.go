package openstack

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// test/contract compares the APIs with the real services. These tests are for what it cannot reach.

const testSecret = "test"

// newCloud acts at once, and has a group gpu of three servers.
func newCloud(t *testing.T, config Config) *Cloud {
	t.Helper()
	config.Secret = testSecret
	c, err := New(config)
	must(t, err)
	must(t, c.Configure(func(s *Settings) { s.ConductorDelay.Duration, s.SettleTime.Duration = 0, 0 }))
	_, err = c.Seed(GroupSpec{Name: "gpu", Count: 3})
	must(t, err)
	return c
}

func post(t *testing.T, c *Cloud, path, token string, body any) *httptest.ResponseRecorder {
	t.Helper()
	encoded, err := json.Marshal(body)
	must(t, err)
	request, recorder := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(encoded)), httptest.NewRecorder()
	request.Header.Set("X-Auth-Token", token)
	request.Header.Set(versionHeader, magnumType+" 1.10")
	c.ServeHTTP(recorder, request)
	return recorder
}

func logIn(t *testing.T, c *Cloud) (token string) {
	t.Helper()
	who := identity{Methods: []string{"application_credential"}}
	who.Application.ID, who.Application.Secret = c.credentials.ApplicationID, c.credentials.ApplicationSecret
	return post(t, c, KeystonePath+"/auth/tokens", "", enveloped("auth", enveloped("identity", who))).Header().Get("X-Subject-Token")
}

// resize is of the group gpu.
func resize(t *testing.T, c *Cloud, token string, count int, remove ...string) (status int) {
	t.Helper()
	body := map[string]any{"nodegroup": "gpu", "node_count": count, "nodes_to_remove": remove}
	return post(t, c, magnumV1+"/clusters/"+ClusterName+"/actions/resize", token, body).Code
}

func numbers(c *Cloud) (numbers []int) {
	for _, server := range c.Overview().Group("gpu").Servers {
		numbers = append(numbers, server.Number)
	}
	return numbers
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

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("error %v, want one that says %q", err, words)
	}
}

func TestRestartLosesNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cloud.json")
	first := newCloud(t, Config{StateFile: file, Driver: Heat})
	token := logIn(t, first)
	must(t, first.Configure(func(s *Settings) { s.HoldConductor = true }))
	must(t, first.SetFaults("gpu", GroupFaults{QuotaFull: true}))
	must(t, first.Fail(Outage{Path: NovaPath, Count: 2}))
	resize(t, first, token, 2, "1")

	second, err := New(Config{Secret: testSecret, StateFile: file})
	must(t, err)
	equal(t, "the cloud", second.Overview(), first.Overview())
	must(t, second.Configure(func(s *Settings) { s.HoldConductor = false }))
	equal(t, "servers after the queued resize", numbers(second), []int{1, 3})

	_, err = second.Seed(GroupSpec{Name: "gpu", Count: 3})
	must(t, err)
	equal(t, "servers after seeding again", numbers(second), []int{1, 3})
	equal(t, "status with the old token", resize(t, second, token, 2), http.StatusAccepted)
}

func TestBadStateFileIsExplained(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cloud.json")
	for text, words := range map[string]string{`{"version":1,"gro`: "is damaged", `{}`: "is damaged", `{"version":1}`: "is damaged", `{"version":99}`: "has format 99"} {
		must(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := New(Config{Secret: testSecret, StateFile: file})
		wantError(t, err, words)
	}
}

func TestTokensExpireByThemselves(t *testing.T) {
	c := newCloud(t, Config{})
	must(t, c.Configure(func(s *Settings) { s.TokenLifetime.Duration = time.Nanosecond }))
	equal(t, "status", resize(t, c, logIn(t, c), 4), http.StatusUnauthorized)
}
