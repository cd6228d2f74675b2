package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	magnumType    = "container-infra"
	magnumV1      = MagnumPath + "/v1"
	versionHeader = "OpenStack-API-Version"
	defaultImage  = "ubuntu-kube"
)

// The microversions that matter.
const (
	firstMicroversion = 1
	resizeSince       = 7
	groupsSince       = 9
	sizeZeroSince     = 10
	lastMicroversion  = 12
)

func (c *Cloud) routeMagnum() {
	c.routeRoot(MagnumPath, func(x *exchange) reply {
		v1 := apiVersion{ID: "v1", Status: "CURRENT", Links: x.selfLink(magnumV1 + "/"), Min: magnumVersion(firstMicroversion), Max: magnumVersion(x.Settings.MaxMicroversion)}
		return reply{http.StatusOK, enveloped("versions", []apiVersion{v1})}
	})
	c.routeRoot(magnumV1, magnumSince(firstMicroversion, func(x *exchange) reply {
		return reply{http.StatusOK, apiVersion{ID: "v1", Links: x.selfLink(magnumV1 + "/")}}
	}))
	c.route("GET "+magnumV1+"/clusters", authenticated(magnumSince(firstMicroversion, func(x *exchange) reply {
		return reply{http.StatusOK, enveloped("clusters", []clusterDocument{x.clusterDocument()})}
	})))
	for _, r := range []struct {
		method, path string
		since        int
		handle       handler
	}{
		{http.MethodGet, "", firstMicroversion, func(x *exchange) reply { return reply{http.StatusOK, x.clusterDocument()} }},
		{http.MethodPost, "/actions/resize", resizeSince, resizeGroup},
		{http.MethodGet, "/nodegroups", groupsSince, listGroups},
		{http.MethodPost, "/nodegroups", groupsSince, createGroup},
		{http.MethodGet, "/nodegroups/{group}", groupsSince, withGroup(getGroup)},
		{http.MethodPatch, "/nodegroups/{group}", groupsSince, withGroup(patchGroup)},
		{http.MethodDelete, "/nodegroups/{group}", groupsSince, withGroup(deleteGroup)},
	} {
		c.route(r.method+" "+magnumV1+"/clusters/{cluster}"+r.path, authenticated(magnumSince(r.since, withCluster(r.handle))))
	}
}

// magnumFault is Magnum's usual error. Its request id is always empty.
type magnumFault struct {
	RequestID string `json:"request_id"`
	Code      string `json:"code"`
	Status    int    `json:"status"`
	Title     string `json:"title"`
	Detail    string `json:"detail"`
	Links     []link `json:"links"`
}

