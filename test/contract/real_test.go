//go:build realmagnum

package contract

import (
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"stowage.dev/stowage/internal/sandbox/openstack"
)

// python is Debian's, which alone sees its packages.
const python = "/usr/bin/python3"

func TestReal(t *testing.T) {
	const installed = `import importlib.util as u; exit(not (u.find_spec("keystone") and u.find_spec("magnum")))`
	if exec.Command(python, "-c", installed).Run() != nil {
		t.Fatal("Keystone and Magnum are not installed; run: apt-get install --no-install-recommends python3-keystone python3-magnum")
	}
	keystoneSocket, keystone := listen(t)
	magnumSocket, magnum := listen(t)
	environment := []string{"RIG_KEYSTONE_URL=" + keystone, "RIG_MAGNUM_URL=" + magnum, "RIG_PASSWORD=" + rand.Text()}
	serve(t, "serve_keystone.py", keystoneSocket, environment)
	serve(t, "serve_magnum.py", magnumSocket, environment)
	for _, url := range []string{keystone + "/v3", magnum + "/"} {
		send(t, http.MethodGet, url, nil, nil).want(http.StatusOK)
	}

	runSuite(t, func(t *testing.T) (site, backstage) {
		r, created := rig{t, magnum}, site{Keystone: keystone, Magnum: magnum}
		r.setLimits(defaultPage, defaultMicroversion)
		r.call("create_cluster", object{}).decode(&created)
		t.Cleanup(r.drain)
		return created, r
	})
}

// listen opens a server's socket for it, so that each can be told the other's address.
func listen(t *testing.T) (socket *os.File, url string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err = listener.File()
	must(t, err)
	return socket, "http://" + listener.Addr().String()
}

// serve runs a script of the rig until the test ends.
func serve(t *testing.T, script string, socket *os.File, environment []string) {
	defer socket.Close() // if the server dies, requests fail rather than wait
	path, err := filepath.Abs(filepath.Join("rig", script))
	must(t, err)
	home := t.TempDir()
	log, err := os.Create(filepath.Join(home, "log"))
	must(t, err)
	defer log.Close()

	cmd := exec.Command(python, "-B", "-W", "ignore", path)
	// It sees no proxy, and no cloud of the caller's.
	cmd.Dir, cmd.Env = home, append([]string{"HOME=" + home, "TMPDIR=" + home}, environment...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{socket}
	_, err = cmd.StdinPipe() // its lifeline
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // a server that died early has failed the test already
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of %s ends:\n%s", script, text[max(0, len(text)-4<<10):])
		}
	})
}

// rig is a client of rig/control.py.
type rig struct {
	t   *testing.T
	url string
}

func (r rig) call(method string, arguments object) reply {
	r.t.Helper()
	return send(r.t, http.MethodPost, r.url+"/rig/"+method, nil, arguments).want(http.StatusOK)
}

func (r rig) hold()         { r.call("hold", object{}) }
func (r rig) drain()        { r.call("drain", object{}) }
func (r rig) settle()       { r.call("settle", object{}) }
func (r rig) expireTokens() { r.call("expire_tokens", object{}) }

func (r rig) setClusterStatus(status openstack.Status) {
	r.call("edit_cluster", object{"status": status})
}

func (r rig) enableAutoScaling() {
	r.call("edit_cluster", object{"labels": object{"auto_scaling_enabled": "true"}})
}

func (r rig) setLimits(page, microversion int) {
	r.call("set_limits", object{"page": page, "microversion": microversion})
}

func (r rig) makeDriverRaise(group, message string) {
	r.call("make_driver_raise", object{"group": group, "message": message})
}

func (r rig) servers(group string) (ids []string) {
	r.call("servers", object{"group": group}).decode(&ids)
	return ids
}
