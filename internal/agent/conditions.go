package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/agent/hostconfig"
	"stowage.dev/stowage/internal/request"
)

// verdict is the substance of a condition.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
}

// pending leaves a condition as it is, so that a restart of the agent changes nothing.
var pending verdict

func holds(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionTrue, reason, fmt.Sprintf(format, args...)}
}

func fails(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

func unknown(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionUnknown, reason, fmt.Sprintf(format, args...)}
}

func (f *findings) ready() verdict {
	switch {
	case f.cpusErr != nil:
		return fails("TopologyUnreadable", "Cannot read the CPUs: %v. The last that were found stay listed; check the agent's --sysfs-root.", f.cpusErr)
	case f.cards == nil:
		return pending
	case f.cards.err != nil:
		return fails("DriverNotReady", "Cannot read the cards: %v. The agent keeps trying, and the last that were found stay listed.", f.cards.err)
	case f.cards.SpecFault != "":
		return fails("CDISpecFailed", "No container can be given a card, since the CDI spec cannot be written: %s.", f.cards.SpecFault)
	}
	var sentences []string
	faults := f.cards.faults()
	for _, index := range slices.Sorted(maps.Keys(faults)) {
		sentences = append(sentences, " "+faults[index])
	}
	detail := strings.Join(sentences, "")
	if len(f.cards.Cards) == 0 && len(f.cards.Silent) > 0 {
		return fails("DriverNotReady", "No card can be read; see what nvidia-smi and the kernel's log say on the node.%s", detail)
	}
	return holds("Discovered", "CPUs: %d. Cards: %d.%s", f.cpus.Online.Size(), len(f.cards.Cards)+len(f.cards.Silent), detail)
}

// faults has a sentence for the index of each card that is not healthy.
func (r *reading) faults() map[int32]string {
	if r == nil {
		return nil
	}
	faults := map[int32]string{}
	for _, card := range r.Cards {
		if !card.Healthy {
			faults[card.Index] = fmt.Sprintf("Card %d is unhealthy: %s.", card.Index, card.Fault)
		}
	}
	for _, card := range r.Silent {
		faults[card.Index] = fmt.Sprintf("Card %d does not answer: %s.", card.Index, card.Fault)
	}
	return faults
}

func (f *findings) failsClosed(host setup) verdict {
	const risk = "While the agent is down, a container with a grant"
	runtime, validator := host.runtime, host.validator
	restart := "run 'systemctl restart " + runtime.Service + "'"
	switch {
	case !f.runtime.Connected && f.runtime.Err == nil:
		return pending
	case !f.runtime.Connected:
		return fails("PluginNotConnected", "The agent is not connected to the container runtime, so no grant is applied: %v. Check that the runtime runs, "+
			`that NRI is on (containerd: disable = false under [plugins."io.containerd.nri.v1.nri"]; CRI-O: enable_nri = true under [crio.nri]), `+
			"and that the directory of its socket is mounted into the agent.", f.runtime.Err)
	case runtime == hostconfig.Runtime{}:
		return unknown("UnknownRuntime", "The agent cannot read the configuration of the runtime %q. Check that NRI's default validator is enabled in it.", f.runtime.Runtime)
	case !f.runtime.CanValidate:
		return fails("RuntimeTooOld", "%s would start without it: %s %s has no NRI validator. Upgrade to %s or later.", risk, runtime.Name, f.runtime.RuntimeVersion, runtime.Since)
	case host.validatorErr != nil:
		return unknown("RuntimeConfigUnreadable", "Cannot tell whether NRI's validator is enabled: %v. Check the agent's --host-root and --runtime-config. "+
			"The file needs %s = true under %s.", host.validatorErr, runtime.EnableKey, runtime.Table)
	case !validator.Enabled:
		return fails("ValidatorDisabled", "%s would start without it. In %s set %s = true under %s, and %s.", risk, validator.EnabledIn, runtime.EnableKey, runtime.Table, restart)
	case validator.Tolerate != "":
		return fails("MissingPluginsTolerated", "%s would start without it if its pod has the annotation %q. Remove %s from %s, and %s. "+
			"Stowage needs no list of required plugins there, since each of its pods names the agent.", risk, validator.Tolerate, runtime.TolerateKey, validator.TolerateIn, restart)
	case !host.runtimeStarted.IsZero() && validator.Written.After(host.runtimeStarted):
		return unknown("RuntimeNotRestarted", "%s enables NRI's validator, but has changed since %s started. To be sure that it is in force, %s.", validator.EnabledIn, runtime.Name, restart)
	}
	return holds("ValidatorEnabled", "%s starts no container with a grant without the agent.", runtime.Name)
}

func cdiVisible(host setup) verdict {
	switch {
	case host.runtime == hostconfig.Runtime{} || host.cdiErr != nil:
		return pending // FailsClosed says why
	case host.cdiHiddenBy != "":
		return fails("SpecDirNotListed", "No container can be given a card, since %s does not look for CDI specs in %s. Add that to cdi_spec_dirs in %s, and run 'systemctl restart %s'.",
			host.runtime.Name, host.cdiDir, host.cdiHiddenBy, host.runtime.Service)
	}
	return holds("SpecDirListed", "Nothing in the configuration of %s hides the CDI spec.", host.runtime.Name)
}

// uncontested gives the first rival's reason, and every rival's fix.
func (f *findings) uncontested(host setup) verdict {
	var rivals []verdict
	if f.settings.ManagesCards && request.Node(f.node, nil).Plugin.Present {
		rivals = append(rivals, fails("GPUDevicePlugin", "A device plugin advertises %s, so Stowage hands out none of this node's cards. "+
			"Run 'stowage node adopt %s' to take them over, or 'stowage node release %[2]s' to leave them to the plugin.",
			advertised(f.node, "nvidia.com/", "tencent.com/vcuda"), f.node.Name))
	}
	if names := advertised(f.node, request.PoolerPoolPrefixes()...); len(f.settings.Pools) > 0 && names != "" {
		rivals = append(rivals, fails("CPUPooler", "CPU-Pooler advertises %s, and sets the cpusets that Stowage sets. "+
			"Drain the node, and keep CPU-Pooler's device plugin and cpusetter DaemonSets off it.", names))
	}
	if host.cpuManager == "static" {
		rivals = append(rivals, fails("StaticCPUManager", "The kubelet's static CPU manager overwrites the cpusets that Stowage sets. "+
			"Drain the node, set cpuManagerPolicy: none in the kubelet's configuration, delete %s/%s, and restart the kubelet.", host.kubeletDir, hostconfig.CPUManagerState))
	}
	if host.cpuManagerErr != nil {
		rivals = append(rivals, unknown("KubeletStateUnreadable", "Cannot tell whether the kubelet's static CPU manager is on: %v. "+
			"Check the agent's --host-root and --kubelet-dir.", host.cpuManagerErr))
	}
	if len(rivals) == 0 {
		return holds("NoRival", "Nothing else hands out what Stowage manages on this node.")
	}
	for _, rival := range rivals[1:] {
		rivals[0].message += " " + rival.message
	}
	return rivals[0]
}

// advertised names the node's resources that have one of the prefixes. A departed plugin's stay listed, at zero.
func advertised(node *corev1.Node, prefixes ...string) string {
	var names []string
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name, amount := range list {
			if !amount.IsZero() && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) }) {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
