package v1alpha1

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnUnreadableRolloutKeepsWhatCanBeRead(t *testing.T) {
	const (
		goodSpec, goodStatus = `"spec":{"replicas":3}`, `"status":{"phase":"Running"}`
		badQuantity          = `"spec":{"replicas":3,"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":"lots"}}}]}}}`
	)
	running := RolloutStatus{Phase: PhaseRunning}
	for name, c := range map[string]struct {
		fields string
		want   Rollout
		cause  string
	}{
		"readable":         {goodSpec + "," + goodStatus, Rollout{Spec: RolloutSpec{Replicas: new(int32(3))}, Status: running}, ""},
		"keys have a case": {`"spec":{"Replicas":3}`, Rollout{}, ""},
		"a bad quantity":   {badQuantity + "," + goodStatus, Rollout{Status: running}, "quantities must match"},
		"a vast quantity":  {strings.Replace(badQuantity, "lots", "1e-999999999", 1), Rollout{}, "digits in an exponent"},
		"a wrong type":     {`"spec":{"template":{"spec":{"containers":7}}},` + goodStatus, Rollout{Status: running}, "containers"},
		"no status yet":    {badQuantity, Rollout{}, "quantities must match"},
		"a bad status":     {goodSpec + `,"status":{"phase":"Running","replicas":"x"}`, Rollout{}, "status.replicas"},
	} {
		// Nothing may be left of what it was decoded into.
		got := Rollout{Spec: RolloutSpec{Paused: true}, Unreadable: "stale"}
		if err := json.Unmarshal([]byte(`{"kind":"Rollout","metadata":{"name":"asr"},`+c.fields+`}`), &got); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if !strings.Contains(got.Unreadable, c.cause) || c.cause == "" && got.Unreadable != "" {
			t.Errorf("%s: the cause is %q, want %q", name, got.Unreadable, c.cause)
		}
		c.want.Kind, c.want.ObjectMeta, c.want.Unreadable = "Rollout", metav1.ObjectMeta{Name: "asr"}, got.Unreadable
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestAnUnreadableRolloutDoesNotFailItsList(t *testing.T) {
	var list RolloutList
	err := json.Unmarshal([]byte(`{"items":[{"spec":{"template":7}},{"spec":{"paused":true}}]}`), &list)
	if err != nil || len(list.Items) != 2 || list.Items[0].Unreadable == "" || !list.Items[1].Spec.Paused {
		t.Errorf("got %+v, %v", list.Items, err)
	}
}

func TestARolloutWithoutReadableMetadataIsAnError(t *testing.T) {
	for _, text := range []string{`7`, `{"metadata":{"name":7}}`} {
		if err := json.Unmarshal([]byte(text), &Rollout{}); err == nil {
			t.Errorf("%s was decoded", text)
		}
	}
}
