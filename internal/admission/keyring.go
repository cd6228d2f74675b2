package admission

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	// clockSkew is how far a certificate is backdated.
	clockSkew = time.Hour
	// longestSettling is ample for every API server to learn of a new certificate.
	longestSettling = 5 * time.Minute
)

// keyring is the webhook's certificates, oldest first. Each is self-signed, and
// the API server trusts them all. A successor is issued at half of a
// certificate's life and is served once it has settled, so that whatever a
// replica serves is trusted well before and long after.
type keyring []certificate

type certificate struct {
	tls.Certificate
	pem []byte // with its key
}

func (c *certificate) issued() time.Time   { return c.Leaf.NotBefore.Add(clockSkew) }
func (c *certificate) life() time.Duration { return c.Leaf.NotAfter.Sub(c.issued()) }

// readKeyring reads a Secret's data, and passes over what is damaged.
func readKeyring(data map[string][]byte) (ring keyring) {
	for pair := range maps.Values(data) {
		if parsed, err := tls.X509KeyPair(pair, pair); err == nil {
			ring = append(ring, certificate{parsed, pair})
		}
	}
	slices.SortFunc(ring, func(a, b certificate) int { return a.issued().Compare(b.issued()) })
	return ring
}

func (k keyring) data() map[string][]byte {
	data := map[string][]byte{}
	for _, c := range k {
		data[c.Leaf.SerialNumber.Text(16)+".pem"] = c.pem
	}
	return data
}

// bundle is what the API server is told to trust.
func (k keyring) bundle() (bundle []byte) {
	for _, c := range k {
		bundle = append(bundle, encodeCertificate(c.Leaf.Raw)...)
	}
	return bundle
}

func (k keyring) validFor(host string, now time.Time) keyring {
	return slices.DeleteFunc(slices.Clone(k), func(c certificate) bool {
		return now.After(c.Leaf.NotAfter) || c.Leaf.VerifyHostname(host) != nil
	})
}

// serving returns the newest certificate that has settled, else the oldest, else nil.
func (k keyring) serving(host string, now time.Time) *tls.Certificate {
	valid := k.validFor(host, now)
	for i, c := range slices.Backward(valid) {
		if i == 0 || now.Sub(c.issued()) >= min(c.life()/8, longestSettling) {
			return &c.Certificate
		}
	}
	return nil
}

// rotated drops the certificates that are of no more use, and adds one if it is due.
func (k keyring) rotated(host string, now time.Time, lifetime time.Duration) (keyring, error) {
	valid := k.validFor(host, now)
	if len(valid) > 0 {
		if newest := valid[len(valid)-1]; now.Sub(newest.issued()) < min(newest.life(), lifetime)/2 {
			return valid, nil
		}
	}
	next, err := issue(host, now, lifetime)
	return append(valid, next), err
}

func issue(host string, now time.Time, lifetime time.Duration) (c certificate, _ error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "stowage-admission"},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return c, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return c, err
	}
	c.pem = append(encodeCertificate(der), keyPEM...)
	c.Certificate, err = tls.X509KeyPair(c.pem, c.pem)
	return c, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}
