//go:build release

package release

import (
	"archive/tar"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

var account = &authn.Basic{Username: "releaser", Password: "for this test"}

// privateRegistry is on loopback, and wants a login.
type privateRegistry struct {
	*testing.T
	host, dockerConfig string
}

func newRegistry(t *testing.T) *privateRegistry {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != account.Username || password != account.Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	r := &privateRegistry{t, server.Listener.Addr().String(), t.TempDir()}
	r.logIn(account.Password)
	return r
}

func (r *privateRegistry) logIn(password string) {
	auth := base64.StdEncoding.EncodeToString([]byte(account.Username + ":" + password))
	must(r.T, os.WriteFile(filepath.Join(r.dockerConfig, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.host, auth), 0o600))
}

func (r *privateRegistry) push() (string, error) {
	return command(checkout, "make", "push", "DIST="+dist(r.T, "."), "REGISTRY="+r.host+"/team").with("DOCKER_CONFIG=" + r.dockerConfig).try()
}

func (r *privateRegistry) tag(path string) name.Tag {
	parsed, err := name.NewTag(r.host + "/team/" + path)
	must(r.T, err)
	return parsed
}

func (r *privateRegistry) pull(path string) v1.Image {
	image, err := remote.Image(r.tag(path), remote.WithAuth(account), remote.WithPlatform(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}))
	must(r.T, err)
	return image
}

func TestPushFillsARegistry(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	printed, err := r.push()
	must(t, err)

	for program, user := range map[string]string{"stowage-control": "65532:65532", "stowage-agent": "0:0"} {
		wantText(t, printed, r.tag(program+":"+tag).String()+"@sha256:")
		image := r.pull(program + ":" + tag)
		config, err := image.ConfigFile()
		must(t, errors.Join(err, validate.Image(image)))
		if config.Config.User != user {
			t.Errorf("%s runs as %q", program, config.Config.User)
		}
		files := filesOf(t, image)
		wantText(t, files[strings.TrimPrefix(config.Config.Entrypoint[0], "/")], version)
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(files["etc/ssl/certs/ca-certificates.crt"])) {
			t.Errorf("%s has no root certificates", program)
		}
	}

	chartVersion := strings.TrimPrefix(version, "v")
	layers, err := r.pull("charts/stowage:" + strings.TrimPrefix(tag, "v")).Layers()
	must(t, err)
	digest, err := layers[0].Digest()
	must(t, err)
	wantText(t, read(t, dist(t, "SHA256SUMS")), digest.Hex+"  stowage-"+chartVersion+".tgz")

	t.Log("A push can be repeated.")
	_, err = r.push()
	must(t, err)
}

func TestPushSaysWhyItWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.logIn("forgotten")
	_, err := r.push()
	wantText(t, fmt.Sprint(err), "log in to "+r.host)

	r.logIn(account.Password)
	must(t, remote.Write(r.tag("stowage-control:"+tag), empty.Image, remote.WithAuth(account)))
	_, err = r.push()
	wantText(t, fmt.Sprint(err), "stowage-control:"+tag+" exists with other content", "a new VERSION")
	if _, err := remote.Head(r.tag("stowage-agent:"+tag), remote.WithAuth(account)); err == nil {
		t.Error("half of the release was pushed")
	}
}

func filesOf(t *testing.T, image v1.Image) map[string]string {
	t.Helper()
	flat := mutate.Extract(image)
	defer flat.Close()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		content, readErr := io.ReadAll(archive)
		must(t, errors.Join(err, readErr))
		files[header.Name] = string(content)
	}
}
