package contract

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"stowage.dev/stowage/internal/sandbox/openstack"
)

// These tests go past the provider. They hold the simulator to traps that the provider avoids.

func magnumRefusesBadRequests(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 2, "min_node_count": 1, "max_node_count": 3})
	replace := func(path string, value int) []object {
		return []object{{"op": "replace", "path": path, "value": value}}
	}
	resize := func(body object) reply { return l.ask(http.MethodPost, resizePath, body) }
	create := func(body object) reply { return l.ask(http.MethodPost, "/nodegroups", body) }

	for status, replies := range map[int]map[string]reply{
		http.StatusBadRequest: {
			"above the maximum":      resize(object{"nodegroup": "gpu", "node_count": 4}),
			"below the minimum":      resize(object{"nodegroup": "gpu", "node_count": 0}),
			"a negative count":       resize(object{"node_count": -1}),
			"no count":               resize(object{"nodegroup": "gpu"}),
			"an unknown field":       resize(object{"node_count": 1, "force": true}),
			"the control plane":      resize(object{"nodegroup": openstack.DefaultMaster, "node_count": 3}),
			"zero at 1.9":            l.askAt("container-infra 1.9", http.MethodPost, resizePath, object{"node_count": 0}),
			"a second control plane": create(object{"name": "more", "role": "master"}),
			"deleting a default":     l.ask(http.MethodDelete, "/nodegroups/"+openstack.DefaultWorker, nil),
			"patching the count":     l.ask(http.MethodPatch, "/nodegroups/gpu", replace("/node_count", 3)),
			"a page of none":         l.ask(http.MethodGet, "/nodegroups?limit=0", nil),
			"a number as marker":     l.ask(http.MethodGet, "/nodegroups?marker=1", nil),
		},
		http.StatusNotFound: {
			"reading an unknown group":  l.ask(http.MethodGet, "/nodegroups/other", nil),
			"resizing an unknown group": resize(object{"nodegroup": "other", "node_count": 1}),
		},
		http.StatusNotAcceptable: {
			"groups without a version": l.askAt("", http.MethodGet, "/nodegroups", nil),
			"resize without a version": l.askAt("", http.MethodPost, resizePath, object{"node_count": 1}),
			"the long service type":    l.askAt("container-infrastructure-management 1.10", http.MethodGet, "/nodegroups", nil),
		},
		http.StatusConflict: {
			"a name that is taken":      create(object{"name": "gpu"}),
			"a count above the maximum": create(object{"name": "more", "node_count": 3, "max_node_count": 2}),
			"a maximum below the count": l.ask(http.MethodPatch, "/nodegroups/gpu", replace("/max_node_count", 1)),
		},
	} {
		for name, reply := range replies {
			if reply.status != status {
				t.Errorf("%s: status %d, want %d: %s", name, reply.status, status, reply.body)
			}
		}
	}
}

func magnumHasThreeShapesOfError(t *testing.T, l *lab) {
	keys := func(o object) []string { return slices.Sorted(maps.Keys(o)) }
	listed := func(r reply) object {
		var body struct{ Errors []object }
		if r.decode(&body); len(body.Errors) != 1 {
			t.Fatalf("%s: want one error: %s", r.request, r.body)
		}
		return body.Errors[0]
	}

	missing := l.ask(http.MethodGet, "/nodegroups/other", nil)
	equal(t, "the usual keys", keys(listed(missing)), []string{"code", "detail", "links", "request_id", "status", "title"})
	equal(t, "the request id in the body", listed(missing)["request_id"], "")
	equal(t, "a request id in the header", strings.HasPrefix(missing.header.Get("X-Openstack-Request-Id"), "req-"), true)

	tooHigh := listed(l.askAt("container-infra 1.99", http.MethodGet, "", nil).want(http.StatusNotAcceptable))
	equal(t, "the keys for a version", keys(tooHigh), []string{"code", "description", "links", "max_version", "min_version", "title"})
	equal(t, "the highest version", tooHigh["max_version"], "1.10")

	l.token = "not-a-token"
	refused := l.ask(http.MethodGet, "", nil).want(http.StatusUnauthorized)
	var body struct{ Error object }
	refused.decode(&body)
	equal(t, "the keys for a token", keys(body.Error), []string{"code", "message", "title"})
	equal(t, "a challenge", strings.HasPrefix(refused.header.Get("WWW-Authenticate"), "Keystone uri="), true)
}

func magnumsListsMislead(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "role": "gpu", "node_count": 2, "min_node_count": 1, "max_node_count": 3})
	var page struct {
		Groups []record `json:"nodegroups"`
		Next   string
	}
	l.ask(http.MethodGet, "/nodegroups?role=gpu&limit=1", nil).want(http.StatusOK).decode(&page)
	equal(t, "the list, without limits", page.Groups, []record{{Name: "gpu", Size: 2, Status: "CREATE_COMPLETE"}})
	equal(t, "the group", l.record("gpu"), record{Name: "gpu", Size: 2, Min: 1, Max: new(3), Status: "CREATE_COMPLETE"})

	next, err := url.Parse(page.Next)
	must(t, err)
	if !next.IsAbs() || next.Query().Has("role") {
		t.Errorf("the link after a full page is %q, want an absolute one that has lost the role", page.Next)
	}
	l.ask(http.MethodGet, "/nodegroups?"+next.RawQuery, nil).want(http.StatusOK).decode(&page)
	equal(t, "the last page", page.Groups, nil)
}

func magnumAcceptsCarelessResizes(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 2})
	servers := l.servers("gpu")
	for _, body := range []object{
		{"node_count": 5},
		{"node_count": 3},
		{"nodegroup": "gpu", "node_count": 1, "nodes_to_remove": []string{"unknown", "", "unknown"}},
	} {
		l.ask(http.MethodPost, resizePath, body).want(http.StatusAccepted)
		l.drain()
	}
	equal(t, "the default group, which takes the last count", l.record(openstack.DefaultWorker).Size, 3)
	equal(t, "servers, of which the driver chose one", l.servers("gpu"), servers[1:])
	var cluster record
	l.ask(http.MethodGet, "", nil).want(http.StatusOK).decode(&cluster)
	equal(t, "the cluster's count of all workers", cluster.Size, 4)
}
