package contract

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/cloud/magnum"
)

// flavor is that of every group that a test adds.
const flavor = "g1.large"

// lab is one test's cluster.
type lab struct {
	site
	backstage
	t *testing.T
	// token is the user's, for requests that go past the provider.
	token string
}

// provider logs in by the trust, as in a cluster that Magnum has made.
func (l *lab) provider() *magnum.Provider {
	return l.providerFor(string(l.Credentials.CloudConf(l.Keystone)), magnum.Config{})
}

// providerFor fills in the file and, unless it is given, the cluster.
func (l *lab) providerFor(credentials string, config magnum.Config) *magnum.Provider {
	l.t.Helper()
	config.CloudConfig = filepath.Join(l.t.TempDir(), "credentials")
	must(l.t, os.WriteFile(config.CloudConfig, []byte(credentials), 0o600))
	if config.Cluster == "" {
		config.Cluster = l.Name
	}
	provider, err := magnum.New(config)
	must(l.t, err)
	return provider
}

// impatientProvider is for resizes that will not show.
func (l *lab) impatientProvider() *magnum.Provider {
	return l.providerFor(string(l.Credentials.CloudConf(l.Keystone)), magnum.Config{ConfirmWithin: 500 * time.Millisecond})
}

// cloudConf takes keys and values in turn.
func (l *lab) cloudConf(pairs ...string) string {
	text := fmt.Sprintf("[Global]\nauth-url=%s/v3\n", l.Keystone)
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("%s=%q\n", pair[0], pair[1])
	}
	return text
}

func (l *lab) refresh(provider cloud.Provider) *cloud.Cluster {
	l.t.Helper()
	cluster, err := provider.Refresh(l.t.Context())
	must(l.t, err)
	return cluster
}

func (l *lab) group(provider cloud.Provider, name string) cloud.Group {
	l.t.Helper()
	groups := l.refresh(provider).Groups
	i := slices.IndexFunc(groups, func(g cloud.Group) bool { return g.Name == name })
	if i < 0 {
		l.t.Fatalf("no group %s among %+v", name, groups)
	}
	return groups[i]
}

func (l *lab) resize(provider cloud.Provider, group string, from, to int, remove ...string) error {
	return provider.Resize(l.t.Context(), cloud.Resize{Group: group, From: from, To: to, Remove: remove})
}

func (l *lab) login(identity, scope object) reply {
	l.t.Helper()
	auth := object{"identity": identity}
	if scope != nil {
		auth["scope"] = scope
	}
	return send(l.t, http.MethodPost, l.Keystone+"/v3/auth/tokens", nil, object{"auth": auth})
}

func byPassword(userID, password string) object {
	return object{"methods": []string{"password"}, "password": object{"user": object{"id": userID, "password": password}}}
}

const (
	versionHeader  = "OpenStack-API-Version"
	currentVersion = "container-infra 1.10"
)

// ask sends the user's own request about the cluster.
func (l *lab) ask(method, path string, body any) reply {
	l.t.Helper()
	return l.askAt(currentVersion, method, path, body)
}

func (l *lab) askAt(version, method, path string, body any) reply {
	l.t.Helper()
	if c := l.Credentials; l.token == "" {
		issued := l.login(byPassword(c.UserID, c.Password), object{"project": object{"id": c.ProjectID}})
		l.token = issued.want(http.StatusCreated).header.Get("X-Subject-Token")
	}
	header := map[string]string{"X-Auth-Token": l.token, versionHeader: version}
	return send(l.t, method, l.Magnum+"/v1/clusters/"+l.UUID+path, header, body)
}

// addGroups creates them through Magnum, and settles.
func (l *lab) addGroups(groups ...object) {
	l.t.Helper()
	for _, group := range groups {
		group["flavor_id"] = flavor
		l.ask(http.MethodPost, "/nodegroups", group).want(http.StatusAccepted)
	}
	l.settle()
}

// record is a node group as Magnum shows it.
type record struct {
	Name   string `json:"name"`
	Size   int    `json:"node_count"`
	Min    int    `json:"min_node_count"`
	Max    *int   `json:"max_node_count"`
	Status string `json:"status"`
	Reason string `json:"status_reason"`
}

func (l *lab) record(group string) (r record) {
	l.t.Helper()
	l.ask(http.MethodGet, "/nodegroups/"+group, nil).want(http.StatusOK).decode(&r)
	return r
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
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}
