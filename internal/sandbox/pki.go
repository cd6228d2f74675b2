package sandbox

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"stowage.dev/stowage/internal/manifests"
)

const (
	adminUser = "stowage-admin"
	// nodesUser is who the simulated nodes act as.
	nodesUser = "stowage-sandbox-nodes"
	// cloudUser registers and deletes the nodes of the simulated cloud's servers.
	cloudUser = "stowage-sandbox-cloud"
)

func (d Dir) cert(name string) string { return d.path("pki", name+".crt") }
func (d Dir) key(name string) string  { return d.path("pki", name+".key") }

// EtcdTLS names the files with which etcd serves, and is called.
func (d Dir) EtcdTLS() transport.TLSInfo {
	return transport.TLSInfo{CertFile: d.cert("etcd"), KeyFile: d.key("etcd"), TrustedCAFile: d.cert("etcd-ca"), ClientCertAuth: true}
}

// writeCredentials issues every certificate and kubeconfig afresh. The
// authorities and the key that signs tokens are kept, so that what was issued
// before stays valid.
func (d Dir) writeCredentials(server string) error {
	cluster, err := d.authority("ca")
	if err != nil {
		return err
	}
	// With an authority of its own, no client of the cluster can reach etcd.
	etcd, err := d.authority("etcd-ca")
	if err != nil {
		return err
	}
	_, _, err = keyutil.LoadOrGenerateKeyFile(d.key("service-accounts"))
	for component, account := range accounts {
		err = errors.Join(err, cluster.writeKubeconfig(d.KubeconfigOf(component), server, nameOf(account)))
	}
	return errors.Join(err,
		etcd.writePair(d, "etcd"),
		cluster.writePair(d, "serving"),
		cluster.writeKubeconfig(d.Kubeconfig(), server, pkix.Name{CommonName: adminUser, Organization: []string{user.SystemPrivilegedGroup}}),
		cluster.writeKubeconfig(d.KubeconfigOf(ControllerManager), server, pkix.Name{CommonName: user.KubeControllerManager}),
		cluster.writeKubeconfig(d.KubeconfigOf(KubeScheduler), server, pkix.Name{CommonName: user.KubeScheduler}),
		cluster.writeKubeconfig(d.KubeconfigOf(OpenStack), server, pkix.Name{CommonName: cloudUser}),
		cluster.writeKubeconfig(d.KubeconfigOf(Nodes), server, pkix.Name{CommonName: nodesUser}),
		d.writeToken(),
	)
}

// knownTokens is the path of the API server's list of static tokens.
func (d Dir) knownTokens() string { return d.path("pki", "tokens.csv") }

func (d Dir) writeToken() error {
	token, err := keepSecret(d.Token())
	if err != nil {
		return err
	}
	return replaceFile(d.knownTokens(), fmt.Appendf(nil, "%s,%s,,%s\n", token, adminUser, user.SystemPrivilegedGroup))
}

// keepSecret returns the file's secret from the last run, or gives it a new one.
func keepSecret(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	secret := cmp.Or(strings.TrimSpace(string(kept)), rand.Text())
	return secret, replaceFile(path, []byte(secret))
}

// nameOf makes a certificate stand for a ServiceAccount, so that the shipped roles and policies apply.
func nameOf(account manifests.Account) pkix.Name {
	return pkix.Name{
		CommonName:   account.UserName(manifests.DefaultNamespace),
		Organization: serviceaccount.MakeGroupNames(manifests.DefaultNamespace),
	}
}

type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func (d Dir) authority(name string) (*authority, error) {
	keyPEM, generated, err := keyutil.LoadOrGenerateKeyFile(d.key(name))
	if err != nil {
		return nil, err
	}
	key, err := parseSigner(keyPEM)
	if err != nil {
		return nil, err
	}
	if certs, err := certutil.CertsFromFile(d.cert(name)); err == nil && !generated {
		return &authority{certs[0], key}, nil
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "stowage-sandbox-" + name, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	return &authority{cert, key}, replaceFile(d.cert(name), encodeCert(cert.Raw))
}

func parseSigner(keyPEM []byte) (crypto.Signer, error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("the key cannot sign")
	}
	return signer, nil
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

func (a *authority) issue(template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	if keyPEM, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, nil, err
	}
	key, err := parseSigner(keyPEM)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter, template.KeyUsage = a.cert.NotBefore, a.cert.NotAfter, x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	return encodeCert(der), keyPEM, err
}

// writePair issues a certificate for a server on loopback, and for its peers to call it with.
func (a *authority) writePair(d Dir, name string) error {
	cert, key, err := a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "stowage-sandbox-" + name},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	return errors.Join(replaceFile(d.cert(name), cert), replaceFile(d.key(name), key))
}

func (a *authority) writeKubeconfig(path, server string, subject pkix.Name) error {
	cert, key, err := a.issue(&x509.Certificate{Subject: subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return err
	}
	const name = "stowage-sandbox"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: encodeCert(a.cert.Raw)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: cert, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return replaceFile(path, data)
}
