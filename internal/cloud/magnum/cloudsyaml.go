package magnum

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/textfile"
)

// cloudEntry is one cloud of a clouds.yaml. gophercloud's reader is not used:
// its errors quote values, and it lets the environment override the file.
type cloudEntry struct {
	Settings     settings `yaml:",inline"`
	EndpointType string   `yaml:"endpoint_type"`
	Verify       string   `yaml:"verify"`
}

// readCloudsYAML looks in the usual places if it is given no path.
func readCloudsYAML(path, entry string) (settings, source, error) {
	path = cmp.Or(path, os.Getenv("OS_CLIENT_CONFIG_FILE"))
	if path == "" {
		places := usualPlaces()
		found := slices.IndexFunc(places, exists)
		if found < 0 {
			return settings{}, source{}, fmt.Errorf("no credentials at %s; give the path of a cloud.conf or a clouds.yaml", strings.Join(places, ", "))
		}
		path = places[found]
	}
	text, err := readText(path)
	if err != nil {
		return settings{}, source{}, err
	}
	return parseCloudsYAML(path, text, entry)
}

func usualPlaces() []string {
	places := []string{"clouds.yaml"}
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		places = append(places, filepath.Join(config, "openstack", "clouds.yaml"))
	} else if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".config", "openstack", "clouds.yaml"))
	}
	return append(places, "/etc/openstack/clouds.yaml")
}

func parseCloudsYAML(path, text, name string) (settings, source, error) {
	from := source{path: path}
	clouds, err := decodeClouds(path, text)
	if err != nil {
		return settings{}, from, err
	}
	names := slices.Sorted(maps.Keys(clouds))
	name = cmp.Or(name, os.Getenv("OS_CLOUD"))
	switch {
	case len(names) == 0:
		return settings{}, from, from.errorf(neitherKind)
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		return settings{}, from, from.errorf("there are several clouds (%s); choose one with --os-cloud or OS_CLOUD", strings.Join(names, ", "))
	case !slices.Contains(names, name):
		return settings{}, from, from.errorf("there is no cloud %q; choose one of %s", name, strings.Join(names, ", "))
	}
	from.entry = name

	entry, err := readSecureYAML(path, name)
	if err != nil {
		return settings{}, from, err
	}
	plain := clouds[name]
	merged := entry.Settings
	merged.fillFrom(plain.Settings)
	merged.Interface = cmp.Or(entry.EndpointType, plain.EndpointType, merged.Interface)
	if text := cmp.Or(entry.Verify, plain.Verify); text != "" {
		verify, ok := parseBool(text)
		if !ok {
			return settings{}, from, from.errorf("verify must be true or false; the path of a CA goes in cacert")
		}
		if !verify {
			merged.Insecure = "true"
		}
	}
	return merged, from, nil
}

// readSecureYAML reads the optional file in which people keep the secrets apart.
func readSecureYAML(beside, name string) (cloudEntry, error) {
	if beside == textfile.Stdin {
		return cloudEntry{}, nil
	}
	path := filepath.Join(filepath.Dir(beside), "secure.yaml")
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return cloudEntry{}, nil
	} else if err != nil {
		return cloudEntry{}, err
	}
	clouds, err := decodeClouds(path, text)
	return clouds[name], err
}

const neitherKind = "this is neither a cloud.conf, which has a section [Global], nor a clouds.yaml, which has entries under clouds:"

func decodeClouds(path, text string) (map[string]cloudEntry, error) {
	from, clouds := source{path: path}, map[string]cloudEntry{}
	for root, err := range textfile.Documents([]byte(text)) {
		if err != nil {
			return nil, from.yamlFault(text, err)
		}
		var document struct {
			Clouds map[string]cloudEntry `yaml:"clouds"`
		}
		if err := root.Decode(&document); err != nil {
			return nil, from.yamlFault(text, textfile.YAMLFault(0, err))
		}
		for name, entry := range document.Clouds {
			if _, repeated := clouds[name]; repeated {
				return nil, from.errorf("two documents have the cloud %q; keep one", name)
			}
			clouds[name] = entry
		}
	}
	return clouds, nil
}

// yamlFault leaves out the parser's own words, which may quote a secret.
func (s source) yamlFault(text string, err error) error {
	const syntax = "indent with spaces, give each key once, and put values with special characters in single quotes"
	switch fault, _ := errors.AsType[*textfile.Fault](err); {
	case !errors.Is(err, textfile.ErrSyntax):
		return s.errorf("%w", err)
	case !strings.Contains(text, "clouds"):
		return s.errorf(neitherKind)
	case fault.Hint != "":
		return s.errorf("the YAML cannot be read; see %s", fault.Hint)
	case fault.Line > 1:
		return s.errorf("the YAML cannot be read at or just after line %d%s; %s", fault.Line, keyOnLine(text, fault.Line, "yaml"), syntax)
	}
	return s.errorf("the YAML cannot be read; %s", syntax)
}
