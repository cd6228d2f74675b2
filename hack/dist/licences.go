package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([._-].*)?$`)

// thirdPartyLicences returns the licences and notices of all that some packages link, each text once.
func thirdPartyLicences(ctx context.Context, p platform, packages []string) ([]byte, error) {
	const format = "-f={{if .Module}}{{if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}{{end}}"
	listed, err := output(ctx, p.environment(), "go", append([]string{"list", "-deps", format}, packages...)...)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		module, root, dir := fields[0], fields[1], fields[2]
		found, err := licencesAbove(dir, root)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no licence file, so it cannot be shipped; do without it", module)
		}
		for _, path := range found {
			paths[module+strings.TrimPrefix(path, root)] = path
		}
	}
	return collate(paths)
}

// licencesAbove looks in every folder up to the module's root, since forked code brings its own.
func licencesAbove(dir, root string) (paths []string, _ error) {
	for ; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
}

// collate heads each text with the names of the files that have it.
func collate(pathsByName map[string]string) ([]byte, error) {
	var texts []string
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(pathsByName)) {
		content, err := os.ReadFile(pathsByName[name])
		if err != nil {
			return nil, err
		}
		text := strings.Trim(string(content), "\n")
		if names[text] == nil {
			texts = append(texts, text)
		}
		names[text] = append(names[text], name)
	}
	all := bytes.NewBufferString("These programs link the Go modules below, unchanged. `go mod download MODULE@VERSION` fetches a module's source.\n" +
		"Go's runtime and standard library are under the same licence as golang.org/x/sys.\n")
	rule := strings.Repeat("=", 80)
	for _, text := range texts {
		fmt.Fprintf(all, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(names[text], "\n"), text)
	}
	return all.Bytes(), nil
}
