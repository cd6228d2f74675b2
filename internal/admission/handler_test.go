package admission

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// endless would hang a handler that reads its whole body.
type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

// What the webhook decides is tested against a real API server, in test/e2e.
func TestBadBodiesGetAnError(t *testing.T) {
	ctrllog.SetLogger(logr.Discard())
	review := func(request string) io.Reader {
		return strings.NewReader(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":` + request + `}`)
	}
	for name, c := range map[string]struct {
		body io.Reader
		want int32
	}{
		"endless":       {endless{}, http.StatusRequestEntityTooLarge},
		"not JSON":      {strings.NewReader("<pod/>"), http.StatusBadRequest},
		"cut short":     {strings.NewReader(`{"request":{`), http.StatusBadRequest},
		"no request":    {review("null"), http.StatusBadRequest},
		"no object":     {review(`{"kind":{"kind":"Pod"}}`), http.StatusBadRequest},
		"no pod":        {review(`{"kind":{"kind":"Pod"},"object":{"spec":7}}`), http.StatusBadRequest},
		"no old object": {review(`{"kind":{"kind":"Job"},"operation":"UPDATE","object":{}}`), http.StatusBadRequest},
	} {
		request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, reviewPath, c.body), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		reviews{}.handler().ServeHTTP(recorder, request)
		var answer admissionv1.AdmissionReview
		if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err != nil || answer.Response.Allowed || answer.Response.Result.Code != c.want {
			t.Errorf("%s: got %s, want code %d", name, recorder.Body, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	ctrllog.SetLogger(logr.Discard())
	review := func(kind, spec string) string {
		return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","kind":{"kind":%q},"object":{"spec":%s}}}`, kind, spec)
	}
	asking := func(cpu string) string {
		return `{"containers":[{"resources":{"requests":{"cpu":"1"}}},{"resources":{"requests":{"cpu":"` + cpu + `"}}}]}`
	}
	inTemplate := func(spec string) string { return `{"template":{"spec":` + spec + `}}` }
	deep, long := strings.Repeat("[", 100)+strings.Repeat("]", 100), `{"containers":[`+strings.Repeat("{},", 5e4)+`{}]}`
	for body, want := range map[string]string{
		review("Pod", deep):                                                 "more than 100 deep",
		review("Pod", long):                                                 "more than 50000 items",
		review("Pod", asking("1e999999999")):                                "3 digits in an exponent",
		review("Job", inTemplate(asking("1e-999999999"))):                   "3 digits in an exponent",
		review("Rollout", deep):                                             "more than 100 deep",
		review("Rollout", inTemplate(long)):                                 "more than 50000 items",
		review("Rollout", inTemplate(asking("1e-999999999"))):               `containers[1].resources.requests.cpu: Invalid value: "1e-999999999": must be a quantity`,
		review("Rollout", inTemplate(asking("1"+strings.Repeat("0", 1e6)))): "containers[1].resources.requests.cpu: Invalid value: must be a quantity",
		"a: &a " + strings.Repeat("x", 1e5) + "\nb: [*a, *a]":               "not a JSON object",
	} {
		request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, reviewPath, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		reviews{}.handler().ServeHTTP(recorder, request)
		var answer admissionv1.AdmissionReview
		if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err != nil || answer.Response.Allowed || !strings.Contains(answer.Response.Result.Message, want) {
			t.Errorf("got %.400s, want %q", recorder.Body, want)
		} else if strings.HasPrefix(body, "{") && answer.Response.UID != "u" {
			t.Errorf("%q would count as a failure of the webhook, and not as a refusal", want)
		}
	}
}

// A template that cannot be read gets one fault, at a path within it.
func FuzzDecodeStrictly(f *testing.F) {
	f.Add([]byte(`{"spec":{"containers":[{"name":"a"},{"ports":[{"containerPort":"80"}]}]}}`))
	f.Add([]byte(`{"metadata":{"labels":{"commit":"12e4567"},"lables":{}},"spec":{"overhead":{"cpu":1}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) || reviewLimits.JSON(data) != nil {
			t.Skip()
		}
		template, faults := decodeStrictly[corev1.PodTemplateSpec](data, templatePath)
		if template == nil && len(faults) != 1 {
			t.Fatalf("it cannot be read, and has the faults %v", faults)
		}
		for _, fault := range faults {
			if !strings.HasPrefix(fault.Field, "spec.template") || fault.Detail == "" || (template == nil) == (fault.Detail == unknownField) {
				t.Errorf("read as %v, with the fault %v", template, fault)
			}
		}
	})
}
