package magnum

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"stowage.dev/stowage/internal/cloud"
)

const (
	requestTimeout = 20 * time.Second
	maxReplyBytes  = 64 << 20
	// maxInFlight bounds the reads that run at once.
	maxInFlight = 8
)

func newHTTPClient(config *tls.Config, timeout time.Duration, dial DialFunc) http.Client {
	return http.Client{
		Timeout:       timeout,
		CheckRedirect: stayOnHost,
		Transport: boundedTransport{&http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dial,
			TLSClientConfig:     config,
			MaxIdleConnsPerHost: maxInFlight,
			IdleConnTimeout:     time.Minute,
		}},
	}
}

// stayOnHost follows a redirect's path only. Heat redirects as a matter of course,
// behind a proxy to an inner address; and no token or password may go to a host
// that the file or the catalog did not name.
func stayOnHost(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || len(via) > 3 {
		return fmt.Errorf("the reply redirects to %s://%s, which is not followed; give the service's final address", next.URL.Scheme, next.URL.Host)
	}
	next.URL.Scheme, next.URL.Host, next.URL.User, next.Host = first.URL.Scheme, first.URL.Host, nil, ""
	return nil
}

type boundedTransport struct{ *http.Transport }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// persist repeats a harmless request through a passing fault. It is brief: the caller has its own backoff.
func persist(ctx context.Context, request func() error) error {
	err := request()
	for _, pause := range []time.Duration{50 * time.Millisecond, 200 * time.Millisecond} {
		if !passing(err) || !sleep(ctx, pause) {
			break
		}
		err = request()
	}
	return err
}

func passing(err error) bool {
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return reply.Actual >= http.StatusInternalServerError || reply.Actual == http.StatusTooManyRequests
	}
	if failure, ok := errors.AsType[net.Error](err); ok {
		return !failure.Timeout() // That has had its time.
	}
	_, judged := errors.AsType[*cloud.Error](err)
	return err != nil && !judged
}

// sleep is false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
