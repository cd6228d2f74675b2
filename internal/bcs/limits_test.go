package bcs

import (
	"fmt"
	"strings"
	"testing"
)

func TestASmallDocumentCannotMakeAHugePod(t *testing.T) {
	variables := []string{"{name: A, value: " + strings.Repeat("x", 50<<10) + "}"}
	for i := range 1000 {
		variables = append(variables, fmt.Sprintf("{name: V%d, value: $A}", i))
	}
	_, err := Translate(document(t, container("env: ["+strings.Join(variables, ",")+"]")), application)
	wantRefusal(t, err, CodeInvalid, "over 1 MiB with its variables filled in")
}

// Whoever may edit a Rollout may put anything into the annotation that the gateway reads back.
func TestAStoredDocumentHasTheLimitsOfAPostedOne(t *testing.T) {
	_, err := Decode([]byte(`{"spec": {"template": {"spec": {"containers": [` + strings.Repeat("{},", 1e4) + `{}]}}}}`))
	wantRefusal(t, err, CodeInvalid, "more than 10000 items")
}
