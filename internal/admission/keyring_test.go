package admission

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

const (
	host     = "stowage-admission.stowage-system.svc"
	lifetime = 8 * time.Hour
)

func trusts(bundle []byte, served *tls.Certificate, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err := served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now})
	return err
}

func rotate(t *testing.T, ring keyring, now time.Time) keyring {
	t.Helper()
	ring, err := ring.rotated(host, now, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	return readKeyring(ring.data()) // as it comes back from the Secret
}

// An API server and a replica may each be a step behind the leader.
func TestRotationNeverServesWhatIsNotTrusted(t *testing.T) {
	now := time.Now()
	ring := rotate(t, nil, now)
	served := map[string]bool{}
	for range 3 * lifetime / time.Minute {
		now = now.Add(time.Minute)
		behind := ring
		ring = rotate(t, ring, now)
		for _, replica := range []keyring{behind, ring} {
			for _, server := range []keyring{behind, ring} {
				if err := trusts(server.bundle(), replica.serving(host, now), now); err != nil {
					t.Fatal(err)
				}
			}
		}
		if served[ring.serving(host, now).Leaf.SerialNumber.String()] = true; len(ring) > 3 {
			t.Fatalf("the keyring has grown to %d", len(ring))
		}
	}
	if len(served) != 6 {
		t.Errorf("%d certificates were served in three lifetimes, want 6", len(served))
	}
}

func TestAUselessKeyringIsReplacedAtOnce(t *testing.T) {
	now := time.Now()
	elsewhere, err := keyring{}.rotated("127.0.0.1", now, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	for name, old := range map[string]keyring{
		"expired":          rotate(t, nil, now.Add(-2*lifetime)),
		"for another host": elsewhere,
		"damaged":          readKeyring(map[string][]byte{"1.pem": []byte("junk")}),
	} {
		ring := rotate(t, old, now)
		if old.serving(host, now) != nil || len(ring) != 1 || trusts(ring.bundle(), ring.serving(host, now), now) != nil {
			t.Errorf("%s: it was served, or its successor is not", name)
		}
	}
}
