package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Kubernetes writes out every digit of 1e-999999999 to parse it, and of 1e999999999 to add to it.
const (
	maxQuantityBytes  = 64
	maxExponentDigits = 3
)

// Unmarshal calls unmarshal for a type that has quantities, unless one of them
// would take too long to compute with. Such text stays welcome in any other field.
// That error wraps [resource.ErrFormatWrong].
func Unmarshal[T any](data []byte, into *T, unmarshal func([]byte, any) error) error {
	// Only the type knows which values are quantities, so it is first given a copy in which the suspects are none.
	if trial := withoutUnwieldy(data); trial != nil {
		if err := unmarshal(trial, new(T)); errors.Is(err, resource.ErrFormatWrong) {
			return fmt.Errorf("%w, with at most %d characters and %d digits in an exponent", err, maxQuantityBytes, maxExponentDigits)
		} else if err != nil {
			return err
		}
	}
	return unmarshal(data, into)
}

// withoutUnwieldy returns nil if there is nothing to replace.
func withoutUnwieldy(data []byte) (trial []byte) {
	done := 0
	for start, token := range tokens(data) {
		if isUnwieldy(token) {
			trial, done = append(append(trial, data[done:start]...), `"?"`...), start+len(token)
		}
	}
	if trial == nil {
		return nil
	}
	return append(trial, data[done:]...)
}

// isUnwieldy takes a token as [resource.Quantity] does, which reads no escapes.
func isUnwieldy(token []byte) bool {
	const digits = "0123456789"
	text := bytes.TrimSpace(bytes.Trim(token, `"`))
	if len(text) == 0 || strings.IndexByte("+-.eE"+digits, text[0]) < 0 {
		return false
	}
	suffix := bytes.TrimLeft(text, "+-."+digits)
	exponent := bytes.TrimLeft(suffix, "+-eEinumkKMGTP")
	return len(bytes.TrimLeft(exponent, digits)) == 0 && (len(text) > maxQuantityBytes || len(exponent) > maxExponentDigits && bytes.ContainsAny(suffix, "eE"))
}
