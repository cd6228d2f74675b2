package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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

// KubeconfigOf is the path of a component's kubeconfig.
func (d Dir) KubeconfigOf(c Component) string { return d.path("pki", string(c)+".kubeconfig") }

// Log is the path of a component's log.
func (d Dir) Log(c Component) string { return d.path("logs", string(c)+".log") }

// RESTConfig returns the administrator's client configuration, without rate limits.
func (d Dir) RESTConfig() (*rest.Config, error) { return restConfig(d.Kubeconfig()) }

func restConfig(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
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

// ErrRunning is returned when a folder's sandbox is up already.
var ErrRunning = errors.New("a sandbox is already running")

// prepare creates the folder. It refuses one in which it would overwrite
// something that a sandbox did not write, above all somebody's kubeconfig.
func (d Dir) prepare() error {
	if _, err := os.Stat(d.path("lock")); errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{"kubeconfig", "sandbox.json", "etcd", "pki", "logs"} {
			if _, err := os.Lstat(d.path(name)); err == nil && !d.hasSandboxData() {
				return fmt.Errorf("%s is not a sandbox, and has a %s of its own; choose another --dir", d, name)
			}
		}
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(d.path("lock"), os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(lock.Close(), os.MkdirAll(d.path("logs"), 0o700), os.MkdirAll(d.path("pki"), 0o700))
}

func (d Dir) hasSandboxData() bool {
	_, err := os.Stat(d.KubeconfigOf(Nodes))
	return err == nil
}

// lock is held for as long as the sandbox runs. The system releases it however
// the process ends, so unlike a process id it cannot be stale.
func (d Dir) lock() (*os.File, error) {
	file, err := os.Open(d.path("lock"))
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w in %s; stop it with `stowage down --dir %s`, or choose another --dir", ErrRunning, d, d)
	}
	return nil, err
}

func (d Dir) running() (bool, error) {
	lock, err := d.lock()
	switch {
	case err == nil:
		return false, lock.Close()
	case errors.Is(err, ErrRunning):
		return true, nil
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	}
	return false, err
}

// Down stops the folder's sandbox and waits until it has gone. It reports
// whether one was running. The state stays.
func (d Dir) Down(ctx context.Context) (wasRunning bool, err error) {
	signalled := false
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		running, err := d.running()
		if err != nil || !running {
			return true, err
		}
		wasRunning = true
		// A sandbox that is just starting has not written its process id yet.
		if state, err := d.State(); err == nil && !signalled && state.PIDs[Supervisor] > 0 {
			signalled = syscall.Kill(state.PIDs[Supervisor], syscall.SIGTERM) == nil
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the sandbox in %s has not stopped; its process ids are in %s", d, d.path("sandbox.json"))
	}
	return wasRunning, err
}
