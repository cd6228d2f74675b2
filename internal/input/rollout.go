package input

import (
	"cmp"

	"stowage.dev/stowage/api/v1alpha1"
)

func readRollout(w *Workload, d manifest, add func(document, *v1alpha1.Rollout) error) error {
	// A Rollout's own decoder forgives everything, so that one bad object cannot fail a list.
	type strict v1alpha1.Rollout
	if _, err := decode[strict](d.document); err != nil {
		return err
	}
	return read(w, d, func(d document, rollout *v1alpha1.Rollout) error {
		if rollout.Spec.Adopt == nil && rollout.Spec.Template == nil {
			return d.at("spec").errorf("the Rollout has no template; give one, or adopt a Deployment that has one")
		}
		return add(d, rollout)
	})
}

func (w *Workload) addRollout(d document, rollout *v1alpha1.Rollout) error {
	switch spec := &rollout.Spec; {
	case spec.Adopt != nil && (spec.Template == nil || spec.Replicas == nil):
		w.Notes.add(d.at(), "skipped a Rollout that takes its template or replicas from the workload that it adopts")
		return nil
	case spec.Adopt != nil:
		from := adopted(rollout)
		w.owners[objectKey{from.Kind, from.Namespace, from.Name}] = true
	}
	return w.addReplicas(d, rollout, controllerRef(d, rollout), rollout.Spec.Template, "replicas", rollout.Spec.Replicas)
}

// adopted is zero for a Rollout that adopts nothing.
func adopted(rollout *v1alpha1.Rollout) Ref {
	if rollout.Spec.Adopt == nil {
		return Ref{}
	}
	return Ref{string(cmp.Or(rollout.Spec.Adopt.Kind, v1alpha1.KindDeployment)), rollout.Namespace, rollout.Spec.Adopt.Name}
}
