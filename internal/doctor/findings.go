package doctor

import (
	"cmp"
	"regexp"
	"slices"
)

// Severity says whether a finding makes the cluster unhealthy.
type Severity string

const (
	// Error is something that is wrong, or that could not be read.
	Error Severity = "Error"
	// Warning is something that may be meant, or may pass.
	Warning Severity = "Warning"
	// Note is nothing wrong, but something to know before the next step.
	Note Severity = "Note"
)

var bySeverity = []Severity{Error, Warning, Note}

func errorIf(grave bool) Severity {
	if grave {
		return Error
	}
	return Warning
}

// Finding is one thing that is amiss, on however many nodes.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check names the kind of finding for programs. That of a condition is its type.
	Check   string `json:"check"`
	Problem string `json:"problem"`
	// Fix has NODE in place of the name where there are several nodes.
	Fix   string   `json:"fix"`
	Nodes []string `json:"nodes,omitempty"`
}

// Report is the outcome of all checks.
type Report struct {
	Healthy bool `json:"healthy"`
	// Installed is false for a cluster without Stowage, which is healthy if it is fit for it.
	Installed bool `json:"installed"`
	Nodes     int  `json:"nodes"`
	// OptedIn counts the nodes whose cards or CPUs are to be Stowage's.
	OptedIn int `json:"optedIn"`
	// Findings has the errors first, and the notes last.
	Findings []Finding `json:"findings"`
}

// Examine runs all checks.
func Examine(s *Snapshot) *Report {
	report := &Report{Installed: s.Preflight == nil, Nodes: len(s.Nodes)}
	all := patientsOf(s)
	for _, p := range all {
		if p.optedIn() {
			report.OptedIn++
		}
	}
	var own []Finding
	if report.Installed {
		own = slices.Concat(checkControlPlane(s), checkPoolerWebhook(s, all), checkProfiles(s, all))
	} else {
		own = checkAbsence(s, all)
	}
	report.Findings = slices.Concat(checkRights(s), checkKubernetes(s), checkInstallations(s), checkDeployments(s), own,
		checkAccess(s), checkReleases(s), checkAutoscalers(s, all), group(s, all))
	if report.Findings == nil {
		report.Findings = []Finding{}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(bySeverity, a.Severity), slices.Index(bySeverity, b.Severity))
	})
	report.Healthy = !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Severity == Error })
	return report
}

var nameLike = regexp.MustCompile(`[a-z0-9]([-a-z0-9.]*[a-z0-9])?`)

// group checks each node, and merges the findings that differ only in the node's name.
func group(s *Snapshot, all []patient) (groups []Finding) {
	type likeness struct {
		severity            Severity
		check, problem, fix string
	}
	index := map[likeness]int{}
	for _, p := range all {
		for _, finding := range p.check(s) {
			fix := nameLike.ReplaceAllStringFunc(finding.Fix, func(word string) string {
				if word == p.Name {
					return "NODE"
				}
				return word
			})
			key := likeness{finding.Severity, finding.Check, finding.Problem, fix}
			if i, seen := index[key]; seen {
				groups[i].Fix, groups[i].Nodes = fix, append(groups[i].Nodes, p.Name)
			} else {
				finding.Nodes = []string{p.Name}
				index[key], groups = len(groups), append(groups, finding)
			}
		}
	}
	return groups
}

func one(severity Severity, check, problem, fix string) []Finding {
	return []Finding{{Severity: severity, Check: check, Problem: problem, Fix: fix}}
}
