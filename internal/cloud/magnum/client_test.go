package magnum

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

const (
	loginPath   = "/auth/tokens"
	clusterPath = "/clusters/" + openstack.ClusterName
)

// expireAtFirstRead ends the token just as the provider reads many groups at once.
func (l *lab) expireAtFirstRead(then func()) {
	for i := range 2 * maxInFlight {
		l.seed(fmt.Sprint("group-", i), 0)
	}
	l.override("/nodegroups", func(w http.ResponseWriter, r *http.Request) {
		l.override("/nodegroups", nil)
		l.sim.ServeHTTP(w, r)
		_ = l.sim.ExpireTokens() // only a state file can fail it
		then()
	})
}

func TestReadersShareOneNewToken(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.expireAtFirstRead(func() {})
	must(t, l.refresh())
	equal(t, "logins", l.sim.Overview().Logins, 2)
}

func TestReadersSurviveAFailedRenewal(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.expireAtFirstRead(func() { l.override(loginPath, answer(http.StatusServiceUnavailable, "")) })
	wantError(t, l.refresh(), cloud.Unavailable, "cannot log in", "503")
	l.override(loginPath, nil)
	must(t, l.refresh())
}

func TestTokenThatIsAlwaysRefusedIsRenewedOnce(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.override(clusterPath, answer(http.StatusUnauthorized, ""))
	wantError(t, l.refresh(), cloud.Unauthorized, "Magnum answered 401")
	equal(t, "logins", l.sim.Overview().Logins, 2)
}

func TestRotatedCredentialsAreReadAgain(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	good := l.sim.Credentials()
	old := good
	old.TrusteePassword = "withdrawn"
	must(t, os.WriteFile(l.file, old.CloudConf(l.url), 0o600))
	l.restart()
	wantError(t, l.refresh(), cloud.Unauthorized, l.file, "needs double quotes")

	must(t, os.Remove(l.file))
	wantError(t, l.refresh(), cloud.Unauthorized, "reading the file again failed")
	must(t, os.WriteFile(l.file, good.CloudConf(l.url), 0o600))
	must(t, l.refresh())
}

func TestReadsOutlastBriefFaults(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	for path, status := range map[string]int{loginPath: 500, clusterPath: 429, "/nodegroups": 502} {
		must(t, l.sim.Fail(openstack.Outage{Path: path, Status: status, Count: 2}))
	}
	must(t, l.refresh())
	equal(t, "outages left", l.sim.Overview().Outages, nil)
}

func TestFailedRefreshKeepsTheGroups(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	group := l.seedSpec(openstack.GroupSpec{Name: "gpu", Count: 1})
	must(t, l.refresh())
	must(t, l.sim.Fail(openstack.Outage{Path: group.ID, Count: 100}))
	wantError(t, l.refresh(), cloud.Unavailable, "read node group gpu", "503")
	_, ok := l.MemberOf(nodeOf(group.Servers[0]))
	equal(t, "the node is claimed", ok, true)
}

func TestGroupThatGoesDuringARefreshIsLeftOut(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.override(l.seedSpec(openstack.GroupSpec{Name: "gpu"}).ID, answer(http.StatusNotFound, ""))
	cluster, err := l.Refresh(t.Context())
	must(t, err)
	equal(t, "groups", len(cluster.Groups), 1)
}

func TestClusterIsFollowedByItsUUID(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	must(t, l.refresh())
	l.override(clusterPath, answer(http.StatusConflict, `{"errors":[{"detail":"Multiple clusters exist with same name. Please use the cluster uuid instead."}]}`))
	must(t, l.refresh())
	l.restart()
	wantError(t, l.refresh(), cloud.Refused, "use the cluster uuid")
}

func TestSilentServerTimesOut(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.client.timeout = 50 * time.Millisecond
	l.override(loginPath, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then is a closed connection noticed
		<-r.Context().Done()
	})
	wantError(t, l.refresh(), cloud.Unavailable, "no usable answer from Keystone")
}

