package room

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/rollout/step"
)

// verdict is admission's, on a pod of one revision.
type verdict struct {
	pod       *corev1.Pod
	shortfall *step.Shortfall
}

// admitted returns a revision's pod as the scheduler would get it: with its
// priority, a LimitRange's defaults and the sidecars that webhooks add.
func (r *Room) admitted(revision string) (*corev1.Pod, *step.Shortfall) {
	known, asked := r.verdicts[revision]
	if !asked {
		known = r.dryRun(revision)
		r.verdicts[revision] = known
	}
	return known.pod, known.shortfall
}

func (r *Room) dryRun(revision string) verdict {
	if len(r.verdicts) == 0 && r.err == nil {
		r.quotas, r.err = readQuotas(r.ctx, r.client, r.Namespace, r.leaving)
	}
	if r.err != nil {
		return verdict{shortfall: failed}
	}
	pod := r.NewPod(revision)
	if shortfall := r.missingStorage(pod); shortfall != nil {
		return verdict{shortfall: shortfall}
	}
	// A refusal quotes the name, and must read the same each time.
	pod.Name, pod.GenerateName = revision, ""
	err := r.client.Create(r.ctx, pod, client.DryRunAll, client.DisableReadYourWritesConsistency)
	switch {
	case err == nil:
		return verdict{pod: pod}
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"), apierrors.IsAlreadyExists(err):
		// The quota is the last to be asked, so all the others have agreed.
		pod = r.likelyPod(revision)
		if apierrors.IsForbidden(err) && r.quotas.refusal(pod, now) == nil {
			return refusedBy(step.Passing, err) // its status has yet to show that a pod has gone
		}
		return verdict{pod: pod}
	case apierrors.IsForbidden(err) && slices.ContainsFunc(stillSettling, func(text string) bool { return strings.Contains(err.Error(), text) }):
		return refusedBy(step.Passing, err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return refusedBy(step.Refused, err)
	}
	if answer := apierrors.APIStatus(nil); errors.As(err, &answer) {
		return refusedBy(step.Passing, err) // a webhook that is down, say
	}
	r.err = err
	return verdict{shortfall: failed}
}

// stillSettling is what the API server says in the first moments of a namespace or a quota.
var stillSettling = []string{`serviceaccount "default" not found`, "status unknown for quota"}

func refusedBy(kind step.ShortfallKind, err error) verdict {
	return verdict{shortfall: &step.Shortfall{Kind: kind, Message: "is refused: " + err.Error()}}
}
