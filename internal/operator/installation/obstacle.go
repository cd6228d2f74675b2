package installation

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/installation/step"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

// obstacle is an error that belongs in the Installation's status.
type obstacle struct{ reason, message string }

func (o *obstacle) Error() string { return o.message }

func (o *obstacle) report(report step.Report) {
	if o.reason == v1alpha1.ReasonUnreachable || o.reason == v1alpha1.ReasonBadKubeconfig {
		report.Unreachable(o.reason, o.message)
	} else {
		if o.reason != v1alpha1.ReasonWrongNamespace {
			report.Reached()
		}
		report.Phase(v1alpha1.InstallationBlocked, o.reason, o.message)
	}
}

func blocked(reason, format string, args ...any) error {
	return &obstacle{reason, fmt.Sprintf(format, args...)}
}

// fromCluster sorts out an error of the target cluster's.
func fromCluster(err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err):
		return blocked(v1alpha1.ReasonRefused, "The cluster refuses: %s", kubeconfig.Explain(err))
	}
	return blocked(v1alpha1.ReasonUnreachable, "The cluster cannot be reached: %s", kubeconfig.Explain(err))
}
