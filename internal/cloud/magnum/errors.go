package magnum

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/gophercloud/gophercloud/v2"

	"stowage.dev/stowage/internal/cloud"
)

// explain turns a request's error into the provider's.
func explain(from service, purpose string, err error, secrets []string) *cloud.Error {
	if judged, ok := errors.AsType[*cloud.Error](err); ok {
		return cloud.Errorf(judged.Kind, "cannot %s: %s", purpose, quote(judged.Message, nil))
	}
	reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if !ok {
		return cloud.Errorf(cloud.Unavailable, "cannot %s: no usable answer from %s: %s", purpose, from, quote(err.Error(), secrets))
	}
	fault := parseFault(reply.Body)
	if from == magnum && fault.MaxVersion != "" {
		return cloud.Errorf(cloud.Unsupported, "cannot %s: Magnum's API goes up to version %s, and node groups need %s; upgrade it to the Train release or later",
			purpose, quote(fault.MaxVersion, secrets), versionNodeGroups)
	}
	message := fmt.Sprintf("cannot %s: %s answered %d", purpose, from, reply.Actual)
	if words := cmp.Or(fault.Detail, fault.Description, fault.Message, fault.Title, http.StatusText(reply.Actual)); words != "" {
		message += ": " + strings.TrimSuffix(quote(words, secrets), ".")
	}
	// With this, an operator finds the request in the cloud's logs.
	if id := requestID.FindString(reply.ResponseHeader.Get("X-Openstack-Request-Id")); id != "" {
		message += " (" + id + ")"
	}
	return &cloud.Error{Kind: kindOfStatus(reply.Actual), Message: message}
}

var requestID = regexp.MustCompile(`^req-[0-9a-f-]{36}$`)

func kindOfStatus(status int) cloud.Kind {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return cloud.Unauthorized
	case http.StatusNotFound:
		return cloud.NotFound
	case http.StatusNotAcceptable:
		return cloud.Unsupported
	case http.StatusBadRequest, http.StatusConflict:
		return cloud.Refused
	}
	return cloud.Unavailable
}

// statusOf is 0 unless the error is a reply.
func statusOf(err error) int {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return reply.Actual
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// fault has the fields of every shape of error.
type fault struct {
	Title, Detail, Description, Message string
	MaxVersion                          string `json:"max_version"`
}

// parseFault finds nothing in a body of unknown shape, such as a proxy's page, which may echo the request.
func parseFault(body []byte) fault {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(body, &members)
	// Magnum has a list.
	var several []fault
	if json.Unmarshal(members["errors"], &several) == nil && len(several) > 0 {
		return several[0]
	}
	// Keystone and Heat have one under "error", and Nova under a name for the status.
	for _, member := range members {
		var one fault
		if json.Unmarshal(member, &one) == nil && one.Message != "" {
			return one
		}
	}
	return fault{}
}

// maxQuoted leaves room in an event, which holds 1,024 bytes.
const maxQuoted = 400

// quote makes one short line of the cloud's words, without any secret. Of a long
// text it keeps both ends, since Heat puts the cause last.
func quote(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(text) > maxQuoted {
		text = text[:maxQuoted/2] + " ... " + text[len(text)-maxQuoted/2:]
	}
	return strings.ToValidUTF8(text, "")
}

var outOfCapacity = regexp.MustCompile(`(?i)quota|no valid host|not enough hosts|LimitExceeded|OverLimit|exhausted all hosts|no more IP addresses|insufficient (compute )?resources`)

// failure judges why the cloud gave something up. There is only prose to go by.
func (c *client) failure(subject, reason string) *cloud.Error {
	kind := cloud.Failed
	if outOfCapacity.MatchString(reason) {
		kind = cloud.OutOfCapacity
	}
	return cloud.Errorf(kind, "%s failed: %s", subject, cmp.Or(c.quote(reason), "the cloud gives no reason"))
}
