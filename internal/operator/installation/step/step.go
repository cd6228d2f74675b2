// Package step decides what an Installation does next. It is pure, and
// remembers nothing but the Installation's status.
package step

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// Cluster is what runs in the target cluster.
type Cluster struct {
	Namespace string
	// Agents is nil if there is no such DaemonSet.
	Agents      *appsv1.DaemonSet
	Deployments map[string]*appsv1.Deployment
	// Pods are those of Stowage's namespace.
	Pods  []corev1.Pod
	Nodes map[string]Node
	// Admitting is whether the API server reaches the webhook.
	Admitting bool
	// MissingSecrets are named by the spec. A pod does not say that it waits for one.
	MissingSecrets []string
}

// Node is what an upgrade needs to know of one.
type Node struct {
	Ready bool
	// Managed is a node whose cards or CPUs are Stowage's, so that its agent has real work.
	Managed bool
}

// Plan is carried out in the order of its fields, up to the first failure.
type Plan struct {
	// Try has the workloads of an attempt that begins. If the cluster would refuse one, nothing is to change.
	Try   []client.Object
	Apply []client.Object
	// Partial is whether Apply leaves components as they are, until the agents are done.
	Partial bool
	// Prune is whether to delete what Apply does not have.
	Prune  bool
	Status v1alpha1.InstallationStatus
	// Replace has agent pods to delete.
	Replace []*corev1.Pod
}

// Next returns the plan. The Installation's spec must have its defaults.
func Next(installation *v1alpha1.Installation, cluster *Cluster, now time.Time) Plan {
	status := installation.Status.DeepCopy()
	asked := manifests.Hash(installation.Spec.Release, installation.Annotations[v1alpha1.AnnotationRetry])
	if status.RolledBack != nil && status.RolledBack.ID != asked {
		status.RolledBack = nil
	}
	s := &state{Cluster: cluster, status: status, policy: installation.Spec.Upgrade, generation: installation.Generation, now: now}
	if status.RolledBack == nil {
		s.aimAt(&installation.Spec.Release)
		if !s.overdue() || !s.canRollBack() {
			return s.plan()
		}
		status.RolledBack = &v1alpha1.FailedAttempt{ID: asked, Version: installation.Spec.Version, Cause: s.trouble()}
	}
	s.aimAt(status.LastHealthy)
	return s.plan()
}

// state is the cluster, measured against one release.
type state struct {
	*Cluster
	status     *v1alpha1.InstallationStatus
	policy     v1alpha1.UpgradePolicy
	generation int64
	now        time.Time

	release *v1alpha1.Release
	objects []client.Object
	agents  agents
	control []deployment
	begins  bool
}

// aimAt begins, advances or ends the attempt to run a release.
func (s *state) aimAt(release *v1alpha1.Release) {
	s.release, s.objects, s.control = release, Objects(s.Namespace, release, s.status), nil
	var revisions []string
	for _, obj := range s.objects {
		switch wanted := obj.(type) {
		case *appsv1.DaemonSet:
			s.agents = s.countAgents(wanted)
			revisions = append(revisions, revisionOf(&wanted.Spec.Template))
		case *appsv1.Deployment:
			s.control = append(s.control, deployment{wanted, s.Deployments[wanted.Name], s.podsOf(wanted.Name)})
			revisions = append(revisions, revisionOf(&wanted.Spec.Template))
		}
	}

	id, last := manifests.Hash(release, revisions, s.rollingBack()), s.status.Attempt
	if last == nil && s.inPlace() {
		return
	}
	if s.begins = last == nil || last.ID != id; s.begins {
		s.begin(id)
	}
	s.advance()
	if s.finished() {
		s.status.Attempt, s.status.LastHealthy, s.status.LastHealthyPods = nil, release.DeepCopy(), templatesOf(s.objects)
	}
}

func (s *state) rollingBack() bool { return s.status.RolledBack != nil }

func (s *state) wasHealthy() bool {
	return equality.Semantic.DeepEqual(s.status.LastHealthy, s.release)
}

func (s *state) canRollBack() bool { return s.status.LastHealthy != nil && !s.wasHealthy() }

// inPlace holds also if a workload is missing, which only needs repair.
func (s *state) inPlace() bool {
	return s.wasHealthy() &&
		(s.Agents == nil || s.agents.applied && s.Agents.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType) &&
		!slices.ContainsFunc(s.control, func(d deployment) bool { return d.live != nil && !d.applied() })
}

func (s *state) begin(id string) {
	attempt := &v1alpha1.Attempt{ID: id, Excused: s.agents.ailing(), StartTime: metav1.NewTime(s.now), ProgressTime: metav1.NewTime(s.now)}
	if last := s.status.Attempt; last != nil {
		attempt.Excused = last.Excused // what that attempt has broken is no excuse
	}
	if !s.rollingBack() {
		attempt.Canary = s.agents.chooseCanary(attempt.Excused)
	}
	s.status.Attempt = attempt
}

func (s *state) advance() {
	attempt := s.status.Attempt
	progress := s.agents.status().updatedAndReady
	for _, d := range s.control {
		progress += d.status().updatedAndReady
	}
	// Time in which the operator could not act does not count against the attempt.
	interrupted := slices.Contains([]v1alpha1.InstallationPhase{v1alpha1.InstallationUnreachable, v1alpha1.InstallationBlocked, v1alpha1.InstallationSuspended}, s.status.Phase)
	canary := s.nextCanary()
	if progress > attempt.Progress || interrupted || canary != attempt.Canary {
		attempt.Progress, attempt.ProgressTime, attempt.Canary = max(progress, attempt.Progress), metav1.NewTime(s.now), canary
	}
}

