package openstack

import (
	"crypto/subtle"
	"fmt"
)

// Credentials are the three ways into the cloud's one project.
type Credentials struct {
	Region, DomainID, DomainName string
	ProjectID, ProjectName       string

	UserID, UserName, Password string
	// The trustee has no role of its own, and acts for the user through the trust.
	TrusteeID, TrusteeName, TrusteePassword, TrustID string
	// The application credential is the user's.
	ApplicationID, ApplicationName, ApplicationSecret string

	// AdminToken is the bearer token of the admin API.
	AdminToken string
}

const projectID = "5a4db0c5e1f04c0d9a7b3e2f61c8d901"

// CredentialsFor returns those of a cloud with that secret.
func CredentialsFor(secret string) Credentials {
	return Credentials{
		Region: "RegionOne", DomainID: "default", DomainName: "Default", ProjectID: projectID, ProjectName: "sandbox",
		UserID: "0b7e6f3c2d1a4958b6c4e8f7a9d0c312", UserName: "stowage", Password: suffix(26, secret+"user"),
		TrusteeID: "9c1d7a52e3b84f60a2d5c7e9b1f3a604", TrusteeName: "sandbox-trustee", TrusteePassword: suffix(26, secret+"trustee"),
		TrustID:       "e4f2a8c6b0d34719853a6c2e7b9d1f45",
		ApplicationID: "3d8b5f1a7c9e42068f4a1b6d2c7e9a53", ApplicationName: "autoscaler", ApplicationSecret: suffix(26, secret+"application"),
		AdminToken: secret,
	}
}

// CloudConf logs in by the trust, as the file does that Magnum gives a cluster. The URL is that of the handler's root.
func (c Credentials) CloudConf(url string) []byte {
	return fmt.Appendf(nil, `[Global]
auth-url=%s
user-id=%s
password=%s
trust-id=%s
region=%s
`, url+KeystonePath, c.TrusteeID, c.TrusteePassword, c.TrustID, c.Region)
}

// CloudsYAML has two clouds: sandbox logs in by the application credential, and sandbox-password as the user.
func (c Credentials) CloudsYAML(url string) []byte {
	return fmt.Appendf(nil, `clouds:
  sandbox:
    region_name: %[1]s
    auth_type: v3applicationcredential
    auth:
      auth_url: %[2]s
      application_credential_id: %[3]q
      application_credential_secret: %[4]q
  sandbox-password:
    region_name: %[1]s
    auth:
      auth_url: %[2]s
      username: %[5]s
      password: %[6]q
      project_name: %[7]s
      user_domain_name: %[8]s
      project_domain_name: %[8]s
`, c.Region, url+KeystonePath, c.ApplicationID, c.ApplicationSecret, c.UserName, c.Password, c.ProjectName, c.DomainName)
}

func sameSecret(given, want string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}
