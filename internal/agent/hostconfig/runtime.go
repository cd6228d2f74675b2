package hostconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// Runtime is how one container runtime configures NRI's default validator.
type Runtime struct {
	// Name is what the runtime tells its plugins, and Service what systemd knows it by.
	Name, Service string
	// Since is the first version that has the validator.
	Since string
	// Config is the usual place of its main file.
	Config string
	// Table holds the two keys.
	Table, EnableKey, TolerateKey string
}

// The runtimes whose configuration can be read.
var (
	Containerd = Runtime{
		Name: "containerd", Service: "containerd", Since: "2.2", Config: "/etc/containerd/config.toml",
		Table: `[plugins."io.containerd.nri.v1.nri".default_validator]`, EnableKey: "enable", TolerateKey: "tolerate_missing_plugins_annotation",
	}
	CRIO = Runtime{
		Name: "cri-o", Service: "crio", Since: "1.34", Config: "/etc/crio/crio.conf",
		Table: "[crio.nri.default_validator]", EnableKey: "nri_enable_default_validator", TolerateKey: "nri_validator_tolerate_missing_plugins_annotation",
	}
)

// Validator is the default validator's settings, each with the file that has the last word on it.
type Validator struct {
	Enabled   bool
	EnabledIn string
	// Tolerate is an annotation with which any pod may start without its plugins.
	Tolerate, TolerateIn string
	// Written is when the file that enables it was last changed.
	Written time.Time
}

// configFile has the keys of both runtimes. A key that is left out overrides nothing.
type configFile struct {
	path    string
	written time.Time

	Imports []string `toml:"imports"`
	Plugins struct {
		CRI    cdiKeys `toml:"io.containerd.cri.v1.runtime"`
		OldCRI cdiKeys `toml:"io.containerd.grpc.v1.cri"`
		NRI    struct {
			Validator struct {
				Enable   *bool   `toml:"enable"`
				Tolerate *string `toml:"tolerate_missing_plugins_annotation"`
			} `toml:"default_validator"`
		} `toml:"io.containerd.nri.v1.nri"`
	} `toml:"plugins"`
	CRIO struct {
		Runtime cdiKeys `toml:"runtime"`
		NRI     struct {
			Validator struct {
				Enable   *bool   `toml:"nri_enable_default_validator"`
				Tolerate *string `toml:"nri_validator_tolerate_missing_plugins_annotation"`
			} `toml:"default_validator"`
		} `toml:"nri"`
	} `toml:"crio"`
}

type cdiKeys struct {
	SpecDirs []string `toml:"cdi_spec_dirs"`
}

// Validator reads the default validator's settings, starting from the runtime's main file.
func (h Host) Validator(runtime Runtime, config string) (Validator, error) {
	files, err := h.readAll(runtime, config)
	if err != nil {
		return Validator{}, err
	}
	found := Validator{EnabledIn: config}
	for _, file := range files {
		enable, tolerate := file.Plugins.NRI.Validator.Enable, file.Plugins.NRI.Validator.Tolerate
		if runtime == CRIO {
			enable, tolerate = file.CRIO.NRI.Validator.Enable, file.CRIO.NRI.Validator.Tolerate
		}
		if enable != nil {
			found.Enabled, found.EnabledIn, found.Written = *enable, file.path, file.written
		}
		if tolerate != nil {
			found.Tolerate, found.TolerateIn = *tolerate, file.path
		}
	}
	return found, nil
}

// CDIHiddenBy returns the last file that gives the runtime its directories of CDI specs, if no file lists dir. Otherwise,
// and where the runtime keeps its default, it returns "". It errs towards that, since a runtime may merge the lists.
func (h Host) CDIHiddenBy(runtime Runtime, config, dir string) (path string, _ error) {
	files, err := h.readAll(runtime, config)
	if err != nil {
		return "", err
	}
	wanted, err := h.local(dir)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		for _, listed := range slices.Concat(file.Plugins.CRI.SpecDirs, file.Plugins.OldCRI.SpecDirs, file.CRIO.Runtime.SpecDirs) {
			if local, err := h.local(listed); err != nil || local == wanted {
				return "", err
			}
			path = file.path
		}
	}
	return path, nil
}

// mostFiles ends imports that go round through links, by which one file has ever new paths.
const mostFiles = 1000

// readAll returns the runtime's files in the runtime's order.
func (h Host) readAll(runtime Runtime, config string) (files []configFile, _ error) {
	queue := []string{config}
	if runtime == CRIO {
		dropIns, err := h.list(config+".d", "*")
		if err != nil {
			return nil, err
		}
		queue = append(queue, dropIns...)
	}
	for i := 0; i < len(queue); i++ {
		path := queue[i]
		file, err := h.readConfig(path)
		if runtime == CRIO && i == 0 && len(queue) > 1 && errors.Is(err, fs.ErrNotExist) {
			continue // its packages bring only drop-ins
		} else if err != nil {
			return nil, err
		}
		imported, err := h.imports(path, file.Imports)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
		for _, next := range imported {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
			if len(queue) > mostFiles {
				return nil, fmt.Errorf("%s leads to more than %d files; look for a link to a directory that imports itself", config, mostFiles)
			}
		}
	}
	return files, nil
}

func (h Host) readConfig(path string) (file configFile, _ error) {
	local, err := h.local(path)
	if err != nil {
		return file, err
	}
	data, err := os.ReadFile(local)
	if err != nil {
		return file, err
	}
	if err := toml.Unmarshal(data, &file); err != nil {
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := located.Position()
			path = fmt.Sprintf("%s:%d", path, line)
		}
		return file, fmt.Errorf("%s: %w", path, err)
	}
	info, err := os.Stat(local)
	if err != nil {
		return file, err
	}
	file.path, file.written = path, info.ModTime()
	return file, nil
}

// imports resolves containerd's: relative to the file that names them, and patterns only if they have a star.
func (h Host) imports(from string, names []string) (paths []string, _ error) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(from), name)
		}
		name = filepath.Clean(name)
		fixed, _, isPattern := strings.Cut(name, "*")
		if !isPattern {
			paths = append(paths, name)
			continue
		}
		dir, _ := filepath.Split(fixed)
		matches, err := h.list(dir, strings.TrimPrefix(name, dir))
		if err != nil {
			return nil, fmt.Errorf("%s imports %q: %w", from, name, err)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}