// versionFault is the error for a version beyond the range. It has no request id, status or detail.
type versionFault struct {
	Code        string `json:"code"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Min         string `json:"min_version"`
	Max         string `json:"max_version"`
	Links       []link `json:"links"`
}

func magnumError(status int, format string, args ...any) reply {
	fault := magnumFault{Code: "client", Status: status, Detail: fmt.Sprintf(format, args...), Links: []link{}}
	if fault.Title = strings.TrimSuffix(fault.Detail, "."); status == http.StatusNotAcceptable {
		fault.Code = ""
	}
	return reply{status, enveloped("errors", []magnumFault{fault})}
}

func magnumVersion(minor int) string { return "1." + strconv.Itoa(minor) }

// magnumSince negotiates the microversion, for a route that came with the given one.
func magnumSince(since int, next handler) handler {
	return func(x *exchange) reply {
		lowest, highest := magnumVersion(firstMicroversion), magnumVersion(x.Settings.MaxMicroversion)
		header := cmp.Or(x.request.Header.Get(versionHeader), magnumType+" "+lowest)
		asked, named := strings.CutPrefix(header, magnumType+" ")
		if strings.EqualFold(asked, "latest") {
			asked, named = highest, true
		}
		if !named {
			return magnumError(http.StatusNotAcceptable, "Invalid service type for %s header", versionHeader)
		}
		x.header.Set("OpenStack-API-Minimum-Version", magnumType+" "+lowest)
		x.header.Set("OpenStack-API-Maximum-Version", magnumType+" "+highest)
		x.header.Set(versionHeader, magnumType+" "+asked)
		minor, ok := minorOf(asked, "1")
		switch {
		case !ok || minor < firstMicroversion || minor > x.Settings.MaxMicroversion:
			return reply{http.StatusNotAcceptable, enveloped("errors", []versionFault{{
				Code: "magnum.microversion-unsupported", Title: "Requested microversion is unsupported", Min: lowest, Max: highest, Links: []link{},
				Description: fmt.Sprintf("Version %s is not in the supported range, [%s, %s].", asked, lowest, highest),
			}})}
		case minor < since:
			return magnumError(http.StatusNotAcceptable, "Version %s was requested, and this route needs %s.", asked, magnumVersion(since))
		}
		x.microversion = minor
		return next(x)
	}
}

func withCluster(next handler) handler {
	return func(x *exchange) reply {
		if ident := x.request.PathValue("cluster"); ident != ClusterName && ident != x.ClusterID {
			return magnumError(http.StatusNotFound, "Cluster %s could not be found.", ident)
		}
		return next(x)
	}
}

type clusterDocument struct {
	UUID         string            `json:"uuid"`
	Name         string            `json:"name"`
	ProjectID    string            `json:"project_id"`
	TemplateID   string            `json:"cluster_template_id"`
	StackID      string            `json:"stack_id"`
	Flavor       string            `json:"flavor_id"`
	MasterFlavor string            `json:"master_flavor_id"`
	NodeCount    int               `json:"node_count"`
	MasterCount  int               `json:"master_count"`
	Labels       map[string]string `json:"labels"`
	Links        []link            `json:"links"`
	Status       Status            `json:"status"`
	Reason       *string           `json:"status_reason"`
	Created      string            `json:"created_at"`
	Updated      string            `json:"updated_at"`
}

func (x *exchange) clusterDocument() clusterDocument {
	d := clusterDocument{
		UUID: x.ClusterID, Name: ClusterName, ProjectID: projectID, TemplateID: derivedID(x.ClusterID, "template"), StackID: x.clusterStackID(),
		Flavor: x.group(DefaultWorker).Flavor, MasterFlavor: x.group(DefaultMaster).Flavor,
		Labels: x.clusterLabels(), Links: x.selfLink(x.clusterPath()),
		Status: x.clusterStatus(), Reason: nullable(x.Reason), Created: magnumTime(x.Created), Updated: magnumTime(x.Updated),
	}
	for _, g := range x.Groups {
		if g.Role == roleMaster {
			d.MasterCount += g.Size
		} else {
			d.NodeCount += g.Size
		}
	}
	return d
}

func (s *state) clusterPath() string { return magnumV1 + "/clusters/" + s.ClusterID }

// clusterLabels are settings for the driver. No node gets them.
func (s *state) clusterLabels() map[string]string {
	labels := map[string]string{"availability_zone": "nova"}
	if s.Settings.AutoScalingEnabled {
		labels["auto_scaling_enabled"] = "true"
	}
	return labels
}

func magnumTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05-07:00") }

func resizeGroup(x *exchange) reply {
	var body struct {
		Count  *int     `json:"node_count"`
		Group  string   `json:"nodegroup"`
		Remove []string `json:"nodes_to_remove"` // nothing checks these
	}
	if err := x.decode(&body); err != nil {
		return invalidBody(err)
	}
	g := x.group(cmp.Or(body.Group, DefaultWorker))
	switch {
	case body.Count == nil || *body.Count < 0:
		return magnumError(http.StatusBadRequest, "Invalid input for field/attribute node_count. It must be given, and be 0 or more.")
	case *body.Count == 0 && x.microversion < sizeZeroSince:
		return magnumError(http.StatusBadRequest, "Resizing a nodegroup to zero is not supported in the provided microversion.")
	case g == nil:
		return noSuchGroup(body.Group)
	case g.Role == roleMaster:
		return magnumError(http.StatusBadRequest, "Resizing a master nodegroup is not supported.")
	case !g.allow(*body.Count):
		return magnumError(http.StatusBadRequest, "Resizing %s outside the allowed range: %s", g.Name, g.describe())
	}
	resize := Resize{Time: x.now, Group: g.Name, Count: *body.Count, Remove: body.Remove}
	x.Resizes = append(x.Resizes[max(0, len(x.Resizes)+1-resizesKept):], resize)
	x.enqueue(&task{GroupID: g.ID, Resize: &resize}, x.now)
	return reply{http.StatusAccepted, enveloped("uuid", x.ClusterID)}
}

func invalidBody(err error) reply {
	return magnumError(http.StatusBadRequest, "Invalid input: %v", err)
}

func (l limits) describe() string {
	most := "None"
	if l.Max != nil {
		most = strconv.Itoa(*l.Max)
	}
	return fmt.Sprintf("min_node_count = %d, max_node_count = %s", l.Min, most)
}
