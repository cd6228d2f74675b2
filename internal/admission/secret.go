package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sharedKeyring is the keyring in the Secret, which all replicas serve from.
type sharedKeyring struct {
	reader  client.Reader
	options *Options

	mu       sync.Mutex
	lastGood keyring
}

// current outlasts the Secret's being deleted or damaged.
func (s *sharedKeyring) current(ctx context.Context) keyring {
	secret := &corev1.Secret{}
	_ = s.reader.Get(ctx, s.options.secretKey(), secret) // then it has no data
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := readKeyring(secret.Data); len(stored) > 0 {
		s.lastGood = stored
	}
	return s.lastGood
}

func (s *sharedKeyring) serving(ctx context.Context) (*tls.Certificate, error) {
	if c := s.current(ctx).serving(s.options.serverName(), time.Now()); c != nil {
		return c, nil
	}
	return nil, errors.New("the leader has not issued a certificate yet")
}
