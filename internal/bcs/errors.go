package bcs

import "fmt"

// Code is the `code` of a reply. Clients judge by it alone, and 0 is success.
type Code int

// The codes that BCS documents for deployments.
const (
	CodeStoreWrite Code = 1405002
	CodeStoreRead  Code = 1405004
	CodeStoreList  Code = 1405005
	// CodeNoClusterID is the proxy's, for a request without BCS-ClusterID.
	CodeNoClusterID Code = 1405007
	// CodeInvalid is a body that is not JSON, or a document that is refused.
	CodeInvalid              Code = 1405008
	CodeSchedulerUnreachable Code = 1405009
	// CodeWrongType is well-formed JSON with a field of the wrong type.
	CodeWrongType      Code = 1405010
	CodeUnknownCluster Code = 1405051
	CodeBadYAML        Code = 1405065
	// CodeNoSuchRecord is the storage service's "not found".
	CodeNoSuchRecord Code = 1405087
	// CodeNotAllowed is a verb that does not apply to the deployment as it stands.
	CodeNotAllowed Code = 1405200
	CodeExists     Code = 1405201
	CodeNotFound   Code = 1405202
	// CodeBadTemplate is an unknown restart policy, or a template that has not just one of containers and processes.
	CodeBadTemplate Code = 1405231
	// CodeWrongClusterID is the driver's, for a BCS-ClusterID that is missing or another's.
	CodeWrongClusterID Code = 1405234
)

// Error is a refusal, with the code that BCS would give it.
type Error struct {
	Code    Code
	Message string
	// Field is the path of the field at fault, if one is, as in spec.template.spec.containers[0].image.
	// The message begins with it.
	Field string
}

// Errorf returns an [*Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// place is a path in a document.
type place string

const (
	inPod        place = "spec.template.spec"
	inContainers place = inPod + ".containers"
)

func (p place) child(key string) place { return p + "." + place(key) }
func (p place) index(i int) place      { return place(fmt.Sprintf("%s[%d]", p, i)) }

func (p place) refuse(format string, args ...any) error {
	return p.refuseAs(CodeInvalid, format, args...)
}

func (p place) refuseAs(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: string(p) + ": " + fmt.Sprintf(format, args...), Field: string(p)}
}
