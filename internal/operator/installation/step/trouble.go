package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const admissionOff = "the API server does not reach the admission webhook; if the controller's pods are ready, open their port 9443 to the control plane"

// trouble says what the release waits for, or else what is not ready.
func (s *state) trouble() string {
	if s.status.Attempt == nil {
		return s.unavailable()
	}
	return s.withMissingSecrets(cmp.Or(s.agentsAwaited(), s.controlAwaited(), s.admissionAwaited(), "the new pods are ready, and have to stay so for "+s.policy.Soak.Duration.String()))
}

// unavailable says what is not ready, at whichever version. It is empty if all is.
func (s *state) unavailable() string {
	var troubles []string
	if agents := s.agents.status(); s.Agents == nil || s.Agents.Status.ObservedGeneration == 0 {
		troubles = append(troubles, "the agent has no pods yet")
	} else if agents.Ready < agents.Desired {
		troubles = append(troubles, fmt.Sprintf("%d of %d agents are ready%s", agents.Ready, agents.Desired, firstDown(s.agents.down(nil))))
	}
	for _, d := range s.control {
		// A component that an upgrade adds is not missed before its turn.
		if status := d.status(); status.Ready < status.Desired && (d.live != nil || s.status.Attempt == nil || s.status.LastHealthy == nil) {
			troubles = append(troubles, fmt.Sprintf("%d of the %s's %d pods are ready%s", status.Ready, status.Name, status.Desired, cause(d.live, d.pods)))
		}
	}
	return s.withMissingSecrets(cmp.Or(strings.Join(troubles, "; "), s.admissionAwaited()))
}

func (s *state) withMissingSecrets(trouble string) string {
	if trouble == "" || len(s.MissingSecrets) == 0 {
		return trouble
	}
	return fmt.Sprintf("%s; create the Secret %s in the namespace %s", trouble, strings.Join(s.MissingSecrets, " and "), s.Namespace)
}

func (s *state) agentsAwaited() string {
	attempt := s.status.Attempt
	if s.agentsDone() {
		return ""
	} else if attempt.Canary == "" {
		agents := s.agents.status()
		if agents.Desired == 0 {
			return "the agents have no pods yet"
		}
		return fmt.Sprintf("%d of %d new agents are ready%s", agents.updatedAndReady, agents.Desired, firstDown(s.agents.down(attempt.Excused)))
	}
	news := "is being replaced"
	if canary := s.agents.on(attempt.Canary); !s.Nodes[attempt.Canary].Ready {
		news = "is on a node that has stopped being ready"
	} else if canary != nil && canary.updated && canary.ready {
		news = "is ready, and has to stay so for " + s.policy.Soak.Duration.String()
	} else if canary != nil && canary.updated {
		news = ailment(canary.Pod)
	}
	return fmt.Sprintf("the first agent, on %s, %s", attempt.Canary, news)
}

func firstDown(down []agent) string {
	if i := slices.IndexFunc(down, func(p agent) bool { return p.node.Ready }); i >= 0 {
		return fmt.Sprintf(", and the one on %s %s", down[i].nodeName, ailment(down[i].Pod))
	}
	return ""
}

func (s *state) controlAwaited() string {
	var troubles []string
	for _, d := range s.control {
		if status := d.status(); !d.rolledOut() {
			troubles = append(troubles, fmt.Sprintf("%d of the %s's %d new pods are ready%s", status.updatedAndReady, status.Name, status.Desired, cause(d.live, d.updatedPods())))
		}
	}
	return strings.Join(troubles, "; ")
}

func (s *state) admissionAwaited() string {
	if s.Admitting {
		return ""
	}
	return admissionOff
}

// Cause says, as the end of a sentence, why a Deployment is short of ready pods. It may be empty.
func Cause(live *appsv1.Deployment, pods []corev1.Pod) string {
	return cause(live, (&Cluster{Pods: pods}).podsOf(live.Name))
}

func cause(live *appsv1.Deployment, pods []*corev1.Pod) string {
	for _, pod := range pods {
		if _, ready := readySince(pod); !ready && pod.DeletionTimestamp == nil {
			return fmt.Sprintf(", and %s %s", pod.Name, ailment(pod))
		}
	}
	if live != nil {
		for _, c := range live.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				return ", and no more can be made: " + c.Message
			}
		}
	}
	return ""
}

// ailment says why a pod is not ready.
func ailment(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "is stopping"
	}
	if pod.Status.Phase == corev1.PodFailed {
		return "has failed: " + cmp.Or(pod.Status.Message, pod.Status.Reason)
	}
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return "is not scheduled: " + scheduled.Message
	}
	for _, c := range pod.Status.ContainerStatuses {
		if last := c.LastTerminationState.Terminated; last != nil && c.State.Running == nil {
			log := strings.TrimSpace(last.Message)
			return fmt.Sprintf("keeps exiting with code %d: %s", last.ExitCode, cmp.Or(causeIn(log), last.Reason))
		}
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			return fmt.Sprintf("cannot start (%s): %s", waiting.Reason, waiting.Message)
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "is not ready"
	}
	return "is starting"
}

// causeIn returns the error that a program has exited with, or else its last words.
func causeIn(log string) string {
	if i := strings.LastIndex(log, "Error: "); i >= 0 {
		line, _, _ := strings.Cut(log[i:], "\n")
		return line
	}
	return log[strings.LastIndex(log, "\n")+1:]
}
