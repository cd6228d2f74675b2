package magnum

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"stowage.dev/stowage/internal/cloud"
)

// service is a part of OpenStack, by its type in the catalog.
type service string

const (
	keystone service = "identity"
	magnum   service = "container-infra"
	nova     service = "compute"
	heat     service = "orchestration"
)

func (s service) String() string {
	return map[service]string{keystone: "Keystone", magnum: "Magnum", nova: "Nova", heat: "Heat"}[s]
}

// The microversions that matter here.
const (
	versionNodeGroups  = "1.9"
	versionSizeZero    = "1.10"
	versionInlineSpecs = "2.61"
)

// session is one token, and the catalog that came with it.
type session struct {
	provider  *gophercloud.ProviderClient
	endpoints map[service]string
	// oldMagnum and oldNova are set once the service has refused the version that is asked for first.
	oldMagnum, oldNova atomic.Bool
}

func openSession(ctx context.Context, c credentials, timeout time.Duration, dial DialFunc) (*session, error) {
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	provider := &gophercloud.ProviderClient{HTTPClient: newHTTPClient(config, timeout, dial)}
	provider.UserAgent.Prepend("stowage")
	identity := &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: c.keystone}

	var result tokens.CreateResult
	if err := persist(ctx, func() error {
		result = tokens.Create(ctx, identity, &c.login)
		return result.Err
	}); err != nil {
		return nil, err
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return nil, err
	}
	if err := provider.SetTokenAndAuthResult(result); err != nil {
		return nil, err
	}
	endpoints, err := chooseEndpoints(catalog.Entries, c)
	return &session{provider: provider, endpoints: endpoints}, err
}

// chooseEndpoints takes every service from the region that has the cluster.
func chooseEndpoints(catalog []tokens.CatalogEntry, c credentials) (map[service]string, error) {
	if len(catalog) == 0 {
		return nil, cloud.Errorf(cloud.Unauthorized, "the token has no project; add %s to %s", c.source.key("ProjectID"), c.source)
	}
	byRegion := map[string]map[service]string{}
	var regions []string
	for _, entry := range catalog {
		kind := service(entry.Type)
		if strings.HasPrefix(entry.Type, string(magnum)) { // It has two longer names.
			kind = magnum
		}
		for _, endpoint := range entry.Endpoints {
			region := cmp.Or(endpoint.RegionID, endpoint.Region)
			if endpoint.Interface != c.endpointType || byRegion[region][kind] != "" {
				continue
			}
			if byRegion[region] == nil {
				byRegion[region] = map[service]string{}
			}
			byRegion[region][kind] = gophercloud.NormalizeURL(endpoint.URL)
			if kind == magnum {
				regions = append(regions, region)
			}
		}
	}
	slices.Sort(regions)
	switch {
	case len(regions) == 0:
		return nil, cloud.Errorf(cloud.Unsupported, "the catalog has no %s endpoint of Magnum (container-infra); check %s in %s", c.endpointType, c.source.key("Interface"), c.source)
	case c.region == "" && len(regions) == 1:
		return byRegion[regions[0]], nil
	case !slices.Contains(regions, c.region):
		return nil, cloud.Errorf(cloud.NotFound, "Magnum is in %s; set %s in %s to the cluster's region", strings.Join(regions, ", "), c.source.key("Region"), c.source)
	}
	return byRegion[c.region], nil
}

// clientFor fails if the catalog lacks the service.
func (s *session) clientFor(to service) (*gophercloud.ServiceClient, error) {
	client := &gophercloud.ServiceClient{ProviderClient: s.provider, Endpoint: s.endpoints[to], Type: string(to)}
	switch {
	case client.Endpoint == "":
		return nil, cloud.Errorf(cloud.Unsupported, "the catalog has no %s (%s) beside Magnum", to, string(to))
	case to == magnum:
		client.Endpoint = strings.TrimSuffix(client.Endpoint, "v1/") + "v1/"
		client.Microversion = versionSizeZero
		if s.oldMagnum.Load() {
			client.Microversion = versionNodeGroups
		}
	case to == nova && !s.oldNova.Load():
		client.Microversion = versionInlineSpecs
	}
	return client, nil
}

// stepDown reports whether the refusal of a version leaves a lower one to try.
// Asking and being refused costs a current cloud no round trip, as discovery would.
func (s *session) stepDown(refused *gophercloud.ServiceClient, err error) bool {
	if !gophercloud.ResponseCodeIs(err, http.StatusNotAcceptable) {
		return false
	}
	switch refused.Microversion {
	case versionSizeZero:
		s.oldMagnum.Store(true)
	case versionInlineSpecs:
		s.oldNova.Store(true)
	default:
		return false
	}
	return true
}

// refusalHint says what to do about a login that Keystone has refused.
func (c *credentials) refusalHint() string {
	hint := fmt.Sprintf("check the credentials in %s", c.source)
	if c.source.entry == "" {
		hint += ", where a value with # or ; needs double quotes"
	}
	return hint
}
