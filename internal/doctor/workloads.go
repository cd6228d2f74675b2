package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/installation/step"
	"stowage.dev/stowage/internal/request"
)

// The components that every installation has, and the others.
var (
	required = []manifests.Account{manifests.Scheduler, manifests.Controller, manifests.Agent}
	optional = []manifests.Account{manifests.Extender, manifests.Autoscaler, manifests.Gateway, manifests.Operator}
)

// accountOf returns the component that a workload or a pod is of, or "".
func accountOf(obj metav1.Object) manifests.Account {
	if account := manifests.Account(obj.GetLabels()[manifests.LabelName]); slices.Contains(required, account) || slices.Contains(optional, account) {
		return account
	}
	return ""
}

// workload is a Deployment or a DaemonSet.
type workload struct {
	account manifests.Account
	pod     *corev1.PodSpec
}

func (s *Snapshot) workloads() (all []workload) {
	for i := range s.Deployments {
		all = append(all, workload{accountOf(&s.Deployments[i]), &s.Deployments[i].Spec.Template.Spec})
	}
	for i := range s.DaemonSets {
		all = append(all, workload{accountOf(&s.DaemonSets[i]), &s.DaemonSets[i].Spec.Template.Spec})
	}
	return all
}

func (s *Snapshot) deploys(account manifests.Account) bool {
	return slices.ContainsFunc(s.workloads(), func(w workload) bool { return w.account == account })
}

func checkDeployments(s *Snapshot) (found []Finding) {
	for i := range s.Deployments {
		d := &s.Deployments[i]
		wanted, ready := ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas
		// A bad upgrade leaves the old pods ready, and only the new one gives a cause.
		if cause := step.Cause(d, s.OwnPods); wanted == 0 || ready < wanted || cause != "" {
			found = append(found, one(errorIf(ready == 0 && wanted > 0), "Workload", fmt.Sprintf("Deployment %s has %d of %d pods ready%s", d.Name, ready, wanted, cause),
				fmt.Sprintf("See 'kubectl -n %s describe deployment,pods -l %s=%s', and the pods' logs.", d.Namespace, manifests.LabelName, accountOf(d)))...)
		}
	}
	return found
}

// lackOfRoom matches the reasons of kube-scheduler's resource filter.
var lackOfRoom = regexp.MustCompile(`Insufficient [\w./-]*\w|Too many pods`)

func (p patient) checkAgentPod(s *Snapshot) []Finding {
	const check = "AgentPod"
	severity, pod := errorIf(p.optedIn()), p.agent
	switch {
	case pod == nil && p.optedIn() && !p.simulated() && s.deploys(manifests.Agent) && !s.Denied.Has(pods):
		return one(severity, check, "The node has opted in, and the agent's DaemonSet has no pod for it",
			fmt.Sprintf("Check that the Installation's agent.nodeSelector selects the node, and see the events in 'kubectl -n %s describe daemonset %s'.", s.Namespace, manifests.Agent))
	case pod == nil || podutil.IsPodReady(pod):
		return nil
	case !kube.IsNodeReady(p.Node):
		if !p.optedIn() {
			return nil
		}
		return one(Warning, check, "The node is not Ready, so what its agent last reported may be out of date", "See 'kubectl describe node "+p.Name+"'.")
	}
	if lacks := lackOfRoom.FindAllString(refusalOf(pod), -1); len(lacks) > 0 {
		return one(severity, check, "The agent's pod is Pending, since the node is full ("+strings.Join(lacks, ", ")+") and the pod preempts no other",
			"Move a pod off the node, and the agent takes its place. To let it preempt, set the Installation's agent.priorityClassName to system-node-critical.")
	}
	return one(severity, check, "The agent's pod "+troubleOf(pod),
		fmt.Sprintf("Find it with 'kubectl -n %s get pods -o wide -l %s=%s', and see its events and its log.", s.Namespace, manifests.LabelName, manifests.Agent))
}

// troubleOf completes "the pod ..." for one that is not ready. It leaves out what differs between like pods, so that their findings merge.
func troubleOf(pod *corev1.Pod) string {
	if refusal := refusalOf(pod); refusal != "" {
		return "cannot be scheduled: " + refusal
	}
	for _, status := range pod.Status.ContainerStatuses {
		switch waiting := status.State.Waiting; {
		case waiting == nil:
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("cannot get the image %s (%s)", status.Image, waiting.Reason)
		default:
			return "is waiting (" + waiting.Reason + ")"
		}
	}
	return fmt.Sprintf("is %s, and not ready", cmp.Or(pod.Status.Phase, corev1.PodPending))
}

func refusalOf(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	return ""
}

func isCurrent(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !request.Finished(pod) }
