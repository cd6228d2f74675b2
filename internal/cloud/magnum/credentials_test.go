package magnum

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"golang.org/x/text/encoding/unicode"
)

// These tests only read files. No request is made.

const (
	confHead = "[Global]\nauth-url=https://keystone.invalid/v3\n"
	yamlHead = "clouds:\n  prod:\n    auth:\n      auth_url: https://keystone.invalid/v3\n"
	yamlUser = yamlHead + "      user_id: u\n      password: hunter2\n"
	confUser = confHead + "user-id=u\npassword=hunter2\n"
)

// newHome hides the caller's own clouds.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", home)
	for _, name := range []string{"OS_CLOUD", "OS_CLIENT_CONFIG_FILE", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	return home
}

func load(t *testing.T, text string) credentials {
	t.Helper()
	loaded, err := loadCredentials(writeFile(t, t.TempDir(), "credentials", text), "")
	must(t, err)
	return loaded
}

func TestLogins(t *testing.T) {
	newHome(t)
	user := func(password string) tokens.AuthOptions { return tokens.AuthOptions{UserID: "u", Password: password} }
	trust := tokens.AuthOptions{UserID: "u", Password: "hunter2", Scope: tokens.Scope{TrustID: "t"}}
	application := tokens.AuthOptions{ApplicationCredentialID: "a", ApplicationCredentialSecret: "s"}
	inTwoDomains := tokens.AuthOptions{Username: "ann", Password: "p", DomainName: "people", Scope: tokens.Scope{ProjectName: "ml", DomainID: "d"}}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(confUser)
	must(t, err)

	for name, c := range map[string]struct {
		text string
		want tokens.AuthOptions
	}{
		"the file of Magnum's Heat driver": {
			confUser + "trust-id=t\n[LoadBalancer]\nuse-octavia=True\nsubnet-id=\n[BlockStorage]\nbs-version=v2\n[Networking]\ninternal-network-name=a\ninternal-network-name=b\n" +
				"[LoadBalancerClass \"public\"]\nfloating-subnet-id=f\n", trust},
		"a trustee's own keys":          {confHead + "user-id=other\ntrustee-id=u\ntrustee-password=hunter2\ntrust-id=t\n", trust},
		"the upstream's unused keys":    {confUser + "secret-name=s\nsecret-namespace=n\n", user("hunter2")},
		"any case, spaces and comments": {"; note\n[global]\n  Auth-URL = \"https://keystone.invalid\" # here\nUser-ID = u\nPassword = hunter2\n", user("hunter2")},
		"a quoted password":             {confHead + "user-id=u\n" + `password="a#b;c\"d\\e "`, user(`a#b;c"d\e `)},
		"Windows' line ends and mark":   {"\ufeff" + strings.ReplaceAll(confUser, "\n", "\r\n"), user("hunter2")},
		"UTF-16":                        {utf16, user("hunter2")},
		"an application credential":     {confUser + "tenant-id=p\napplication-credential-id=a\napplication-credential-secret=s\n", application},
		"two domains":                   {confHead + "username=ann\npassword=p\nuser-domain-name=people\ntenant-name=ml\ntenant-domain-id=d\n", inTwoDomains},
		"ids before names": {
			confHead + "username=ann\npassword=p\ndomain-id=d\ndomain-name=D\ntenant-id=i\ntenant-name=ml\n",
			tokens.AuthOptions{Username: "ann", Password: "p", DomainID: "d", Scope: tokens.Scope{ProjectID: "i"}}},

		"YAML with a trust and a project": {yamlUser + "      trust_id: t\n      project_id: p\n", trust},
		"YAML with two domains": {
			yamlHead + "      username: ann\n      password: p\n      user_domain_name: people\n      project_name: ml\n      project_domain_id: d\n", inTwoDomains},
		"YAML from the dashboard": {
			"# Your credential\n" + yamlHead + "      application_credential_id: \"a\"\n      application_credential_secret: \"s\"\n" +
				"    identity_api_version: 3\n    auth_type: \"v3applicationcredential\"\n", application},
		"YAML with a password of digits": {yamlHead + "      user_id: u\n      password: 0012.50\n", user("0012.50")},
		"YAML with an anchor": {
			"base: &base {auth_url: 'https://keystone.invalid', user_id: u}\nclouds:\n  prod:\n    auth:\n      <<: *base\n      password: hunter2\n", user("hunter2")},
		"JSON": {`{"clouds":{"prod":{"auth":{"auth_url":"https://keystone.invalid","user_id":"u","password":"hunter2"}}}}`, user("hunter2")},
	} {
		t.Run(name, func(t *testing.T) { equal(t, "login", load(t, c.text).login, c.want) })
	}
}

