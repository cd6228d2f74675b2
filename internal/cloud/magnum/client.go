package magnum

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"stowage.dev/stowage/internal/cloud"
)

// client makes requests, and logs in whenever it has to. It is safe for concurrent use.
type client struct {
	reload  func() (credentials, error)
	timeout time.Duration
	dial    DialFunc

	mu          sync.Mutex
	credentials credentials
	session     *session
	// secrets are the latest passwords and tokens, to be kept out of messages.
	secrets []string
}

// login returns the session, or a new one if there is none or it is the stale one.
func (c *client) login(ctx context.Context, stale *session) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil && c.session != stale {
		return c.session, nil
	}
	failure := c.open(ctx)
	if failure != nil && ctx.Err() == nil {
		// The Secret may have been rotated.
		if fresh, err := c.reload(); err != nil {
			failure.Message += "; and reading the file again failed: " + err.Error()
		} else if fresh != c.credentials {
			c.credentials = fresh
			failure = c.open(ctx)
		}
	}
	if failure != nil {
		return nil, failure
	}
	return c.session, nil
}

// open replaces the session. The caller holds the lock.
func (c *client) open(ctx context.Context) *cloud.Error {
	if c.session != nil {
		c.session.provider.HTTPClient.CloseIdleConnections()
		c.session = nil
	}
	c.keepSecret(c.credentials.login.Password + c.credentials.login.ApplicationCredentialSecret) // Only one is set.
	opened, err := openSession(ctx, c.credentials, c.timeout, c.dial)
	if err != nil {
		failure := explain(keystone, "log in", err, c.secrets)
		switch status := statusOf(err); {
		case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusBadRequest, status == http.StatusNotFound:
			// Keystone answers 404 for a trust or an application credential that is gone.
			failure = cloud.Errorf(cloud.Unauthorized, "%s; %s", failure.Message, c.credentials.refusalHint())
		case untrusted(err):
			failure.Message += fmt.Sprintf("; name the cloud's CA in %s in %s", c.credentials.source.key("CAFile"), c.credentials.source)
		}
		return failure
	}
	c.session = opened
	c.keepSecret(opened.provider.Token())
	return nil
}

func (c *client) keepSecret(secret string) {
	const kept = 8
	c.secrets = append(c.secrets[max(0, len(c.secrets)-kept):], secret)
}

// quote makes the cloud's words fit for a message.
func (c *client) quote(text string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return quote(text, c.secrets)
}

// allowsZero is known once Magnum has answered a request.
func (c *client) allowsZero() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session != nil && !c.session.oldMagnum.Load()
}

// call repeats a request only after a refusal of its token or its version, which
// shows that it did nothing. The purpose completes "cannot ...".
func (c *client) call(ctx context.Context, to service, purpose string, request func(*gophercloud.ServiceClient) error) error {
	current, err := c.login(ctx, nil)
	for renewed := false; err == nil; {
		var api *gophercloud.ServiceClient
		if api, err = current.clientFor(to); err == nil {
			err = request(api)
		}
		switch {
		case err == nil:
			return nil
		case statusOf(err) == http.StatusUnauthorized && !renewed:
			renewed = true
			current, err = c.login(ctx, current)
		case api != nil && current.stepDown(api, err):
			err = nil
		default:
			c.mu.Lock()
			defer c.mu.Unlock()
			return explain(to, purpose, err, c.secrets)
		}
	}
	return err
}
