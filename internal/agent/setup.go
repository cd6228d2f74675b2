package agent

import (
	"cmp"
	"os"
	"time"

	"stowage.dev/stowage/internal/agent/hostconfig"
)

// setup is how the runtime and the kubelet are configured.
type setup struct {
	// runtime is zero for one whose configuration the agent cannot read.
	runtime        hostconfig.Runtime
	runtimeStarted time.Time
	validator      hostconfig.Validator
	validatorErr   error

	// cdiHiddenBy is a file that keeps the runtime from looking in cdiDir.
	cdiDir, cdiHiddenBy string
	cdiErr              error

	kubeletDir    string
	cpuManager    string
	cpuManagerErr error
}

func (a *agent) inspect(f *findings) setup {
	host, found := hostconfig.Host(a.hostRoot), setup{kubeletDir: a.kubeletDir, cdiDir: a.cdiDir}
	if len(f.settings.Pools) > 0 {
		found.cpuManager, found.cpuManagerErr = host.CPUManagerPolicy(a.kubeletDir)
	}
	for _, runtime := range []hostconfig.Runtime{hostconfig.Containerd, hostconfig.CRIO} {
		if f.settings.optedIn() && runtime.Name == f.runtime.Runtime {
			config := cmp.Or(a.runtimeConfig, runtime.Config)
			found.runtime = runtime
			found.validator, found.validatorErr = host.Validator(runtime, config)
			if f.settings.ManagesCards {
				found.cdiHiddenBy, found.cdiErr = host.CDIHiddenBy(runtime, config, a.cdiDir)
			}
		}
	}
	if socket, err := os.Stat(a.nri.Socket); err == nil { // a runtime makes it anew when it starts
		found.runtimeStarted = socket.ModTime()
	}
	return found
}
