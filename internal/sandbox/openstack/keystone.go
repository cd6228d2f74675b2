package openstack

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"time"
)

// token is what Keystone knows of one that it has issued.
type token struct {
	Method  string `json:"method"`
	Trustee bool   `json:"trustee,omitempty"`
	// Scoped is to the project. A token without a scope has no catalog, and no rights.
	Scoped  bool      `json:"scoped,omitempty"`
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires"`
}

// keystone checks logins against the credentials.
type keystone struct{ Credentials }

func (c *Cloud) routeKeystone() {
	k := keystone{c.credentials}
	version := func(x *exchange) apiVersion {
		return apiVersion{ID: "v3.14", Status: "stable", Links: x.selfLink(KeystonePath + "/")}
	}
	c.route("GET /{$}", func(x *exchange) reply {
		return reply{http.StatusMultipleChoices, enveloped("versions", enveloped("values", []apiVersion{version(x)}))}
	})
	c.routeRoot(KeystonePath, func(x *exchange) reply { return reply{http.StatusOK, enveloped("version", version(x))} })
	c.route("POST "+KeystonePath+"/auth/tokens", k.login)
	c.route("GET "+KeystonePath+"/auth/tokens", k.validate)
}

// routeRoot serves a discovery document, with and without a closing slash.
func (c *Cloud) routeRoot(path string, handle handler) {
	c.route("GET "+path, handle)
	c.route("GET "+path+"/{$}", handle)
}

// reference names something by id, or by name within a domain.
type reference struct {
	ID     string     `json:"id,omitempty"`
	Name   string     `json:"name,omitempty"`
	Domain *reference `json:"domain,omitempty"`
}

func (r reference) incomplete() bool { return r.ID == "" && (r.Name == "" || r.Domain == nil) }

func (k keystone) refersTo(r reference, id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	return r.Name == name && r.Domain != nil && (r.Domain.ID == k.DomainID || r.Domain.ID == "" && r.Domain.Name == k.DomainName)
}

type identity struct {
	Methods  []string `json:"methods"`
	Password struct {
		User struct {
			reference
			Password string `json:"password"`
		} `json:"user"`
	} `json:"password"`
	Application struct {
		reference
		Secret string    `json:"secret"`
		User   reference `json:"user"`
	} `json:"application_credential"`
	Token reference `json:"token"`
}

type scope struct {
	Project *reference `json:"project"`
	Domain  *reference `json:"domain"`
	Trust   *reference `json:"OS-TRUST:trust"`
}

// denial is a reply of Keystone's, or of its middleware in front of the other services.
type denial struct {
	Code    int    `json:"code"`
	Title   string `json:"title"`
	Message string `json:"message"`
}

func deny(status int, message string) *denial {
	return &denial{status, http.StatusText(status), message}
}

// unauthorized never says what was wrong.
func unauthorized() *denial {
	return deny(http.StatusUnauthorized, "The request you have made requires authentication.")
}

func (x *exchange) denied(d *denial) reply {
	if d.Code == http.StatusUnauthorized {
		x.header.Set("WWW-Authenticate", `Keystone uri="`+x.url(KeystonePath)+`"`)
	}
	return reply{d.Code, enveloped("error", d)}
}

func (k keystone) login(x *exchange) reply {
	var body struct {
		Auth struct {
			Identity identity `json:"identity"`
			Scope    scope    `json:"scope"`
		} `json:"auth"`
	}
	if err := json.Unmarshal(x.body, &body); err != nil || len(body.Auth.Identity.Methods) != 1 {
		return x.denied(deny(http.StatusBadRequest, "Expected auth.identity with one method."))
	}
	if asked := body.Auth.Scope; asked.Project != nil && asked.Domain != nil || asked.Trust != nil && (asked.Project != nil || asked.Domain != nil) {
		return x.denied(deny(http.StatusBadRequest, "A scope is only one of project, domain and trust."))
	}
	issued, denial := k.identify(x, body.Auth.Identity)
	if denial == nil {
		issued, denial = k.narrow(issued, body.Auth.Scope)
	}
	if denial != nil {
		return x.denied(denial)
	}
	id := rand.Text()
	maps.DeleteFunc(x.Tokens, func(_ string, t token) bool { return !x.now.Before(t.Expires) })
	x.Tokens[id] = issued
	x.Logins++
	x.header.Set("X-Subject-Token", id)
	return reply{http.StatusCreated, k.document(x, issued)}
}