// nextCanary keeps a node that has stopped being ready. The new agent may be the cause.
func (s *state) nextCanary() string {
	attempt := s.status.Attempt
	if attempt.Canary == "" {
		return ""
	}
	_, exists := s.Nodes[attempt.Canary]
	switch agent := s.agents.on(attempt.Canary); {
	case !exists || agent == nil && s.agents.observed && s.agents.missing == 0:
		return s.agents.chooseCanary(attempt.Excused) // the node is gone, or is to have no agent
	case agent != nil && agent.updated && s.soaked(agent.Pod):
		return ""
	}
	return attempt.Canary
}

func (s *state) soaked(pod *corev1.Pod) bool {
	since, ready := readySince(pod)
	return ready && (s.policy.Soak.Duration == 0 || s.now.Sub(since) >= s.policy.Soak.Duration)
}

func (s *state) overdue() bool {
	return s.status.Attempt != nil && s.now.Sub(s.status.Attempt.ProgressTime.Time) > s.policy.ProgressDeadline.Duration
}

func (s *state) agentsDone() bool {
	return s.status.Attempt.Canary == "" && s.agents.done(s.status.Attempt.Excused)
}

func (s *state) finished() bool {
	for _, d := range s.control {
		if !d.rolledOut() || s.canRollBack() && slices.ContainsFunc(d.updatedPods(), func(pod *corev1.Pod) bool { return !s.soaked(pod) }) {
			return false
		}
	}
	// One bad node must not leave a new installation without a release to return to.
	mostly := s.status.LastHealthy == nil && s.overdue() && len(s.agents.outdated()) == 0 && s.agents.status().updatedAndReady > 0
	return s.Admitting && (s.agentsDone() || mostly)
}

func (s *state) plan() Plan {
	s.describe()
	plan := Plan{Apply: s.objects, Prune: s.status.Attempt == nil, Status: *s.status}
	attempt := s.status.Attempt
	if attempt == nil {
		return plan
	}
	if s.begins && !s.rollingBack() {
		plan.Try = slices.DeleteFunc(slices.Clone(s.objects), func(obj client.Object) bool { return manifests.TemplateOf(obj) == nil })
	}
	if attempt.Canary != "" || len(s.agents.outdated()) > 0 {
		// The DaemonSet's own update takes any node first, and stalls behind one that is down.
		s.agents.wanted.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
		plan.Replace = s.agents.toReplace(attempt)
	}
	if !s.agentsDone() && !s.rollingBack() {
		plan.Apply, plan.Partial = s.withControlHeldBack(), true
	}
	return plan
}

// withControlHeldBack leaves the Deployments as they are, but for one that has to be made again.
func (s *state) withControlHeldBack() []client.Object {
	isDeployment := func(obj client.Object) bool { _, is := obj.(*appsv1.Deployment); return is }
	objects, before := slices.DeleteFunc(slices.Clone(s.objects), isDeployment), s.objects
	if s.status.LastHealthy != nil {
		before = Objects(s.Namespace, s.status.LastHealthy, s.status)
	}
	for _, obj := range before {
		if isDeployment(obj) && s.Deployments[obj.GetName()] == nil {
			objects = append(objects, obj)
		}
	}
	return objects
}

func (s *state) describe() {
	trouble, version := s.trouble(), s.release.Version
	phase, message := v1alpha1.InstallationRunning, "Stowage "+version+" is running"
	switch attempt, failed := s.status.Attempt, s.status.RolledBack; {
	case s.overdue() && failed != nil:
		phase, message = v1alpha1.InstallationFailed, fmt.Sprintf("The return from %s to %s has made no progress for %s: %s", failed.Version, version, s.policy.ProgressDeadline.Duration, trouble)
	case s.overdue():
		phase, message = v1alpha1.InstallationFailed, fmt.Sprintf("%s has made no progress for %s, and there is no other release to return to: %s", version, s.policy.ProgressDeadline.Duration, trouble)
	case failed != nil && attempt != nil:
		phase, message = v1alpha1.InstallationRollingBack, fmt.Sprintf("Returning to %s, since %s did not become healthy: %s", version, failed.Version, failed.Cause)
	case failed != nil:
		phase, message = v1alpha1.InstallationRolledBack, fmt.Sprintf("Returned to %s, since %s did not become healthy: %s. To try again, change the spec or the annotation %s",
			version, failed.Version, failed.Cause, v1alpha1.AnnotationRetry)
	case attempt != nil && s.status.LastHealthy == nil:
		phase, message = v1alpha1.InstallationInstalling, fmt.Sprintf("Installing %s: %s", version, trouble)
	case attempt != nil:
		phase, message = v1alpha1.InstallationUpgrading, fmt.Sprintf("Upgrading to %s: %s", version, trouble)
	case trouble != "":
		phase, message = v1alpha1.InstallationDegraded, trouble
	}

	s.status.Components = []v1alpha1.ComponentStatus{s.agents.status().ComponentStatus}
	for _, d := range s.control {
		s.status.Components = append(s.status.Components, d.status().ComponentStatus)
	}
	report := Report{s.status, s.generation, s.now}
	report.Reached()
	report.available(s.unavailable())
	report.Phase(phase, string(phase), message)
}
