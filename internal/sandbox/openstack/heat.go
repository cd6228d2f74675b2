package openstack

import (
	"net/http"
	"time"
)

const (
	heatV1 = HeatPath + "/v1/" + projectID
	// minionsResource is the ResourceGroup in a group's stack. It is a nested stack, with a resource for each member.
	minionsResource = "kube_minions"
	refsOutput      = "refs_map"
)

func (c *Cloud) routeHeat() {
	c.routeRoot(HeatPath, func(x *exchange) reply {
		return reply{http.StatusMultipleChoices, enveloped("versions", []apiVersion{{ID: "v1.0", Status: "CURRENT", Links: x.selfLink(HeatPath + "/v1/")}})}
	})
	const canonical = "GET " + heatV1 + "/stacks/{name}/{stack}"
	c.route(canonical, withStack(getStack))
	c.route(canonical+"/resources", withStack(listResources))
	c.route(canonical+"/resources/{resource}", withStack(getResource))
	c.route(canonical+"/outputs/"+refsOutput, withStack(getRefs))
	for _, rest := range []string{"", "/resources"} {
		// Heat sends those who know only a stack's id or name to the path that has both.
		c.route("GET "+heatV1+"/stacks/{stack}"+rest, withStack(func(x *exchange, found stack) reply {
			location := x.url(found.path() + rest)
			if query := x.request.URL.RawQuery; query != "" {
				location += "?" + query
			}
			x.header.Set("Location", location)
			return reply{status: http.StatusFound}
		}))
	}
}

// stack is a group's own, or the one nested in it.
type stack struct {
	id, name string
	group    *group
	nested   bool
}

func (s *state) stackOf(g *group) stack {
	return stack{id: s.stackID(g), name: s.stackName(g), group: g}
}

func (s stack) minions() stack {
	return stack{derivedID(s.id, minionsResource), s.name + "-" + minionsResource + "-" + suffix(12, s.id), s.group, true}
}

func (s stack) path() string { return heatV1 + "/stacks/" + s.name + "/" + s.id }

func heatNotFound(what string) reply {
	return reply{http.StatusNotFound, struct {
		Code        int    `json:"code"`
		Title       string `json:"title"`
		Explanation string `json:"explanation"`
	}{http.StatusNotFound, http.StatusText(http.StatusNotFound), what + " could not be found."}}
}

func withStack(next func(*exchange, stack) reply) handler {
	return authenticated(func(x *exchange) reply {
		ident := x.request.PathValue("stack")
		for _, g := range x.Groups {
			for _, candidate := range []stack{x.stackOf(g), x.stackOf(g).minions()} {
				if x.Settings.Driver == Heat && g.Role != roleMaster && (candidate.id == ident || candidate.name == ident) {
					return next(x, candidate)
				}
			}
		}
		return heatNotFound("The Stack (" + ident + ")")
	})
}

// reference is what Heat knows a member by, beside its index: the server's id once there is a server.
func (m *machine) reference(now time.Time) string {
	switch m.status(now) {
	case ServerActive:
		return m.ID
	case ServerBuilding:
		return "kube-minion"
	}
	return m.index()
}

type stackOutput struct {
	Key   string            `json:"output_key"`
	Value map[string]string `json:"output_value"`
}

func (s stack) refs(now time.Time) stackOutput {
	refs := stackOutput{refsOutput, map[string]string{}}
	for _, m := range s.group.Machines {
		refs.Value[m.index()] = m.reference(now)
	}
	return refs
}

func getRefs(x *exchange, s stack) reply {
	if !s.nested {
		return heatNotFound("The output " + refsOutput)
	}
	return reply{http.StatusOK, enveloped("output", s.refs(x.now))}
}

func getStack(x *exchange, s stack) reply {
	d := struct {
		ID      string        `json:"id"`
		Name    string        `json:"stack_name"`
		Status  Status        `json:"stack_status"`
		Reason  string        `json:"stack_status_reason"`
		Created string        `json:"creation_time"`
		Outputs []stackOutput `json:"outputs"`
		Links   []link        `json:"links"`
	}{s.id, s.name, s.group.Status, s.group.Reason, s.group.Created.UTC().Format(time.RFC3339), []stackOutput{}, x.selfLink(s.path())}
	if s.nested {
		d.Outputs = append(d.Outputs, s.refs(x.now))
	}
	return reply{http.StatusOK, enveloped("stack", d)}
}

type resourceDocument struct {
	Name      string `json:"resource_name"`
	LogicalID string `json:"logical_resource_id"`
	// PhysicalID is a nested stack's, also for a member: it is never the server's.
	PhysicalID string `json:"physical_resource_id"`
	Type       string `json:"resource_type"`
	Status     Status `json:"resource_status"`
	Reason     string `json:"resource_status_reason"`
}

func (s stack) resources(now time.Time) []resourceDocument {
	if !s.nested {
		return []resourceDocument{{minionsResource, minionsResource, s.minions().id, "OS::Heat::ResourceGroup", s.group.Status, s.group.Reason}}
	}
	members := []resourceDocument{}
	for _, m := range s.group.Machines {
		member := resourceDocument{m.index(), m.index(), derivedID(m.ID, "stack"), "kubeminion.yaml", CreateInProgress, "state changed"}
		if failure := m.failure(now); failure != "" {
			member.Status, member.Reason = CreateFailed, "resources["+m.index()+"].resources.kube-minion: "+failure
		} else if m.isNode(now) {
			member.Status = CreateComplete
		}
		members = append(members, member)
	}
	return members
}

func listResources(x *exchange, s stack) reply {
	return reply{http.StatusOK, enveloped("resources", s.resources(x.now))}
}

func getResource(x *exchange, s stack) reply {
	name := x.request.PathValue("resource")
	for _, resource := range s.resources(x.now) {
		if resource.Name == name {
			return reply{http.StatusOK, enveloped("resource", resource)}
		}
	}
	return heatNotFound("The Resource (" + name + ")")
}
