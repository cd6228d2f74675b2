package magnum

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/gcfg.v1"
)

// global is the section [Global] of a cloud.conf.
type global struct {
	Auth
	Connection
	TrusteeID       string `gcfg:"trustee-id"`
	TrusteePassword string `gcfg:"trustee-password"`
	UseClouds       string `gcfg:"use-clouds"`
	CloudsFile      string `gcfg:"clouds-file"`
	Cloud           string `gcfg:"cloud"`
}

func (g global) settings() settings {
	if g.TrustID != "" {
		g.UserID, g.Password = cmp.Or(g.TrusteeID, g.UserID), cmp.Or(g.TrusteePassword, g.Password)
	}
	return settings{g.Auth, g.Connection}
}

var (
	gcfgPosition = regexp.MustCompile(`(?m)^(\d+):\d+: `)
	gcfgVariable = regexp.MustCompile(`blank value.*variable "([a-z-]+)"`)
)

// parseCloudConf uses the parser of cloud-provider-openstack, so that a file
// which they share means the same to both.
func parseCloudConf(from source, text string) (global, error) {
	if !utf8.ValidString(text) {
		return global{}, from.errorf("the file is not in UTF-8; save it so")
	}
	var file struct{ Global global }
	// Other sections and keys are not fatal. The parser's own words may quote a secret.
	err := gcfg.FatalOnly(gcfg.ReadStringInto(&file, text))
	if err == nil {
		if file.Global == (global{}) {
			return global{}, from.errorf("there is no section [Global] with auth-url and credentials; add one")
		}
		return file.Global, nil
	}
	const syntax = `write key = "value", with dashes in the key, and \" for a quote and \\ for a backslash in the value`
	if match := gcfgPosition.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		return global{}, from.errorf("line %d%s cannot be read; %s", line, keyOnLine(text, line, "gcfg"), syntax)
	}
	if match := gcfgVariable.FindStringSubmatch(strings.ToLower(err.Error())); match != nil {
		return global{}, from.errorf("%s has no value; %s", match[1], syntax)
	}
	return global{}, from.errorf("the file cannot be read; %s", syntax)
}
