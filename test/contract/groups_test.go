package contract

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/cloud/magnum"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func microversionIsNegotiated(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 1})
	equal(t, "minimum at 1.10", l.group(l.provider(), "gpu").Min, 0)

	l.setLimits(defaultPage, 9)
	provider := l.provider()
	equal(t, "minimum at 1.9", l.group(provider, "gpu").Min, 1)
	wantError(t, l.resize(provider, "gpu", 1, 0, l.servers("gpu")...), cloud.Refused, "needs version 1.10")
	must(t, l.resize(provider, "gpu", 1, 2))

	l.setLimits(defaultPage, 8)
	_, err := l.provider().Refresh(t.Context())
	wantError(t, err, cloud.Unsupported, "up to version 1.8", "need 1.9")
}

func manyGroupsComeInPages(t *testing.T, l *lab) {
	var specs []object
	want := []cloud.Group{{Name: openstack.DefaultWorker, Role: "worker"}}
	// With the two default groups these fill four pages, so a fifth is empty.
	for i := range 18 {
		group := cloud.Group{Name: fmt.Sprintf("group-%02d", i), Role: "gpu", Size: i%3 + 1, Min: i % 3, MachineType: flavor}
		spec := object{"name": group.Name, "role": group.Role, "node_count": group.Size, "min_node_count": group.Min}
		if i > 0 {
			group.Max, spec["max_node_count"] = new(i+3), i+3
		}
		specs, want = append(specs, spec), append(want, group)
	}
	l.addGroups(specs...)
	l.setLimits(5, defaultMicroversion)

	got := l.refresh(l.provider()).Groups
	for i := range got {
		if got[i].ID == "" {
			t.Errorf("group %s has no id", got[i].Name)
		}
		got[i].ID, got[i].NodeLabels = "", nil
	}
	got[0].MachineType = "" // the default group's is the cloud's choice
	equal(t, "groups", got, want)
}

func groupsComeAndGo(t *testing.T, l *lab) {
	provider := l.provider()
	l.ask(http.MethodPost, "/nodegroups", object{"name": "gpu", "flavor_id": flavor}).want(http.StatusAccepted)
	l.drain()
	equal(t, "state while created", l.group(provider, "gpu").State, cloud.GroupUnusable)
	wantError(t, l.resize(provider, "gpu", 1, 2), cloud.Refused, "CREATE_IN_PROGRESS")
	l.settle()

	patch := []object{{"op": "replace", "path": "/max_node_count", "value": 7}}
	l.ask(http.MethodPatch, "/nodegroups/gpu", patch).want(http.StatusAccepted)
	l.drain()
	first := l.group(provider, "gpu")
	equal(t, "new maximum", first.Max, new(7))
	equal(t, "state while patched", first.State, cloud.GroupChanging)
	l.settle()

	l.ask(http.MethodDelete, "/nodegroups/gpu", nil).want(http.StatusNoContent)
	l.drain()
	equal(t, "state while deleted", l.group(provider, "gpu").State, cloud.GroupUnusable)
	l.settle()

	// A request that was meant for the first group must not reach its namesake.
	l.addGroups(object{"name": "gpu"})
	wantError(t, l.resize(provider, "gpu", 1, 2), cloud.NotFound, "gpu")
	if second := l.group(provider, "gpu"); second.ID == first.ID || second.Size != 1 {
		t.Errorf("the second group is %+v, and the first was %+v", second, first)
	}
}

func rivalIsNoticed(t *testing.T, l *lab) {
	provider := l.provider()
	equal(t, "rival", l.refresh(provider).Rival, "")
	l.enableAutoScaling()
	if rival := l.refresh(provider).Rival; !strings.Contains(rival, "auto_scaling_enabled") {
		t.Errorf("the rival is %q, want the label named", rival)
	}
}

func errorsHaveKinds(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 2, "min_node_count": 2, "max_node_count": 3})
	credentials := string(l.Credentials.CloudConf(l.Keystone))
	_, err := l.providerFor(credentials, magnum.Config{Cluster: "other"}).Refresh(t.Context())
	wantError(t, err, cloud.NotFound, "Cluster other could not be found", "(req-")
	_, err = l.providerFor(credentials+"region=Elsewhere\n", magnum.Config{}).Refresh(t.Context())
	wantError(t, err, cloud.NotFound, "Magnum is in RegionOne")

	provider, servers := l.providerFor(credentials, magnum.Config{Cluster: l.UUID}), l.servers("gpu")
	wantError(t, l.resize(provider, "other", 0, 1), cloud.NotFound, `"other"`)
	wantError(t, l.resize(provider, openstack.DefaultMaster, 1, 3), cloud.NotFound, "no group of workers")
	wantError(t, l.resize(provider, "gpu", 2, 4), cloud.Refused, "min_node_count = 2, max_node_count = 3")
	wantError(t, l.resize(provider, "gpu", 2, 1, servers[0]), cloud.Refused, "min_node_count = 2, max_node_count = 3")
	wantError(t, l.resize(provider, "gpu", 1, 3), cloud.Changed, "has size 2")
	l.drain()
	equal(t, "servers", l.servers("gpu"), servers)
}
