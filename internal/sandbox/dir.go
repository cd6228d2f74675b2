package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/kube"
)

// formatVersion is the version of sandbox.json and of the folder around it.
const formatVersion = 1

// Dir is the folder that holds all of a sandbox's state.
type Dir string

// State is the content of sandbox.json.
type State struct {
	Version int `json:"version"`
	// URLs and PIDs are keyed by component. PIDs is empty once the sandbox has stopped.
	URLs map[Component]string `json:"urls"`
	PIDs map[Component]int    `json:"pids"`
}

func (d Dir) path(elements ...string) string {
	return filepath.Join(append([]string{string(d)}, elements...)...)
}

// Kubeconfig is the path of the administrator's kubeconfig.
func (d Dir) Kubeconfig() string { return d.path("kubeconfig") }

// Token is the path of the administrator's bearer token, for clients that cannot use a certificate.
func (d Dir) Token() string { return d.path("pki", "admin.token") }

// KubeconfigOf is the path of a component's kubeconfig.
func (d Dir) KubeconfigOf(c Component) string { return d.path("pki", string(c)+".kubeconfig") }

// Log is the path of a component's log.
func (d Dir) Log(c Component) string { return d.path("logs", string(c)+".log") }

// RESTConfig returns the administrator's client configuration, without rate limits.
func (d Dir) RESTConfig() (*rest.Config, error) { return kube.Config("", d.Kubeconfig()) }

// Client returns the administrator's client.
func (d Dir) Client() (client.WithWatch, error) {
	config, err := d.RESTConfig()
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config)
}

// State reads sandbox.json.
func (d Dir) State() (*State, error) {
	path := d.path("sandbox.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state := &State{}
	if err := json.Unmarshal(data, state); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); remove it, and the sandbox keeps its data but gets new ports", path, err)
	}
	if state.Version != formatVersion {
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d; use the release that made it, or another --dir",
			path, state.Version, formatVersion)
	}
	return state, nil
}

func (d Dir) save(state *State) error {
	data, err := json.MarshalIndent(state, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(d.path("sandbox.json"), append(data, '\n'))
}

// replaceFile never lets a reader see half a file.
func replaceFile(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
