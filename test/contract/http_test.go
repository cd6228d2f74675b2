package contract

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"
)

// object is a JSON object.
type object = map[string]any

type reply struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    []byte
}

// send makes a request that the provider has no part in. A nil body is none.
func send(t *testing.T, method, url string, header map[string]string, body any) reply {
	t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		must(t, json.NewEncoder(&encoded).Encode(body))
	}
	request, err := http.NewRequest(method, url, &encoded)
	must(t, err)
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for key, value := range header {
		if value != "" {
			request.Header.Set(key, value)
		}
	}
	// The first request waits for a real server to start.
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{t, method + " " + url, response.StatusCode, response.Header, text}
}

func (r reply) want(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: status %d, want %d: %s", r.request, r.status, status, r.body)
	}
	return r
}

func (r reply) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal(r.body, into); err != nil {
		r.t.Fatalf("%s: %v: %s", r.request, err, r.body)
	}
}
