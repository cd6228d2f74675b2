package openstack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

// groupSummary is a group as the list shows it.
type groupSummary struct {
	UUID      string  `json:"uuid"`
	Name      string  `json:"name"`
	Flavor    string  `json:"flavor_id"`
	Image     string  `json:"image_id"`
	Count     int     `json:"node_count"`
	Role      string  `json:"role"`
	IsDefault bool    `json:"is_default"`
	StackID   *string `json:"stack_id"`
	Status    Status  `json:"status,omitempty"`
	// In the list these are 0 and null, whatever is stored.
	Min int  `json:"min_node_count"`
	Max *int `json:"max_node_count"`
}

type groupDocument struct {
	groupSummary
	ID         int               `json:"id,omitempty"`
	ClusterID  string            `json:"cluster_id"`
	ProjectID  string            `json:"project_id"`
	Labels     map[string]string `json:"labels"`
	Added      map[string]string `json:"labels_added"`
	Overridden map[string]string `json:"labels_overridden"`
	Skipped    map[string]string `json:"labels_skipped"`
	Addresses  []string          `json:"node_addresses"`
	VolumeSize *int              `json:"docker_volume_size"`
	Reason     *string           `json:"status_reason"`
	Version    *string           `json:"version"`
	Links      []link            `json:"links"`
	Created    string            `json:"created_at,omitempty"`
	Updated    string            `json:"updated_at,omitempty"`
}

func (s *state) groupSummary(g *group) groupSummary {
	return groupSummary{
		UUID: g.ID, Name: g.Name, Flavor: g.Flavor, Image: g.Image, Count: g.Size, Role: g.Role,
		IsDefault: g.isDefault(), StackID: nullable(s.stackID(g)), Status: g.Status,
	}
}

func (x *exchange) groupDocument(g *group) groupDocument {
	d := groupDocument{
		groupSummary: x.groupSummary(g), ID: g.Serial, ClusterID: x.ClusterID, ProjectID: projectID,
		Labels: g.Labels, Added: map[string]string{}, Overridden: map[string]string{}, Skipped: x.clusterLabels(),
		Addresses: []string{}, Reason: nullable(g.Reason), Links: x.selfLink(x.clusterPath() + "/nodegroups/" + g.ID),
	}
	d.Min, d.Max = g.Min, g.Max
	if g.isDefault() {
		d.Labels = x.clusterLabels()
	}
	for key, value := range d.Labels {
		if inherited, ok := d.Skipped[key]; !ok {
			d.Added[key] = value
		} else if inherited != value {
			d.Overridden[key] = inherited
		}
		delete(d.Skipped, key)
	}
	if g.Serial > 0 { // the conductor has stored it
		d.Created, d.Updated = magnumTime(g.Created), magnumTime(g.Updated)
	}
	return d
}

func noSuchGroup(ident string) reply {
	return magnumError(http.StatusNotFound, "Nodegroup %s could not be found.", ident)
}

func withGroup(next func(*exchange, *group) reply) handler {
	return func(x *exchange) reply {
		ident := x.request.PathValue("group")
		if g := x.group(ident); g != nil {
			return next(x, g)
		}
		return noSuchGroup(ident)
	}
}

func getGroup(x *exchange, g *group) reply { return reply{http.StatusOK, x.groupDocument(g)} }

var isUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString

var groupOrders = map[string]func(a, b *group) int{
	"id":         func(a, b *group) int { return cmp.Compare(a.Serial, b.Serial) },
	"uuid":       func(a, b *group) int { return cmp.Compare(a.ID, b.ID) },
	"name":       func(a, b *group) int { return cmp.Compare(a.Name, b.Name) },
	"role":       func(a, b *group) int { return cmp.Compare(a.Role, b.Role) },
	"node_count": func(a, b *group) int { return cmp.Compare(a.Size, b.Size) },
	"created_at": func(a, b *group) int { return a.Created.Compare(b.Created) },
}