func TestConnections(t *testing.T) {
	newHome(t)
	type connection struct {
		Region, Interface string
		Insecure          bool
	}
	for text, want := range map[string]connection{
		confUser: {"", "public", false},
		confUser + "region=west\nos-endpoint-type=internalURL\ntls-insecure=True\n":  {"west", "internal", true},
		yamlUser + "    region_name: west\n    interface: admin\n    verify: true\n": {"west", "admin", false},
		yamlUser + "    endpoint_type: internal\n    verify: false\n":                {"", "internal", true},
	} {
		c := load(t, text)
		equal(t, text, connection{c.region, c.endpointType, c.insecure}, want)
	}
	for _, ending := range []string{"", "/", "/v3", "/v3/", "/v2.0"} {
		got, err := keystoneURL("https://cloud.invalid/identity"+ending, source{})
		must(t, err)
		equal(t, "Keystone for "+ending, got, "https://cloud.invalid/identity/v3/")
	}
}

func TestBadFilesAreExplainedWithoutTheirSecrets(t *testing.T) {
	home := newHome(t)
	notPEM := writeFile(t, home, "not.pem", "hunter2")
	noCertificate := writeFile(t, home, "key.pem", "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n")
	for name, c := range map[string]struct{ text, words string }{
		"empty":                   {"", "neither a cloud.conf"},
		"an openrc":               {"export OS_USERNAME=ann\nexport OS_PASSWORD=hunter2\n", "neither a cloud.conf"},
		"binary":                  {"\x00\x01hunter2", "not a text file"},
		"huge":                    {strings.Repeat("hunter2\n", 1<<18), "over 1 MiB"},
		"Latin-1":                 {confUser + "region=Z\xfcrich\n", "not in UTF-8"},
		"no Global":               {"[LoadBalancer]\npassword=hunter2\n", "no section [Global]"},
		"an open quote":           {confHead + "password=\"hunter2\n", "line 3 (password)"},
		"a backslash":             {confHead + "password=hunter2\\x\n", "line 3 (password)"},
		"underscores":             {confHead + "user_id=hunter2\n", "dashes in the key"},
		"a key without a value":   {confUser + "trust-id\n", "trust-id has no value"},
		"no address":              {"[Global]\nuser-id=u\npassword=hunter2\n", "auth-url is missing"},
		"no scheme":               {confUser + "auth-url=keystone.invalid:5000\n", "auth-url is not an address"},
		"a user in the address":   {confUser + "auth-url=https://u:hunter2@keystone.invalid\n", "has a user"},
		"no password":             {confHead + "user-id=u\n", "password is missing"},
		"no user":                 {confHead + "password=hunter2\n", "add username or user-id"},
		"a user without a domain": {confHead + "username=ann\npassword=hunter2\n", "add user-domain-name"},
		"a project without one":   {confUser + "tenant-name=ml\n", "tenant-name needs a domain"},
		"only a token":            {confHead + "token=hunter2\n", "cannot be renewed"},
		"half a credential":       {confHead + "application-credential-id=a\n", "application-credential-secret is missing"},
		"its other half":          {confHead + "application-credential-secret=hunter2\n", "application-credential-id is missing"},
		"a bad interface":         {confUser + "os-endpoint-type=hunter2\n", "public, internal or admin"},
		"a bad truth value":       {confUser + "tls-insecure=hunter2\n", "tls-insecure must be true or false"},
		"a CA that is missing":    {confUser + "ca-file=" + home + "/absent.pem\n", "mount the file"},
		"a CA that is not PEM":    {confUser + "ca-file=" + notPEM, "not in PEM form"},
		"a key as the CA":         {confUser + "ca-file=" + noCertificate, "no certificate"},
		"PEM in place of a path":  {confUser + "ca-file=-----BEGIN hunter2\n", "holds PEM text"},
		"a key alone":             {confUser + "key-file=" + noCertificate, "go together"},
		"a pair that is none":     {confUser + "cert-file=" + noCertificate + "\nkey-file=" + noCertificate, "not a certificate and its"},

		"YAML with a cloud twice":     {yamlUser + "---\n" + yamlUser, `two documents have the cloud "prod"`},
		"YAML without end":            {yamlUser + "hunter2: &hunter2 [*hunter2]\n", "line 7: the alias contains itself"},
		"YAML from a web page":        {yamlHead + "      password:\u00a0hunter2\n      user_id: u\n", "line 5: it has a no-break space"},
		"YAML with a tab":             {yamlHead + "\tpassword: hunter2\n", "indent with spaces"},
		"YAML with a key twice":       {yamlUser + "      password: hunter2\n", "line 7 (password)"},
		"YAML with a star":            {yamlHead + "      password: *hunter2\n", "single quotes"},
		"YAML of the wrong shape":     {"clouds:\n  prod:\n    auth: hunter2\n", "line 3"},
		"YAML without a password":     {yamlHead + "      user_id: u\n", `cloud "prod": password is missing`},
		"YAML with a path for verify": {yamlUser + "    verify: /ca.pem\n", "goes in cacert"},
		"YAML with several clouds":    {yamlUser + "  test: {}\n", "(prod, test); choose one with --os-cloud or OS_CLOUD"},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFile(t, t.TempDir(), "credentials", c.text)
			_, err := New(Config{CloudConfig: path, Cluster: "prod"})
			wantWords(t, err, path, c.words)
			wantHidden(t, err, "hunter2")
		})
	}
}

