package doctor

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

func isLocal(i *v1alpha1.Installation) bool { return i.Spec.KubeconfigSecret == nil }

// checkInstallations passes on what the operator says. Trouble in another cluster does not make this one unhealthy.
func checkInstallations(s *Snapshot) (found []Finding) {
	const check = "Installation"
	for i := range s.Installations {
		installation := &s.Installations[i]
		subject := fmt.Sprintf("Installation %s/%s", installation.Namespace, installation.Name)
		if !isLocal(installation) {
			subject += ", of another cluster,"
		}
		status := &installation.Status
		switch ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); {
		case ready == nil || status.ObservedGeneration != installation.Generation:
			found = append(found, one(Warning, check, subject+" has a change that the operator has not looked at", "If that lasts, see the log of 'stowage-control operator'.")...)
		case ready.Status != metav1.ConditionTrue:
			stuck, advice := adviceOn(status.Phase)
			found = append(found, one(errorIf(stuck && isLocal(installation)), check, fmt.Sprintf("%s is %s: %s", subject, status.Phase, ready.Message),
				fmt.Sprintf("%s 'kubectl -n %s describe installation %s' has the details.", advice, installation.Namespace, installation.Name))...)
		}
	}
	return found
}

// adviceOn also reports whether Stowage may be out of order until somebody acts. What a degraded one lacks has findings of its own.
func adviceOn(phase v1alpha1.InstallationPhase) (stuck bool, advice string) {
	switch phase {
	case v1alpha1.InstallationFailed, v1alpha1.InstallationBlocked, v1alpha1.InstallationUnreachable:
		return true, "Mend that; the operator keeps trying."
	case v1alpha1.InstallationDegraded:
		return false, "See to the pods that are not ready."
	case v1alpha1.InstallationRolledBack:
		return false, "Change its spec, or mend the cause and give the annotation " + v1alpha1.AnnotationRetry + " a new value."
	case v1alpha1.InstallationSuspended:
		return false, "Unset spec.suspend to have it kept again."
	case v1alpha1.InstallationInUse:
		return false, "Release what depends on Stowage, or set spec.removal.force."
	}
	return false, "Wait for it."
}