func listGroups(x *exchange) reply {
	marker, role := x.query("marker"), x.query("role")
	key, direction := cmp.Or(x.query("sort_key"), "id"), cmp.Or(x.query("sort_dir"), "asc")
	limit, positive := x.pageLimit()
	switch {
	case !positive:
		return magnumError(http.StatusBadRequest, "Limit must be positive")
	case marker != "" && !isUUID(marker):
		return magnumError(http.StatusBadRequest, "Invalid input for field/attribute marker. Expected a UUID but received %s.", marker)
	case groupOrders[key] == nil || direction != "asc" && direction != "desc":
		return magnumError(http.StatusBadRequest, "Cannot sort by %s, %s.", key, direction)
	}
	groups := slices.SortedStableFunc(slices.Values(x.Groups), groupOrders[key])
	if direction == "desc" {
		slices.Reverse(groups)
	}
	groups = slices.DeleteFunc(groups, func(g *group) bool { return role != "" && g.Role != role && g.ID != marker })
	page, found := pageAfter(groups, func(g *group) string { return g.ID }, marker, limit)
	if !found {
		return noSuchGroup(marker)
	}
	list := struct {
		Groups []groupSummary `json:"nodegroups"`
		Next   string         `json:"next,omitempty"`
	}{Groups: []groupSummary{}}
	for _, g := range page {
		list.Groups = append(list.Groups, x.groupSummary(g))
	}
	// Any full page has a next one, and its link forgets the role.
	if len(page) == limit {
		list.Next = x.url(fmt.Sprintf("%s/nodegroups?sort_key=%s&sort_dir=%s&limit=%d&marker=%s", x.clusterPath(), key, direction, limit, page[limit-1].ID))
	}
	return reply{http.StatusOK, list}
}

// scalar is a string, or the text of a number or a truth value.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}

func createGroup(x *exchange) reply {
	body := struct {
		Name        string            `json:"name"`
		Flavor      string            `json:"flavor_id"`
		Image       string            `json:"image_id"`
		Role        string            `json:"role"`
		Count       int               `json:"node_count"`
		Min         int               `json:"min_node_count"`
		Max         *int              `json:"max_node_count"`
		Labels      map[string]scalar `json:"labels"`
		MergeLabels bool              `json:"merge_labels"`
		VolumeSize  int               `json:"docker_volume_size"`
	}{Count: 1}
	if err := x.decode(&body); err != nil {
		return invalidBody(err)
	}
	g := &group{
		ID: newID(), Name: body.Name, Role: cmp.Or(body.Role, roleWorker), Size: body.Count, limits: limits{body.Min, body.Max},
		Flavor: cmp.Or(body.Flavor, x.group(DefaultWorker).Flavor), Image: cmp.Or(body.Image, defaultImage), Labels: map[string]string{},
	}
	switch {
	case g.Name == "" || g.Size < 0 || g.Min < 0 || g.Max != nil && *g.Max < 0:
		return magnumError(http.StatusBadRequest, "Invalid input: a nodegroup needs a name, and no count can be negative.")
	case x.group(g.Name) != nil:
		return magnumError(http.StatusConflict, "A node group with name %s already exists in the cluster %s.", g.Name, ClusterName)
	case !g.allow(g.Size):
		return outsideLimits(g)
	case g.Role == roleMaster:
		return magnumError(http.StatusBadRequest, "Creating master nodegroups is currently not supported.")
	}
	if body.Labels == nil || body.MergeLabels {
		maps.Copy(g.Labels, x.clusterLabels())
	}
	for key, value := range body.Labels {
		g.Labels[key] = string(value)
	}
	x.enqueue(&task{GroupID: g.ID, Create: g}, x.now)
	return reply{http.StatusAccepted, x.groupDocument(g)}
}

func outsideLimits(g *group) reply {
	return magnumError(http.StatusConflict, "node_count (%d) for %s is invalid (%s).", g.Size, g.Name, g.describe())
}

func patchGroup(x *exchange, stored *group) reply {
	var patch []struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value scalar `json:"value"`
	}
	if err := x.decode(&patch); err != nil {
		return invalidBody(err)
	}
	g := *stored
	for _, edit := range patch {
		var value *int
		if edit.Op != "remove" {
			n, err := strconv.Atoi(string(edit.Value))
			if value = &n; err != nil || n < 0 || edit.Op != "add" && edit.Op != "replace" {
				return magnumError(http.StatusBadRequest, "Cannot %s %s with %q.", edit.Op, edit.Path, edit.Value)
			}
		}
		switch edit.Path {
		case "/min_node_count":
			g.Min = *cmp.Or(value, new(0))
		case "/max_node_count":
			g.Max = value
		default:
			return magnumError(http.StatusBadRequest, "'%s' is an internal attribute and can not be updated", edit.Path)
		}
	}
	if !g.allow(g.Size) {
		return outsideLimits(&g)
	}
	x.enqueue(&task{GroupID: g.ID, Limits: &g.limits}, x.now)
	return reply{http.StatusAccepted, x.groupDocument(&g)}
}

func deleteGroup(x *exchange, g *group) reply {
	if g.isDefault() {
		return magnumError(http.StatusBadRequest, "Deleting a default nodegroup is not supported.")
	}
	x.enqueue(&task{GroupID: g.ID, Delete: true}, x.now)
	return reply{status: http.StatusNoContent}
}
