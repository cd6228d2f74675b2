package magnum

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"stowage.dev/stowage/internal/textfile"
)

// settings is what cloud.conf and clouds.yaml have in common, as written.
type settings struct {
	Auth       `yaml:"auth"`
	Connection `yaml:",inline"`
}

// Auth says who logs in. It is exported for the decoders.
type Auth struct {
	URL               string `gcfg:"auth-url" yaml:"auth_url"`
	UserID            string `gcfg:"user-id" yaml:"user_id"`
	Username          string `gcfg:"username" yaml:"username"`
	Password          string `gcfg:"password" yaml:"password"`
	ProjectID         string `gcfg:"tenant-id" yaml:"project_id"`
	ProjectName       string `gcfg:"tenant-name" yaml:"project_name"`
	DomainID          string `gcfg:"domain-id" yaml:"domain_id"`
	DomainName        string `gcfg:"domain-name" yaml:"domain_name"`
	UserDomainID      string `gcfg:"user-domain-id" yaml:"user_domain_id"`
	UserDomainName    string `gcfg:"user-domain-name" yaml:"user_domain_name"`
	ProjectDomainID   string `gcfg:"tenant-domain-id" yaml:"project_domain_id"`
	ProjectDomainName string `gcfg:"tenant-domain-name" yaml:"project_domain_name"`
	TrustID           string `gcfg:"trust-id" yaml:"trust_id"`
	CredentialID      string `gcfg:"application-credential-id" yaml:"application_credential_id"`
	CredentialName    string `gcfg:"application-credential-name" yaml:"application_credential_name"`
	CredentialSecret  string `gcfg:"application-credential-secret" yaml:"application_credential_secret"`
	Token             string `gcfg:"token" yaml:"token"`
}

// Connection says where and how to connect. It is exported for the decoders.
type Connection struct {
	Region    string `gcfg:"region" yaml:"region_name"`
	Interface string `gcfg:"os-endpoint-type" yaml:"interface"`
	CAFile    string `gcfg:"ca-file" yaml:"cacert"`
	CertFile  string `gcfg:"cert-file" yaml:"cert"`
	KeyFile   string `gcfg:"key-file" yaml:"key"`
	Insecure  string `gcfg:"tls-insecure" yaml:"insecure"`
}

// fillFrom sets what is empty.
func (s *settings) fillFrom(other settings) {
	ours, theirs := reflect.ValueOf(s).Elem(), reflect.ValueOf(other)
	for _, field := range reflect.VisibleFields(ours.Type()) {
		if value := ours.FieldByIndex(field.Index); !field.Anonymous && value.IsZero() {
			value.Set(theirs.FieldByIndex(field.Index))
		}
	}
}

// source is the file that settings came from. Its messages name keys and never
// show a value, since a secret can end up under any key.
type source struct {
	path string
	// entry is set for a clouds.yaml.
	entry string
}

func (s source) String() string {
	name := textfile.Name(s.path)
	if s.entry == "" {
		return name
	}
	return fmt.Sprintf("%s, cloud %q", name, s.entry)
}

func (s source) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s, fmt.Errorf(format, args...))
}

// key spells a field of [settings] as this kind of file does.
func (s source) key(name string) string {
	field, _ := reflect.TypeFor[settings]().FieldByName(name)
	if s.entry == "" {
		return field.Tag.Get("gcfg")
	}
	return field.Tag.Get("yaml")
}

var sectionHeader = regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*[A-Za-z][^\],\n]*\][ \t]*([#;].*)?$`)

// readSettings reads a cloud.conf or a clouds.yaml.
func readSettings(path, entry string) (settings, source, error) {
	if path == "" {
		return readCloudsYAML("", entry)
	}
	from, text, err := readCredentials(path)
	if err != nil {
		return settings{}, from, err
	}
	if !sectionHeader.MatchString(text) {
		return parseCloudsYAML(from.path, text, entry)
	}
	conf, err := parseCloudConf(from, text)
	if err != nil {
		return settings{}, from, err
	}
	useClouds, ok := parseBool(conf.UseClouds)
	if !ok {
		return settings{}, from, from.errorf("use-clouds must be true or false")
	}
	own := conf.settings()
	if useClouds {
		rest, _, err := readCloudsYAML(conf.CloudsFile, cmp.Or(entry, conf.Cloud))
		if err != nil {
			return settings{}, from, from.errorf("use-clouds: %w", err)
		}
		own.fillFrom(rest)
	}
	return own, from, nil
}

// parseBool takes OpenStack's spellings. Nothing is false.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, true
	case "false", "f", "no", "n", "off", "0", "":
		return false, true
	}
	return false, false
}

// keyOnLine returns " (key)" if a line begins with a known key. Any other
// word may be a piece of a secret.
func keyOnLine(text string, line int, tag string) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	word := strings.ToLower(lines[line-1])
	if end := strings.IndexAny(word, "=:"); end >= 0 {
		word = strings.TrimSpace(word[:end])
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[settings]()) {
		if word != "" && field.Tag.Get(tag) == word {
			return " (" + word + ")"
		}
	}
	return ""
}
