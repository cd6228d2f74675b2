package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"stowage.dev/stowage/internal/bounded"
)

// UnmarshalJSON reports a spec or status that cannot be decoded in
// [Rollout.Unreadable], and not as an error. The API server stores a template
// unchecked while admission is down, and one tenant's `cpu: lots` must not fail
// every list and watch of Rollouts.
func (r *Rollout) UnmarshalJSON(data []byte) error {
	type plain Rollout
	*r = Rollout{}
	cause := bounded.Unmarshal(data, (*plain)(r), json.Unmarshal)
	if cause == nil {
		return nil
	}
	var rest struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta    `json:"metadata"`
		Status          runtime.RawExtension `json:"status"`
	}
	if err := json.Unmarshal(data, &rest); err != nil {
		return err
	}
	*r = Rollout{TypeMeta: rest.TypeMeta, ObjectMeta: rest.Metadata, Unreadable: cause.Error()}
	if json.Unmarshal(rest.Status.Raw, &r.Status) != nil {
		r.Status = RolloutStatus{}
	}
	return nil
}
