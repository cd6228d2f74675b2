package openstack

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRequestsHaveLimits(t *testing.T) {
	c := newCloud(t, Config{})
	must(t, c.Configure(func(s *Settings) { s.MaxLimit = math.MaxInt }))
	token := logIn(t, c)
	const login, groups, servers = KeystonePath + "/auth/tokens", AdminPath + "/groups", novaV2 + "/servers/detail"
	for name, test := range map[string]struct {
		method, path, body string
		status             int
		want               string
	}{
		"too large":            {http.MethodPost, login, strings.Repeat(" ", 4<<20+1), 413, "over 4 MiB"},
		"too deep":             {http.MethodPost, groups, strings.Repeat("[", 33), 413, "more than 32 deep"},
		"too many items":       {http.MethodPost, login, "[" + strings.Repeat("0,", 1e5) + "0]", 413, "more than 100000 items"},
		"too many servers":     {http.MethodPost, groups, `{"name": "a", "count": 2000000000}`, 400, "outside its limits"},
		"too long a name":      {http.MethodGet, servers + "?name=" + strings.Repeat("a", 256), "", 400, "longer than 255"},
		"a page of any length": {http.MethodGet, servers + "?marker=" + c.Overview().Group("gpu").Servers[0].ID, "", 200, "servers"},
		"a byte-order mark":    {http.MethodPost, groups, "\ufeff{\"name\": \"marked\"}\r\n", 200, "marked"},
	} {
		request, recorder := httptest.NewRequestWithContext(t.Context(), test.method, test.path, strings.NewReader(test.body)), httptest.NewRecorder()
		request.Header.Set("X-Auth-Token", token)
		request.Header.Set("Authorization", "Bearer "+testSecret)
		if c.ServeHTTP(recorder, request); recorder.Code != test.status || !strings.Contains(recorder.Body.String(), test.want) {
			t.Errorf("%s: got %d %.200s, want %d and %q", name, recorder.Code, recorder.Body, test.status, test.want)
		}
	}
}

func TestTwoBillionServersAreOverTheQuota(t *testing.T) {
	c := newCloud(t, Config{})
	equal(t, "status", resize(t, c, logIn(t, c), 2_000_000_000), http.StatusAccepted)
	group := c.Overview().Group("gpu")
	equal(t, "size", group.Size, 3)
	equal(t, "reason", group.Reason, quotaMessage)
}
