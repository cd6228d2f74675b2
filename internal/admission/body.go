package admission

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"stowage.dev/stowage/internal/bounded"
	"stowage.dev/stowage/internal/serving"
)

// reviewLimits has room for an object and its old version, of 3 MiB each. Depth and items are held against
// each object and not the review, whose refusal would count as a failure, and some of the webhooks fail open.
var reviewLimits = bounded.Limits{MiB: 7, Depth: 100, Items: 50_000}

// handler reads the body itself. controller-runtime would wait for it for ever, parse it
// twice, and take YAML, aliases and all, from whoever can reach the port.
func (h reviews) handler() http.Handler {
	webhook := &ctrladmission.Webhook{Handler: h}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(serving.ReadPatience)) // it fails only without a connection
		review, err := readReview(r)
		switch _, large := errors.AsType[bounded.Excess](err); {
		case large:
			answer(w, ctrladmission.Errored(http.StatusRequestEntityTooLarge, fmt.Errorf("the review %w", err)))
		case err != nil:
			answer(w, ctrladmission.Errored(http.StatusBadRequest, fmt.Errorf("the review %w", err)))
		default:
			answer(w, webhook.Handle(r.Context(), review))
		}
	})
}

func readReview(r *http.Request) (review ctrladmission.Request, _ error) {
	body, err := reviewLimits.Read(r.Body)
	if err != nil {
		return review, err
	}
	if !utilyaml.IsJSONBuffer(body) {
		return review, errors.New("is not a JSON object")
	}
	if err := json.Unmarshal(body, &admissionv1.AdmissionReview{Request: &review.AdmissionRequest}); err != nil {
		return review, fmt.Errorf("is not an AdmissionReview: %w", err)
	}
	return review, nil
}

func answer(w http.ResponseWriter, response ctrladmission.Response) {
	review := admissionv1.AdmissionReview{Response: &response.AdmissionResponse}
	review.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // it fails only if the caller has gone
}
