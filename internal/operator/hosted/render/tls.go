package render

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	cliflag "k8s.io/component-base/cli/flag"

	"stowage.dev/stowage/api/v1alpha1"
)

const tls10, tls12, tls13 = "VersionTLS10", "VersionTLS12", "VersionTLS13"

// suite is a cipher suite of Go's for TLS 1.2 and earlier, with the strictest profile that has it.
type suite struct {
	id      uint16
	openSSL string
	profile v1alpha1.TLSProfile
}

var suites = []suite{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305", v1alpha1.TLSIntermediate},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, "ECDHE-ECDSA-AES128-SHA256", v1alpha1.TLSOld},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, "ECDHE-RSA-AES128-SHA256", v1alpha1.TLSOld},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA", v1alpha1.TLSOld},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA", v1alpha1.TLSOld},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA", v1alpha1.TLSOld},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, "AES128-GCM-SHA256", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, "AES256-GCM-SHA384", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA256, "AES128-SHA256", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA, "AES128-SHA", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_AES_256_CBC_SHA, "AES256-SHA", v1alpha1.TLSOld},
	{tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA, "DES-CBC3-SHA", v1alpha1.TLSOld},
}

func servingFlags(spec v1alpha1.ServingTLS, certificate, key []byte) (flags, notes []string, _ error) {
	if spec.CertificateSecret != "" {
		if _, err := tls.X509KeyPair(certificate, key); err != nil {
			return nil, nil, Refuse(v1alpha1.ReasonInvalidSpec, "Put a certificate and its key into the Secret %s: %v", spec.CertificateSecret, err)
		}
		flags = []string{"--tls-cert-file=" + mounted(corev1.TLSCertKey), "--tls-private-key-file=" + mounted(corev1.TLSPrivateKeyKey)}
	}
	oldest := cmp.Or(spec.MinVersion, minVersionOf(spec.Profile))
	flags = append(flags, "--tls-min-version="+oldest)
	ciphers, err := ciphersOf(spec)
	switch {
	case err != nil:
		return nil, nil, err
	case oldest == tls13 && len(spec.Ciphers) > 0:
		return flags, []string{"tls.ciphers are left out, since those of TLS 1.3 cannot be chosen"}, nil
	case oldest == tls13:
		return flags, nil, nil
	}
	// Without one of these, Go's HTTP/2 server does not start.
	ecdsa, rsa := tls.CipherSuiteName(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256), tls.CipherSuiteName(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)
	if !slices.Contains(ciphers, ecdsa) && !slices.Contains(ciphers, rsa) {
		return nil, nil, Refuse(v1alpha1.ReasonInvalidSpec, "HTTP/2 needs %s or %s; add one to spec.tls.ciphers", rsa, ecdsa)
	}
	return append(flags, "--tls-cipher-suites="+strings.Join(ciphers, ",")), nil, nil
}

func minVersionOf(profile v1alpha1.TLSProfile) string {
	switch profile {
	case v1alpha1.TLSOld:
		return tls10
	case v1alpha1.TLSModern:
		return tls13
	}
	return tls12
}

// ciphersOf returns IANA's names.
func ciphersOf(spec v1alpha1.ServingTLS) (names []string, _ error) {
	if len(spec.Ciphers) == 0 {
		for _, s := range suites {
			if s.profile == v1alpha1.TLSIntermediate || s.profile == spec.Profile {
				names = append(names, tls.CipherSuiteName(s.id))
			}
		}
	}
	for _, name := range spec.Ciphers {
		if i := slices.IndexFunc(suites, func(s suite) bool { return s.openSSL == name }); i >= 0 {
			name = tls.CipherSuiteName(suites[i].id)
		}
		if _, err := cliflag.TLSCipherSuites([]string{name}); err != nil {
			return nil, Refuse(v1alpha1.ReasonInvalidSpec, "The scheduler has no cipher %q; remove it from spec.tls.ciphers", name)
		}
		names = append(names, name)
	}
	return names, nil
}
