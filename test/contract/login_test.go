package contract

import (
	"net/http"
	"strings"
	"testing"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/cloud/magnum"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func everyLoginCanResize(t *testing.T, l *lab) {
	c := l.Credentials
	for size, way := range []struct{ name, file, entry string }{
		{"password", string(c.CloudsYAML(l.Keystone)), "sandbox-password"},
		{"password with ids", l.cloudConf("user-id", c.UserID, "password", c.Password, "tenant-id", c.ProjectID), ""},
		// The provider has to leave out the projects of these, which Keystone would refuse.
		{"trust", l.cloudConf("user-id", c.TrusteeID, "password", c.TrusteePassword, "trust-id", c.TrustID, "tenant-id", c.ProjectID), ""},
		{"application credential", l.cloudConf("application-credential-id", c.ApplicationID, "application-credential-secret", c.ApplicationSecret, "tenant-id", c.ProjectID), ""},
		{"application credential by name", l.cloudConf(
			"application-credential-name", c.ApplicationName, "application-credential-secret", c.ApplicationSecret, "username", c.UserName, "domain-name", c.DomainName), ""},
	} {
		if err := l.resize(l.providerFor(way.file, magnum.Config{Cloud: way.entry}), openstack.DefaultWorker, size, size+1); err != nil {
			t.Fatalf("%s: %v", way.name, err)
		}
		l.settle()
		equal(t, "servers after "+way.name, len(l.servers(openstack.DefaultWorker)), size+1)
	}
}

func wrongCredentialsAreUnauthorized(t *testing.T, l *lab) {
	const wrong, unknownID = "not-the-secret", "00000000000000000000000000000000"
	c := l.Credentials
	for name, file := range map[string]string{
		"password":               l.cloudConf("user-id", c.UserID, "password", wrong, "tenant-id", c.ProjectID),
		"project":                l.cloudConf("user-id", c.UserID, "password", c.Password, "tenant-id", unknownID),
		"no project":             l.cloudConf("user-id", c.UserID, "password", c.Password),
		"trust":                  l.cloudConf("user-id", c.TrusteeID, "password", c.TrusteePassword, "trust-id", unknownID),
		"trustee":                l.cloudConf("user-id", c.UserID, "password", c.Password, "trust-id", c.TrustID),
		"application credential": l.cloudConf("application-credential-id", unknownID, "application-credential-secret", wrong),
		"application secret":     l.cloudConf("application-credential-id", c.ApplicationID, "application-credential-secret", wrong),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := l.providerFor(file, magnum.Config{}).Refresh(t.Context())
			wantError(t, err, cloud.Unauthorized, "cannot log in")
			for _, secret := range []string{wrong, c.Password, c.TrusteePassword} {
				if strings.Contains(err.Error(), secret) {
					t.Errorf("error %q shows a secret", err)
				}
			}
		})
	}
}

func keystoneRefusesASecondScope(_ *testing.T, l *lab) {
	c := l.Credentials
	project := object{"id": c.ProjectID}
	l.login(byPassword(c.TrusteeID, c.TrusteePassword), object{"OS-TRUST:trust": object{"id": c.TrustID}, "project": project}).want(http.StatusBadRequest)
	application := object{"methods": []string{"application_credential"}, "application_credential": object{"id": c.ApplicationID, "secret": c.ApplicationSecret}}
	l.login(application, object{"project": project}).want(http.StatusUnauthorized)
}

func expiredTokenIsReplaced(t *testing.T, l *lab) {
	provider := l.provider()
	l.refresh(provider)
	l.record(openstack.DefaultWorker)
	l.expireTokens()
	l.ask(http.MethodGet, "", nil).want(http.StatusUnauthorized)
	l.refresh(provider)

	l.expireTokens()
	must(t, l.resize(provider, openstack.DefaultWorker, 0, 1))
	l.drain()
	equal(t, "servers", len(l.servers(openstack.DefaultWorker)), 1)
}
