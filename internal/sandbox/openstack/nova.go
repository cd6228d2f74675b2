package openstack

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	novaV2            = NovaPath + "/v2.1"
	novaVersionHeader = "X-OpenStack-Nova-API-Version"

	extraSpecsInlineSince = 61
	lastNovaMicroversion  = 93
)

func (c *Cloud) routeNova() {
	version := func(x *exchange) apiVersion {
		return apiVersion{ID: "v2.1", Status: "CURRENT", Links: x.selfLink(novaV2 + "/"), Min: "2.1", Version: novaVersion(lastNovaMicroversion)}
	}
	c.routeRoot(NovaPath, func(x *exchange) reply { return reply{http.StatusOK, enveloped("versions", []apiVersion{version(x)})} })
	c.routeRoot(novaV2, func(x *exchange) reply { return reply{http.StatusOK, enveloped("version", version(x))} })
	for path, handle := range map[string]handler{
		"/flavors/detail":              listFlavors,
		"/flavors/{id}":                withFlavor(getFlavor),
		"/flavors/{id}/os-extra_specs": withFlavor(getExtraSpecs),
		"/servers/detail":              listServers,
		"/servers/{id}":                getServer,
	} {
		c.route("GET "+novaV2+path, authenticated(novaVersioned(handle)))
	}
}

func novaVersion(minor int) string { return "2." + strconv.Itoa(minor) }

type novaFault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Created string `json:"created,omitempty"`
}

func novaError(status int, format string, args ...any) reply {
	kinds := map[int]string{http.StatusBadRequest: "badRequest", http.StatusForbidden: "forbidden", http.StatusNotFound: "itemNotFound"}
	return reply{status, enveloped(cmp.Or(kinds[status], "computeFault"), novaFault{Code: status, Message: fmt.Sprintf(format, args...)})}
}

func novaVersioned(next handler) handler {
	return func(x *exchange) reply {
		asked, named := strings.CutPrefix(x.request.Header.Get(versionHeader), "compute ")
		if !named {
			asked = cmp.Or(x.request.Header.Get(novaVersionHeader), "2.1")
		}
		if asked == "latest" {
			asked = novaVersion(lastNovaMicroversion)
		}
		minor, ok := minorOf(asked, "2")
		if !ok || minor < 1 || minor > lastNovaMicroversion {
			return novaError(http.StatusNotAcceptable, "Version %s is not between 2.1 and %s.", asked, novaVersion(lastNovaMicroversion))
		}
		x.microversion = minor
		x.header.Set(versionHeader, "compute "+asked)
		x.header.Set(novaVersionHeader, asked)
		return next(x)
	}
}

// novaPage replies with a page of items under the key, and a link to the next if it is full.
func novaPage[T any](x *exchange, key string, items []T, id func(T) string) reply {
	limit, positive := x.pageLimit()
	if !positive {
		return novaError(http.StatusBadRequest, "The limit must be a positive number.")
	}
	page, found := pageAfter(items, id, x.query("marker"), limit)
	if !found {
		return novaError(http.StatusBadRequest, "marker [%s] not found", x.query("marker"))
	}
	body := map[string]any{key: append([]T{}, page...)}
	if len(page) == limit {
		query := x.request.URL.Query()
		query.Set("marker", id(page[limit-1]))
		body[key+"_links"] = []link{{x.url(x.request.URL.Path + "?" + query.Encode()), "next"}}
	}
	return reply{http.StatusOK, body}
}

type flavorDocument struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	VCPUs      int               `json:"vcpus"`
	RAM        int64             `json:"ram"`
	Disk       int64             `json:"disk"`
	Public     bool              `json:"os-flavor-access:is_public"`
	ExtraSpecs map[string]string `json:"extra_specs,omitzero"`
}

