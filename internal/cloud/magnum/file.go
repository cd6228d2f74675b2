package magnum

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/textfile"
)

func readText(path string) (string, error) {
	text, err := textfile.ReadConfig(inHome(path))
	return string(text), err
}

// readCredentials also takes standard input, and a folder such as a mounted Secret.
func readCredentials(path string) (from source, text string, err error) {
	if from.path = path; path == textfile.Stdin {
		data, err := textfile.Read(os.Stdin, textfile.MaxConfigMiB)
		if err != nil {
			return from, "", from.errorf("%w", err)
		}
		return from, string(data), nil
	}
	if isFolder(inHome(path)) {
		if from.path, err = credentialsIn(path); err != nil {
			return from, "", err
		}
	}
	text, err = readText(from.path)
	return from, text, err
}

func inHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

func credentialsIn(path string) (string, error) {
	names := []string{"cloud.conf", "cloud-config", "clouds.yaml", "clouds.yml", "clouds.json"}
	found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !exists(filepath.Join(inHome(path), name)) })
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%s: the folder has none of %s; give the file's path", path, strings.Join(names, ", "))
	case 1:
		return filepath.Join(path, found[0]), nil
	}
	return "", fmt.Errorf("%s: the folder has %s; give the path of one", path, strings.Join(found, " and "))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
