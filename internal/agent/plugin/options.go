package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/containerd/nri/pkg/api"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The values of [Options.Isolation].
const (
	isolationNone     = "none"
	isolationHAMiCore = "hami-core"
)

// Options are the plugin's flags.
type Options struct {
	// Socket is the runtime's NRI socket.
	Socket string
	// ExemptNamespaces may see cards without a grant.
	ExemptNamespaces []string
	// Isolation says what holds a share of a card to its size.
	Isolation string
	// HAMiLibrary and Launcher are the paths of libvgpu.so and stowage-launch.
	HAMiLibrary, Launcher string
	// StateDir is on the host, and has the same path there as here.
	StateDir string
	// CgroupRoot is where the host's cgroups are mounted.
	CgroupRoot string
}

// AddFlags registers the options, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Socket, "nri-socket", api.DefaultSocketPath, "The container runtime's NRI socket")
	flags.StringSliceVar(&o.ExemptNamespaces, "exempt-namespaces", []string{"gpu-operator", "nvidia-gpu-operator"},
		"Namespaces whose containers may see cards without a grant")
	flags.StringVar(&o.Isolation, "isolation", isolationNone, "What holds a share of a card to its size: none or hami-core")
	flags.StringVar(&o.HAMiLibrary, "hami-library", "", "The path of HAMi-core's libvgpu.so, for --isolation=hami-core")
	flags.StringVar(&o.Launcher, "launcher", "", "The path of stowage-launch (default: beside this program)")
	flags.StringVar(&o.StateDir, "state-dir", "/var/lib/stowage", "The directory for what must outlive the agent; it must have the same path on the host")
	flags.StringVar(&o.CgroupRoot, "cgroup-root", "/sys/fs/cgroup", "Where the host's cgroups are mounted, for lifting the CFS quota of a pod with exclusive cores")
}

// Validate reports the first flag that cannot work.
func (o *Options) Validate() error {
	if o.Socket == "" {
		return errors.New("--nri-socket is empty; give the path of the runtime's NRI socket")
	}
	if !filepath.IsAbs(o.StateDir) {
		return fmt.Errorf("--state-dir is %q; it must be an absolute path, since the runtime mounts files from it", o.StateDir)
	}
	for _, namespace := range o.ExemptNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--exempt-namespaces has %q, which is not the name of a namespace", namespace)
		}
	}
	switch {
	case o.Isolation != isolationNone && o.Isolation != isolationHAMiCore:
		return fmt.Errorf("--isolation is %q; use %s or %s", o.Isolation, isolationNone, isolationHAMiCore)
	case o.Isolation == isolationHAMiCore && o.HAMiLibrary == "":
		return errors.New("--isolation=hami-core needs --hami-library, the path of a libvgpu.so that you supply")
	case o.Isolation == isolationNone && o.HAMiLibrary != "":
		return errors.New("--hami-library has no effect without --isolation=hami-core; add that, or remove it")
	}
	return errors.Join(checkFile("--hami-library", o.HAMiLibrary), checkFile("--launcher", o.Launcher))
}

func checkFile(flag, path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is %q, which is not a file", flag, path)
	}
	return nil
}

func (o *Options) readLauncher() ([]byte, error) {
	if o.Launcher != "" {
		return os.ReadFile(o.Launcher)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(filepath.Dir(self), launcherFile))
}