func TestBadConfig(t *testing.T) {
	home := newHome(t)
	good := writeFile(t, home, "clouds.yaml", yamlUser)
	for words, config := range map[string]Config{
		"no cluster is named":            {CloudConfig: good, Cluster: " "},
		"has a slash":                    {CloudConfig: good, Cluster: "a/b"},
		"negative":                       {CloudConfig: good, Cluster: "prod", ConfirmWithin: -1},
		"no such file":                   {CloudConfig: good + ".absent", Cluster: "prod"},
		"the folder has none of":         {CloudConfig: t.TempDir(), Cluster: "prod"},
		"has cloud.conf and clouds.yaml": {CloudConfig: filepath.Dir(writeFile(t, home, "cloud.conf", confUser)), Cluster: "prod"},
		"choose one of prod":             {CloudConfig: good, Cluster: "prod", Cloud: "test"},
	} {
		_, err := New(config)
		wantWords(t, err, words)
	}
}

func TestCloudsYAMLIsLookedForInOrder(t *testing.T) {
	home := newHome(t)
	workingDir, err := os.Getwd()
	must(t, err)
	// Each place outranks the ones before it.
	for _, place := range []struct{ region, dir, variable, value string }{
		{region: "home", dir: home + "/.config/openstack"},
		{"xdg", home + "/xdg/openstack", "XDG_CONFIG_HOME", home + "/xdg"},
		{region: "here", dir: workingDir},
		{"named", home, "OS_CLIENT_CONFIG_FILE", home + "/clouds.yaml"},
	} {
		writeFile(t, place.dir, "clouds.yaml", yamlUser+"    region_name: "+place.region)
		if place.variable != "" {
			t.Setenv(place.variable, place.value)
		}
		c, err := loadCredentials("", "")
		must(t, err)
		equal(t, "region", c.region, place.region)
	}
}

func TestCloudIsChosenAndMergedWithItsSecrets(t *testing.T) {
	home := newHome(t)
	path := writeFile(t, home, "clouds.yaml", yamlUser+"  test:\n    auth: {auth_url: 'https://keystone.invalid', user_id: tester, password: stale}\n")
	writeFile(t, home, "secure.yaml", "clouds:\n  test:\n    auth: {password: fresh}\n")
	t.Setenv("OS_CLOUD", "test")
	t.Setenv("OS_PASSWORD", "ignored")
	for entry, want := range map[string]tokens.AuthOptions{"": {UserID: "tester", Password: "fresh"}, "prod": {UserID: "u", Password: "hunter2"}} {
		c, err := loadCredentials(path, entry)
		must(t, err)
		equal(t, "login for entry "+entry, c.login, want)
	}
}

func TestUseCloudsFillsOnlyWhatIsEmpty(t *testing.T) {
	home := newHome(t)
	writeFile(t, home, "clouds.yaml", yamlUser+"    region_name: east\n  test: {}\n")
	const conf = "[Global]\nuse-clouds=true\ncloud=prod\nregion=west\nclouds-file="
	c := load(t, conf+"~/clouds.yaml")
	equal(t, "login", c.login, tokens.AuthOptions{UserID: "u", Password: "hunter2"})
	equal(t, "region", c.region, "west")

	_, err := loadCredentials(writeFile(t, home, "cloud.conf", conf+filepath.Join(home, "absent.yaml")), "")
	wantWords(t, err, "use-clouds", "absent.yaml")
}
