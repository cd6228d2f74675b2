package cloud

import (
	"errors"
	"fmt"
)

// Kind is what a caller can do about an error. The values are fit to be the reasons of conditions.
type Kind string

// The kinds of error.
const (
	// Unavailable is a cloud that did not answer, or answered with a fault of its own. A resize may have arrived.
	Unavailable Kind = "CloudUnavailable"
	// Unconfirmed is a resize that was accepted and has not shown. It may still.
	Unconfirmed Kind = "ResizeUnconfirmed"
	// Unauthorized is credentials that are refused, or that lack a right.
	Unauthorized Kind = "Unauthorized"
	// NotFound is a cluster, a group or a machine type that the cloud does not have.
	NotFound Kind = "NotFound"
	// Changed is a group that is no longer as the caller saw it. Nothing was sent.
	Changed Kind = "GroupChanged"
	// Refused is a request that breaks a rule of the cloud's, or that could remove the wrong server.
	Refused Kind = "Refused"
	// OutOfCapacity is a full quota, or a cloud with no host left for the machine type.
	OutOfCapacity Kind = "OutOfCapacity"
	// Failed is a change that the cloud began and gave up, for any other cause.
	Failed Kind = "CloudFailed"
	// Unsupported is something that this cloud cannot do.
	Unsupported Kind = "Unsupported"
)

// Error is every error of a [Provider].
type Error struct {
	Kind Kind
	// Message names the cause, and the way out if there is one.
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error of a kind.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// KindOf is empty for nil, and [Unavailable] for an error of another type, since nothing is known of its effect.
func KindOf(err error) Kind {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Kind
	} else if err != nil {
		return Unavailable
	}
	return ""
}

// InDoubt reports whether a resize that failed so may yet take effect.
func (k Kind) InDoubt() bool { return k == Unavailable || k == Unconfirmed }
