package textfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// MaxConfigMiB is the limit of a file that a ConfigMap or a Secret could hold.
const MaxConfigMiB = 1

// ReadConfig is [ReadFile] for a file of settings. Its errors begin with the path.
func ReadConfig(path string) ([]byte, error) {
	text, err := ReadFile(path, MaxConfigMiB)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadDocument is [ReadConfig] for one YAML or JSON document: in a file, on [Stdin], or
// alone in a folder such as a mounted ConfigMap. It holds the text to the limits of
// [Documents], so that any decoder can be given it.
func ReadDocument(path string) ([]byte, error) {
	name, text, err := readOne(path)
	if err == nil {
		err = checkSingle(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// stdinText is kept for those who read their settings again and again.
var stdinText = sync.OnceValues(func() ([]byte, error) { return Read(os.Stdin, MaxConfigMiB) })

func readOne(path string) (name string, text []byte, err error) {
	if path == Stdin {
		text, err = stdinText()
		return Name(path), text, err
	}
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		if name, err = onlyFileIn(path); err != nil {
			return path, nil, err
		}
		path = filepath.Join(path, name)
	}
	text, err = ReadFile(path, MaxConfigMiB)
	return path, text, err
}

func onlyFileIn(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", Unreadable(err)
	}
	var names []string
	for _, entry := range entries {
		// A ConfigMap's files are links.
		if info, err := os.Stat(filepath.Join(folder, entry.Name())); err == nil && info.Mode().IsRegular() && !IsLitter(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	if len(names) != 1 {
		return "", faultf(0, "the folder has %d files; give the path of one", len(names))
	}
	return names[0], nil
}

// IsLitter reports whether a name is of what macOS, editors, Excel and the kubelet keep beside files.
func IsLitter(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }

func checkSingle(text []byte) error {
	first := true
	for root, err := range Documents(text) {
		if err != nil {
			return err
		} else if !first && root.Tag != "!!null" {
			return faultf(root.Line, "only the first document would be read; put everything into that")
		}
		first = false
	}
	return nil
}