func (x *exchange) flavorDocument(f Flavor) flavorDocument {
	d := flavorDocument{ID: f.ID, Name: f.Name, VCPUs: f.VCPUs, RAM: f.MemoryMiB, Disk: f.DiskGiB, Public: true}
	if x.microversion >= extraSpecsInlineSince && !x.Settings.HideExtraSpecs {
		d.ExtraSpecs = extraSpecsOf(f)
	}
	return d
}

// extraSpecsOf is never nil, since a flavor without any differs from one whose specs are hidden.
func extraSpecsOf(f Flavor) map[string]string {
	specs := map[string]string{}
	maps.Copy(specs, f.ExtraSpecs)
	return specs
}

func listFlavors(x *exchange) reply {
	var flavors []flavorDocument
	for _, flavor := range x.Flavors {
		flavors = append(flavors, x.flavorDocument(flavor))
	}
	return novaPage(x, "flavors", flavors, func(f flavorDocument) string { return f.ID })
}

// withFlavor takes only ids, although Magnum's groups may hold names.
func withFlavor(next func(*exchange, Flavor) reply) handler {
	return func(x *exchange) reply {
		id := x.request.PathValue("id")
		if flavor, _ := x.flavor(id); flavor.ID == id {
			return next(x, flavor)
		}
		return novaError(http.StatusNotFound, "Flavor %s could not be found.", id)
	}
}

func getFlavor(x *exchange, f Flavor) reply {
	return reply{http.StatusOK, enveloped("flavor", x.flavorDocument(f))}
}

func getExtraSpecs(x *exchange, f Flavor) reply {
	if x.Settings.HideExtraSpecs {
		return novaError(http.StatusForbidden, "Policy doesn't allow os_compute_api:os-flavor-extra-specs:index to be performed.")
	}
	return reply{http.StatusOK, enveloped("extra_specs", extraSpecsOf(f))}
}

type serverDocument struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	ProjectID string       `json:"tenant_id"`
	Status    ServerStatus `json:"status"`
	Flavor    reference    `json:"flavor"`
	Created   string       `json:"created"`
	Fault     *novaFault   `json:"fault,omitempty"`
}

// serverDocuments lists all of the project's, the control plane's too.
func (x *exchange) serverDocuments() (servers []serverDocument) {
	for _, g := range x.Groups {
		flavor, _ := x.flavor(g.Flavor) // a group without one has no servers
		for _, m := range g.Machines {
			d := serverDocument{
				ID: m.ID, Name: x.serverName(g, m), ProjectID: projectID, Status: m.status(x.now),
				Flavor: reference{ID: flavor.ID}, Created: m.Created.UTC().Format(time.RFC3339),
			}
			if d.Status == ServerError {
				d.Fault = &novaFault{http.StatusInternalServerError, m.failure(x.now), m.Boots.UTC().Format(time.RFC3339)}
			}
			if d.Status != ServerAbsent {
				servers = append(servers, d)
			}
		}
	}
	return servers
}

// mostNameBytes is Nova's limit of a name, and keeps an expression small.
const mostNameBytes = 255

func listServers(x *exchange) reply {
	if len(x.query("name")) > mostNameBytes {
		return novaError(http.StatusBadRequest, "Invalid input for query parameter name: it is longer than %d bytes.", mostNameBytes)
	}
	name, err := regexp.Compile(x.query("name")) // it may match any part of the name
	if err != nil {
		return novaError(http.StatusBadRequest, "Invalid input for query parameter name: %v", err)
	}
	status := ServerStatus(strings.ToUpper(x.query("status")))
	servers := slices.DeleteFunc(x.serverDocuments(), func(s serverDocument) bool {
		return !name.MatchString(s.Name) || status != "" && s.Status != status
	})
	return novaPage(x, "servers", servers, func(s serverDocument) string { return s.ID })
}

func getServer(x *exchange) reply {
	id := x.request.PathValue("id")
	for _, server := range x.serverDocuments() {
		if server.ID == id {
			return reply{http.StatusOK, enveloped("server", server)}
		}
	}
	return novaError(http.StatusNotFound, "Instance %s could not be found.", id)
}
