package doctor

import (
	"fmt"
	"slices"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/words"
)

// Preflight is what is read only of a cluster without Stowage.
type Preflight struct {
	// Forbidden lists what installing takes and the user may not do, as "verb resource".
	Forbidden []string
	// CPUManagers has the policy of each kubelet that has told it, by node.
	CPUManagers map[string]string
	// KubeletErr is why one of the others has not.
	KubeletErr error
}

// installed does not go by the definitions, which outlast a removal, nor by the operator, which may serve other clusters.
func (s *Snapshot) installed() bool {
	return !s.NoPolicies || slices.ContainsFunc(s.Webhooks, isOwnWebhook) || renewed(s.SchedulerLease, s.Taken) ||
		slices.ContainsFunc(s.workloads(), func(w workload) bool { return w.account != manifests.Operator })
}

// checkAbsence stands in for the checks of an installed Stowage, which would all fail.
func checkAbsence(s *Snapshot, all []patient) []Finding {
	const check = "Installed"
	if slices.ContainsFunc(s.Installations, func(i v1alpha1.Installation) bool { return isLocal(&i) && i.Namespace == s.Namespace }) {
		return append(one(Error, check, "Stowage has an Installation, and is not installed", "Check that 'stowage-control operator' runs, and see its log."), listUnknowns(s, all)...)
	}
	found := one(Note, check, "Stowage is not installed", "Run 'stowage install'.")
	for i := range s.Pods {
		if pod := &s.Pods[i]; pod.Annotations[v1alpha1.AnnotationGrant] != "" {
			found = one(Error, check, fmt.Sprintf("Stowage is not installed, and pods such as %s/%s still have its grants", pod.Namespace, pod.Name),
				"Run 'stowage install', or delete those pods.")
			break
		}
	}
	if forbidden := s.Preflight.Forbidden; len(forbidden) > 0 {
		found = append(found, one(Warning, "RBAC", "You cannot install Stowage, since you may not "+words.Some(forbidden, rightsShown),
			"Install as a cluster administrator, or give one what 'stowage install --dry-run -o yaml' prints.")...)
	}
	return append(found, listUnknowns(s, all)...)
}

func listUnknowns(s *Snapshot, all []patient) []Finding {
	problem := "Until Stowage runs, nothing shows whether the API server can reach its webhook, whether the runtimes have NRI and its validator on, " +
		"or whether the cards' driver and CDI work"
	silent := 0
	for _, p := range all {
		if _, told := s.Preflight.CPUManagers[p.Name]; runsAgents(p.Node) && !told {
			silent++
		}
	}
	if silent > 0 {
		problem += fmt.Sprintf(". %d of the kubelets did not tell their CPU manager's policy", silent)
		if err := s.Preflight.KubeletErr; err != nil {
			problem += ": " + err.Error()
		}
	}
	return one(Note, "Unchecked", problem, "Set up the nodes as docs/node-setup.md says. Run 'stowage doctor' again after installing, and after a node has opted in.")
}

// checkProspects says what a node would have to give up to opt in.
func (p patient) checkProspects(s *Snapshot) (found []Finding) {
	if s.Preflight.CPUManagers[p.Name] == "static" {
		found = one(Note, "CPUManager", "The kubelet's static CPU manager would overwrite the cpusets of CPU pools; it does not matter to cards",
			"Before a CPUProfile selects the node: drain it, set cpuManagerPolicy: none, delete the kubelet's cpu_manager_state, and restart the kubelet.")
	}
	if !p.managesCPUs() && len(request.PoolerResources(p.Node)) > 0 {
		found = append(found, one(Note, "CPUPooler", "CPU-Pooler has the node's CPUs, and keeps them when Stowage is installed",
			"To move them to Stowage, follow docs/migrating.md.")...)
	}
	const keeps = " has the node's cards, and keeps them when Stowage is installed"
	adopt := "run 'stowage node adopt " + p.Name + "' after installing"
	switch {
	case p.managesCards(): // then a rival is an error
	case request.RunsHAMi(p.Node):
		found = append(found, one(Note, "DevicePlugin", "HAMi"+keeps, "To move them to Stowage, "+adopt+". The controller's --take-over-hami moves HAMi's pods.")...)
	case request.Node(p.Node, nil).Plugin.Present:
		found = append(found, one(Note, "DevicePlugin", "A device plugin"+keeps, "To move them to Stowage, "+adopt+".")...)
	case p.hasSlice:
		found = append(found, one(Note, "DevicePlugin", "NVIDIA's DRA driver"+keeps, "To move them to Stowage, keep that driver off the node, and "+adopt+".")...)
	}
	return found
}