func (k keystone) identify(x *exchange, who identity) (token, *denial) {
	t := token{Method: who.Methods[0], Issued: x.now, Expires: x.now.Add(x.Settings.TokenLifetime.Duration)}
	var known bool
	switch t.Method {
	case "password":
		user := who.Password.User
		if user.incomplete() {
			return t, deny(http.StatusBadRequest, "A user needs an id, or a name and a domain.")
		}
		t.Trustee = k.refersTo(user.reference, k.TrusteeID, k.TrusteeName) && sameSecret(user.Password, k.TrusteePassword)
		known = t.Trustee || k.refersTo(user.reference, k.UserID, k.UserName) && sameSecret(user.Password, k.Password)
	case "application_credential":
		given := who.Application
		byName := given.ID == "" && given.Name == k.ApplicationName && k.refersTo(given.User, k.UserID, k.UserName)
		t.Scoped, known = true, (byName || given.ID == k.ApplicationID) && sameSecret(given.Secret, k.ApplicationSecret)
	case "token":
		var earlier token
		earlier, known = x.token(who.Token.ID)
		t.Trustee, t.Expires = earlier.Trustee, earlier.Expires
	}
	if !known {
		return t, unauthorized()
	}
	return t, nil
}

// narrow gives a token its scope.
func (k keystone) narrow(t token, asked scope) (token, *denial) {
	switch {
	case asked == scope{}:
		return t, nil
	case t.Scoped:
		return t, deny(http.StatusUnauthorized, "Application credentials cannot request a scope.")
	case asked.Project != nil && asked.Project.incomplete():
		return t, deny(http.StatusBadRequest, "A project needs an id, or a name and a domain.")
	case asked.Project != nil:
		t.Scoped = !t.Trustee && k.refersTo(*asked.Project, k.ProjectID, k.ProjectName)
	case asked.Trust != nil && asked.Trust.ID == k.TrustID && !t.Trustee:
		return t, deny(http.StatusForbidden, "The user is not the trustee.")
	case asked.Trust != nil:
		t.Scoped = asked.Trust.ID == k.TrustID
	}
	if !t.Scoped {
		return t, unauthorized()
	}
	return t, nil
}

func (k keystone) validate(x *exchange) reply {
	if _, valid := x.token(x.request.Header.Get("X-Auth-Token")); !valid {
		return x.denied(unauthorized())
	}
	id := x.request.Header.Get("X-Subject-Token")
	subject, valid := x.token(id)
	if !valid {
		return x.denied(deny(http.StatusNotFound, "The token is not known."))
	}
	x.header.Set("X-Subject-Token", id)
	return reply{http.StatusOK, k.document(x, subject)}
}

func (x *exchange) token(id string) (t token, valid bool) {
	t, known := x.Tokens[id]
	return t, known && x.now.Before(t.Expires)
}

// authenticated lets only the project's tokens through.
func authenticated(next handler) handler {
	return func(x *exchange) reply {
		if t, valid := x.token(x.request.Header.Get("X-Auth-Token")); !valid || !t.Scoped {
			return x.denied(unauthorized())
		}
		return next(x)
	}
}

// ExpireTokens ends every token that Keystone has issued.
func (c *Cloud) ExpireTokens() error {
	return c.change(func(s *state, _ time.Time) error { clear(s.Tokens); return nil })
}
