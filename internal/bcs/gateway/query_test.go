package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFilters(t *testing.T) {
	records := []record{
		{Namespace: "east", ResourceName: "a", Data: recordData{Status: statusRunning, Application: application{Name: "a"}, CheckTime: 7}},
		{Namespace: "west", ResourceName: "b", Data: recordData{
			Status: statusUpdate, Application: application{Name: "b"}, Incoming: &application{Name: "b-v100"},
			InRolling: true, Operation: operationStart, LastRollingTime: 100,
		}},
	}
	for filters, want := range map[string]string{
		"":                                 "ab",
		"name=&unknown=x":                  "ab",
		"name=a,b,c":                       "ab",
		"name=a&name=b":                    "ab",
		"NAME=b":                           "b",
		"name=B":                           "",
		"namespace=east":                   "a",
		"namespace=east&name=b":            "",
		"status=Update,UpdatePaused":       "b",
		"applicationName=a":                "a",
		"applicationExtName=b-v100,":       "b",
		"currRollingOperation=START":       "b",
		"isInRolling=false":                "a",
		"checkTime=7":                      "a",
		"lastRollingTimeBegin=99":          "b",
		"lastRollingTimeBegin=100":         "",
		"lastRollingTimeEnd=100":           "a",
		"isInRolling=perhaps":              `the filter isInRolling is "perhaps", and must be true or false`,
		"checkTime=noon":                   `the filter checkTime is "noon", and must be a Unix time in seconds`,
		"name=" + strings.Repeat(",", 1e3): `the filter name is "` + strings.Repeat(",", 40) + `", and must be a list of at most 1000`,
	} {
		var got string
		q, err := call{Request: httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+filters, nil)}.query()
		for _, r := range records {
			if err != nil {
				got = err.Error()
			} else if q.matches(&r) {
				got += r.ResourceName
			}
		}
		if got != want {
			t.Errorf("%.40s: got %q, want %q", filters, got, want)
		}
	}
}

func TestProjection(t *testing.T) {
	r := after(t).record("c")
	r.ID, r.Data.CheckTime = "u", 1<<53+1
	for fields, want := range map[string]string{
		"resourceName,data.status":               `{"_id":"u","data":{"status":"Running"},"resourceName":"Web"}`,
		"data.application,data.application.name": `{"_id":"u","data":{"application":{"CurrentRollingInstances":0,"curr_target_instances":2,"name":"Web"}}}`,
		"data.check_time,data.application_ext":   `{"_id":"u","data":{"application_ext":null,"check_time":9007199254740993}}`,
		"nothing,resourceName.length":            `{"_id":"u"}`,

		"data.raw_json.spec.template.spec.containers.image": `{"_id":"u","data":{"raw_json":{"spec":{"template":{"spec":{"containers":[{"image":"v1"}]}}}}}}`,
	} {
		q, err := parseQuery(map[string]string{"field": fields})
		must(t, err)
		if got, err := q.encode(&r); err != nil || string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", fields, got, err, want)
		}
	}
}

// A projection only leaves out, and keeps the record's id.
func FuzzProjection(f *testing.F) {
	f.Add("resourceName,data.status")
	f.Add("data.,.,data.metadata.labels.a.b")
	r := record{ID: "u", ResourceName: "a", Data: recordData{Selector: map[string]string{"a.b": "c"}}}
	f.Fuzz(func(t *testing.T, fields string) {
		q, err := parseQuery(map[string]string{"field": fields})
		if err != nil {
			return
		}
		projected, err := q.encode(&r)
		must(t, err)
		merged := r
		merged.Data.Selector = maps.Clone(r.Data.Selector)
		must(t, json.Unmarshal(projected, &merged))
		if diff := cmp.Diff(r, merged); diff != "" || !strings.Contains(string(projected), `"_id":"u"`) {
			t.Errorf("%s differs from its record:\n%s", projected, diff)
		}
	})
}
