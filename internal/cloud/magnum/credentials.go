package magnum

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// credentials are checked settings, with the files that they name. Two are
// equal if reading again has brought nothing new.
type credentials struct {
	source source
	// keystone ends in /v3/.
	keystone             string
	login                tokens.AuthOptions
	region, endpointType string
	ca, cert, key        string
	insecure             bool
}

func loadCredentials(path, entry string) (credentials, error) {
	s, from, err := readSettings(path, entry)
	if err != nil {
		return credentials{}, err
	}
	c := credentials{source: from, region: s.Region}
	if c.keystone, err = keystoneURL(s.URL, from); err != nil {
		return credentials{}, err
	}
	if c.login, err = loginOptions(s.Auth, from); err != nil {
		return credentials{}, err
	}
	c.endpointType = cmp.Or(strings.TrimSuffix(strings.ToLower(s.Interface), "url"), "public")
	if c.endpointType != "public" && c.endpointType != "internal" && c.endpointType != "admin" {
		return credentials{}, from.errorf("%s must be public, internal or admin", from.key("Interface"))
	}
	if err := c.readTLS(s.Connection); err != nil {
		return credentials{}, err
	}
	return c, nil
}

func keystoneURL(text string, from source) (string, error) {
	const example = "such as https://keystone.example.org:5000/v3"
	address, err := url.Parse(strings.TrimSpace(text))
	switch {
	case text == "":
		return "", from.errorf("%s is missing; give Keystone's address, %s", from.key("URL"), example)
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return "", from.errorf("%s is not an address %s", from.key("URL"), example)
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return "", from.errorf("%s has a user or a query in it; give only the address, %s", from.key("URL"), example)
	}
	// Every cloud with node groups has version 3, whichever the file names.
	base := strings.TrimRight(address.String(), "/")
	return strings.TrimSuffix(strings.TrimSuffix(base, "/v3"), "/v2.0") + "/v3/", nil
}

// domain has an id or a name: Keystone's clients refuse both at once.
type domain struct{ id, name string }

func domainOf(id, name string) domain {
	if id != "" {
		return domain{id: id}
	}
	return domain{name: name}
}

// loginOptions keeps only what one way of logging in takes. Files often hold
// more, and Keystone refuses a project beside a trust or an application credential.
func loginOptions(a Auth, from source) (login tokens.AuthOptions, err error) {
	var (
		ofUser    = domainOf(a.UserDomainID, a.UserDomainName)
		ofProject = domainOf(a.ProjectDomainID, a.ProjectDomainName)
		ofBoth    = domainOf(a.DomainID, a.DomainName)
	)
	switch named := a.CredentialID != "" || a.CredentialName != ""; {
	case named && a.CredentialSecret == "":
		return login, from.errorf("%s is missing or empty; give it, in quotes", from.key("CredentialSecret"))
	case a.CredentialID != "":
		return tokens.AuthOptions{ApplicationCredentialID: a.CredentialID, ApplicationCredentialSecret: a.CredentialSecret}, nil
	case named:
		login = tokens.AuthOptions{ApplicationCredentialName: a.CredentialName, ApplicationCredentialSecret: a.CredentialSecret}
	case a.CredentialSecret != "":
		return login, from.errorf("%s is missing; give it beside the secret", from.key("CredentialID"))
	case a.Password == "" && a.Token != "":
		return login, from.errorf("%s expires and cannot be renewed; give an application credential or a password", from.key("Token"))
	case a.Password == "":
		return login, from.errorf("%s is missing or empty; give it, in quotes, or %s and %s", from.key("Password"), from.key("CredentialID"), from.key("CredentialSecret"))
	case a.TrustID != "":
		login = tokens.AuthOptions{Password: a.Password, Scope: tokens.Scope{TrustID: a.TrustID}}
	case a.ProjectID != "" || a.ProjectName == "":
		// With no project at all, Keystone takes the user's default one.
		login = tokens.AuthOptions{Password: a.Password, Scope: tokens.Scope{ProjectID: a.ProjectID}}
	default:
		in := cmp.Or(ofProject, ofBoth, ofUser)
		if in == (domain{}) {
			return login, from.errorf("%s needs a domain; add %s, which is often Default", from.key("ProjectName"), from.key("DomainName"))
		}
		login = tokens.AuthOptions{Password: a.Password, Scope: tokens.Scope{ProjectName: a.ProjectName, DomainID: in.id, DomainName: in.name}}
	}

	switch in := cmp.Or(ofUser, ofBoth, ofProject); {
	case a.UserID != "":
		login.UserID = a.UserID
	case a.Username == "":
		return login, from.errorf("no user is named; add %s or %s", from.key("Username"), from.key("UserID"))
	case in == domain{}:
		return login, from.errorf("%s needs a domain; add %s, which is often Default", from.key("Username"), from.key("UserDomainName"))
	default:
		login.Username, login.DomainID, login.DomainName = a.Username, in.id, in.name
	}
	return login, nil
}

func (c *credentials) readTLS(s Connection) (err error) {
	from := c.source
	var ok bool
	if c.insecure, ok = parseBool(s.Insecure); !ok {
		return from.errorf("%s must be true or false", from.key("Insecure"))
	}
	if (s.CertFile == "") != (s.KeyFile == "") {
		return from.errorf("%s and %s go together; give both or neither", from.key("CertFile"), from.key("KeyFile"))
	}
	for _, file := range []struct {
		field, path string
		text        *string
	}{{"CAFile", s.CAFile, &c.ca}, {"CertFile", s.CertFile, &c.cert}, {"KeyFile", s.KeyFile, &c.key}} {
		if file.path == "" {
			continue
		}
		if strings.Contains(file.path, "-----BEGIN") {
			return from.errorf("%s holds PEM text; put that in a file, and give its path", from.key(file.field))
		}
		if *file.text, err = readText(file.path); err != nil {
			return from.errorf("%s: %w; mount the file there, or correct the path", from.key(file.field), err)
		}
		if !strings.Contains(*file.text, "-----BEGIN") {
			return from.errorf("%s: %s is not in PEM form; give a file that has a line -----BEGIN", from.key(file.field), file.path)
		}
	}
	_, err = c.tlsConfig()
	return err
}

func (c *credentials) tlsConfig() (*tls.Config, error) {
	from := c.source
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.insecure}
	if c.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.ca)) {
			return nil, from.errorf("%s names a file with no certificate; give the cloud's CA", from.key("CAFile"))
		}
	}
	if c.cert != "" {
		pair, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
		if err != nil {
			return nil, from.errorf("%s and %s are not a certificate and its unencrypted key: %w", from.key("CertFile"), from.key("KeyFile"), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
