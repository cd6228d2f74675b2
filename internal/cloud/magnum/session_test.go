package magnum

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestEndpointsAreOfOneRegionAndInterface(t *testing.T) {
	endpoint := func(region, audience string) tokens.Endpoint {
		return tokens.Endpoint{RegionID: region, Interface: audience, URL: "/" + region + "/" + audience}
	}
	catalog := []tokens.CatalogEntry{
		{Type: "compute", Endpoints: []tokens.Endpoint{endpoint("east", "public"), endpoint("west", "public"), endpoint("north", "public")}},
		{Type: "container-infrastructure-management", Endpoints: []tokens.Endpoint{endpoint("east", "public"), endpoint("west", "public"), endpoint("west", "internal")}},
	}
	choose := func(region, audience string) (map[service]string, error) {
		return chooseEndpoints(catalog, credentials{region: region, endpointType: audience})
	}

	got, err := choose("west", "public")
	must(t, err)
	equal(t, "a named region", got, map[service]string{magnum: "/west/public/", nova: "/west/public/"})
	got, err = choose("", "internal")
	must(t, err)
	equal(t, "the only region", got, map[service]string{magnum: "/west/internal/"})

	_, err = choose("", "public")
	wantError(t, err, cloud.NotFound, "east, west", "set region")
	_, err = choose("north", "public")
	wantError(t, err, cloud.NotFound, "east, west")
	_, err = choose("west", "admin")
	wantError(t, err, cloud.Unsupported, "no admin endpoint", "os-endpoint-type")
}

func TestMagnumsEndpointMayLackItsVersion(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.override(loginPath, l.rewritten(openstack.MagnumPath+"/v1", openstack.MagnumPath))
	must(t, l.refresh())
}

func TestTLS(t *testing.T) {
	sim, err := openstack.New(openstack.Config{Secret: "test"})
	must(t, err)
	start := func(clients tls.ClientAuthType) *httptest.Server {
		server := httptest.NewUnstartedServer(sim)
		server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	plain, mutual := start(tls.NoClientCert), start(tls.RequireAnyClientCert)

	// httptest's certificate is its own CA, and will do for a client too.
	der, err := x509.MarshalPKCS8PrivateKey(plain.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert := writeFile(t, t.TempDir(), "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: plain.Certificate().Raw})))
	key := writeFile(t, t.TempDir(), "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))

	for name, c := range map[string]struct {
		server         *httptest.Server
		lines, refusal string
	}{
		"an unknown CA":         {plain, "", "name the cloud's CA in ca-file"},
		"a custom CA":           {plain, "ca-file=" + cert, ""},
		"no verification":       {plain, "tls-insecure=true", ""},
		"verification kept":     {plain, "tls-insecure=false", "ca-file"},
		"a client certificate":  {mutual, "ca-file=" + cert + "\ncert-file=" + cert + "\nkey-file=" + key, ""},
		"no client certificate": {mutual, "ca-file=" + cert, "no usable answer from Keystone"},
	} {
		t.Run(name, func(t *testing.T) {
			file := writeFile(t, t.TempDir(), "cloud.conf", string(sim.Credentials().CloudConf(c.server.URL))+c.lines)
			provider, err := New(Config{CloudConfig: file, Cluster: openstack.ClusterName})
			must(t, err)
			if _, err = provider.Refresh(t.Context()); c.refusal == "" {
				must(t, err)
			} else {
				wantError(t, err, cloud.Unavailable, c.refusal)
			}
		})
	}
}
