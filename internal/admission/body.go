package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"stowage.dev/stowage/internal/bounded"
	"stowage.dev/stowage/internal/serving"
)

// reviewLimits has room for an object and its old version, of 3 MiB each. Depth and items are held against
// each object and not the review, whose refusal would count as a failure, and some of the webhooks fail open.
var reviewLimits = bounded.Limits{MiB: 7, Depth: 100, Items: 50_000}

// handler reads the body itself. controller-runtime would wait for it for ever, and
// would take YAML, aliases and all, from whoever can reach the port.
func (h reviews) handler() http.Handler {
	webhook := &ctrladmission.Webhook{Handler: h}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(serving.ReadPatience)) // it fails only without a connection
		body, err := reviewLimits.Read(r.Body)
		switch _, large := errors.AsType[bounded.Excess](err); {
		case large:
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the review %w", err))
		case err != nil:
			refuse(w, http.StatusBadRequest, fmt.Errorf("the review %w", err))
		case !utilyaml.IsJSONBuffer(body):
			refuse(w, http.StatusBadRequest, errors.New("the review is not a JSON object"))
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			webhook.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, code int32, err error) {
	response := ctrladmission.Errored(code, err)
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{Response: &response.AdmissionResponse}) // it fails only if the caller has gone
}
