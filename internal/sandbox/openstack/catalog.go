package openstack

type tokenDocument struct {
	Methods []string    `json:"methods"`
	Issued  string      `json:"issued_at"`
	Expires string      `json:"expires_at"`
	User    reference   `json:"user"`
	Project *reference  `json:"project,omitempty"`
	Trust   *reference  `json:"OS-TRUST:trust,omitempty"`
	Roles   []reference `json:"roles,omitempty"`
	Catalog []service   `json:"catalog,omitempty"`
}

type service struct {
	ID        string     `json:"id"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Endpoints []endpoint `json:"endpoints"`
}

type endpoint struct {
	ID        string `json:"id"`
	Interface string `json:"interface"`
	Region    string `json:"region"`
	RegionID  string `json:"region_id"`
	URL       string `json:"url"`
}

func (k keystone) document(x *exchange, t token) map[string]tokenDocument {
	const layout = "2006-01-02T15:04:05.000000Z"
	domain := &reference{ID: k.DomainID, Name: k.DomainName}
	d := tokenDocument{
		Methods: []string{t.Method}, Issued: t.Issued.UTC().Format(layout), Expires: t.Expires.UTC().Format(layout),
		User: reference{k.UserID, k.UserName, domain},
	}
	if t.Scoped {
		d.Project, d.Roles, d.Catalog = &reference{k.ProjectID, k.ProjectName, domain}, []reference{{ID: "member", Name: "member"}}, k.catalog(x)
	}
	if t.Trustee && t.Scoped { // a trust impersonates the user
		d.Trust = &reference{ID: k.TrustID}
	} else if t.Trustee {
		d.User = reference{k.TrusteeID, k.TrusteeName, domain}
	}
	return enveloped("token", d)
}

func (k keystone) catalog(x *exchange) (catalog []service) {
	add := func(kind, name, path string) {
		entry := service{ID: name, Type: kind, Name: name}
		for _, audience := range []string{"public", "internal"} {
			entry.Endpoints = append(entry.Endpoints, endpoint{name + "-" + audience, audience, k.Region, k.Region, x.url(path)})
		}
		catalog = append(catalog, entry)
	}
	add("identity", "keystone", KeystonePath)
	add(magnumType, "magnum", magnumV1)
	add("compute", "nova", novaV2)
	if x.Settings.Driver == Heat {
		add("orchestration", "heat", heatV1)
	}
	return catalog
}