func TestErrorShapes(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		body   string
		kind   cloud.Kind
		words  string
	}{
		"Magnum's":          {400, `{"errors":[{"code":"client","status":400,"title":"Short","detail":"The whole story."}]}`, cloud.Refused, "400: The whole story"},
		"of a version":      {406, `{"errors":[{"code":"magnum.microversion-unsupported","description":"No.","max_version":"1.7"}]}`, cloud.Unsupported, "up to version 1.7"},
		"Keystone's":        {403, `{"error":{"code":403,"title":"Forbidden","message":"Policy says no."}}`, cloud.Unauthorized, "403: Policy says no"},
		"Nova's":            {404, `{"itemNotFound":{"code":404,"message":"Not here."}}`, cloud.NotFound, "404: Not here"},
		"a proxy's":         {502, `<html>upstream is down</html>`, cloud.Unavailable, "502: Bad Gateway"},
		"a portal's page":   {200, `<html>welcome</html>`, cloud.Unavailable, "no usable answer from Magnum"},
		"an empty document": {200, `{}`, cloud.Unavailable, "not a cluster"},
		"a long one":        {400, `{"errors":[{"detail":"start` + strings.Repeat(`\n é`, 5000) + ` the cause"}]}`, cloud.Refused, "the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, openstack.ClusterAPI)
			l.override(clusterPath, answer(c.status, c.body))
			err := l.refresh()
			wantError(t, err, c.kind, "cannot read cluster sandbox", c.words)
			if len(err.Error()) > 600 || strings.Contains(err.Error(), "\n") {
				t.Errorf("the message is not one short line: %q", err)
			}
		})
	}
}

func TestSecretsThatTheCloudEchoesAreHidden(t *testing.T) {
	l := newLab(t, openstack.Heat)
	password := l.sim.Credentials().TrusteePassword
	l.override(loginPath, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(http.StatusBadRequest, fmt.Sprintf(`{"error":{"message":%q}}`, body))(w, r)
	})
	err := l.refresh()
	wantError(t, err, cloud.Unauthorized, "[hidden]")
	wantHidden(t, err, password)

	l.override(loginPath, nil)
	must(t, l.refresh())
	token := l.client.session.provider.Token()
	must(t, l.sim.SetFaults(openstack.DefaultWorker, openstack.GroupFaults{Raise: "bad parameters " + password + " " + token}))
	err = l.resize(openstack.DefaultWorker, 0, 1)
	wantError(t, err, cloud.Failed, "bad parameters [hidden] [hidden]")
	wantHidden(t, l.described(openstack.DefaultWorker).Failure, password, token)

	l.override("/nodegroups", answer(http.StatusBadRequest, `{"errors":[{"detail":"bad header `+token+`"}]}`))
	wantError(t, l.refresh(), cloud.Refused, "bad header [hidden]")
}

func TestCredentialsGoOnlyToHostsThatAreNamed(t *testing.T) {
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	l := newLab(t, openstack.ClusterAPI)
	l.configure(func(s *openstack.Settings) { s.MaxLimit = 1 })

	l.override(loginPath, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	wantError(t, l.refresh(), cloud.Unavailable, "redirects to "+elsewhere.URL)
	l.override(loginPath, nil)

	// Behind a proxy, links and redirects name an inner address. Their paths still serve.
	l.override(clusterPath, http.RedirectHandler(elsewhere.URL+openstack.MagnumPath+"/v1/clusters/"+l.sim.Overview().ClusterID, http.StatusFound).ServeHTTP)
	l.override("/nodegroups", l.rewritten(l.url, elsewhere.URL))
	l.described(openstack.DefaultWorker)
	equal(t, "requests elsewhere", visits.Load(), 0)
}

func TestPagesThatGoRoundAreAnError(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.override("/nodegroups", answer(http.StatusOK, `{"nodegroups":[{"name":"gpu"}],"next":"/nodegroups?marker=same"}`))
	wantError(t, l.refresh(), cloud.Unavailable, "leads to no new one")
}
