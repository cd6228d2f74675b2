package openstack

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOutagesStrikeWhatTheyMatchAndEnd(t *testing.T) {
	c := newCloud(t, Config{})
	must(t, c.Fail(Outage{Method: http.MethodGet}))
	must(t, c.Fail(Outage{Path: "/resize", Count: 2}))
	must(t, c.Fail(Outage{Path: "/resize", Status: http.StatusGatewayTimeout, AfterEffect: true}))
	token := logIn(t, c)
	for _, want := range []struct{ count, status, servers int }{{4, 503, 3}, {5, 503, 3}, {6, 504, 6}, {7, 202, 7}} {
		equal(t, "status", resize(t, c, token, want.count), want.status)
		equal(t, "servers", len(numbers(c)), want.servers)
	}
	equal(t, "outages left", c.Overview().Outages, []Outage{{Count: 1, Method: http.MethodGet, Status: 503}})
}

func TestFaultsOfANewServer(t *testing.T) {
	for name, c := range map[string]struct {
		driver Driver
		faults GroupFaults
		size   int
		status Status
		last   ServerStatus
	}{
		"none":                       {ClusterAPI, GroupFaults{}, 4, UpdateComplete, ServerActive},
		"a full quota":               {ClusterAPI, GroupFaults{QuotaFull: true}, 3, UpdateFailed, ServerActive},
		"Cluster API waits for ever": {ClusterAPI, GroupFaults{Servers: Errored}, 4, UpdateInProgress, ServerError},
		"Heat gives up":              {Heat, GroupFaults{Servers: Refused}, 4, UpdateFailed, ServerAbsent},
		"no node comes":              {Heat, GroupFaults{Servers: NeverJoins}, 4, UpdateInProgress, ServerActive},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t, Config{Driver: c.driver})
			must(t, cloud.SetFaults("gpu", c.faults))
			resize(t, cloud, logIn(t, cloud), 4)
			group := cloud.Overview().Group("gpu")
			equal(t, "size", group.Size, c.size)
			equal(t, "status", group.Status, c.status)
			equal(t, "the last server", group.Servers[len(group.Servers)-1].Status, c.last)
		})
	}
}

func TestAdminAPI(t *testing.T) {
	c, ctx := newCloud(t, Config{}), t.Context()
	server := httptest.NewServer(c)
	defer server.Close()
	admin, token := Admin{URL: server.URL, Secret: testSecret}, logIn(t, c)
	resize(t, c, token, 4)

	must(t, admin.Fail(ctx, Outage{Count: 100})) // which spares the admin API
	_, err := admin.Seed(ctx, GroupSpec{Name: "cpu", Count: 1})
	must(t, err)
	must(t, admin.SetFaults(ctx, "cpu", GroupFaults{QuotaFull: true}))
	must(t, admin.Configure(ctx, func(s *Settings) { s.MaxLimit = 2 }))
	must(t, admin.ExpireTokens(ctx))
	must(t, admin.EndOutages(ctx))
	equal(t, "status with an expired token", resize(t, c, token, 5), http.StatusUnauthorized)

	wantError(t, admin.SetFaults(ctx, "other", GroupFaults{}), `no group "other"`)
	wantError(t, admin.SetFaults(ctx, "cpu", GroupFaults{Servers: "Explode"}), "it must be Error")
	wantError(t, admin.Configure(ctx, func(s *Settings) { s.Driver = "other" }), "must be one of")
	wantError(t, admin.Fail(ctx, Outage{Status: http.StatusOK}), "from 400 to 599")
	wantError(t, Admin{URL: server.URL, Secret: "wrong"}.ExpireTokens(ctx), "needs the cloud's secret")

	overview, err := admin.Overview(ctx)
	must(t, err)
	equal(t, "page", overview.Settings.MaxLimit, 2)
	equal(t, "faults", overview.Group("cpu").Faults, GroupFaults{QuotaFull: true})
	resizes, err := admin.Resizes(ctx)
	must(t, err)
	equal(t, "resizes", resizes, c.Resizes())
	equal(t, "how many", len(resizes), 1)
}
