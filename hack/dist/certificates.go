package main

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const certificatesNotice = `/etc/ssl/certs/ca-certificates.crt holds root certificates from Mozilla's NSS, by way of the Go module
golang.org/x/crypto/x509roots/fallback. NSS is under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
`

// certificates returns the public roots at the version that go.mod names. The
// build machine's own would have every cluster trust whatever was added there.
func certificates() tree {
	var roots []byte
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	files := tree{}
	files.write("etc/ssl/certs/ca-certificates.crt", roots)
	files.write("usr/share/doc/ca-certificates/copyright", []byte(certificatesNotice))
	return files
}
