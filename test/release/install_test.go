//go:build release

package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const module = "stowage.dev/stowage"

// `go install` with a version ignores the checkout: it refuses a `replace`, and
// builds from what a module's zip holds, with the versions that go.mod alone gives.
func TestGoInstallFromGitRunsTheDemo(t *testing.T) {
	t.Parallel()
	url, released := repository(t)
	bin, modules := t.TempDir(), command(checkout, "go", "env", "GOMODCACHE").run(t)
	command(checkout, "go", "mod", "download").run(t)

	install := withOverlay(t, modules, "go", "install", "-modcacherw", module+"/cmd/stowage@"+released)
	install.with(host(t, url)...).with(
		// The other modules come from the cache, where go.sum has vouched for them.
		"GOBIN="+bin, "GONOPROXY="+module, "GOPROXY=file://"+modules+"/cache/download", "GOSUMDB=off",
	).run(t)

	program := filepath.Join(bin, "stowage")
	wantText(t, command(bin, program, "--version").run(t), "stowage version "+released)
	runsTheDemo(t, program)
}

// withoutGitConfig keeps the user's hooks and signing keys out of it.
var withoutGitConfig = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// repository commits the working tree to a new one. The tag is named for the
// content, since Go's build cache takes a version to mean the same files for ever.
func repository(t *testing.T) (url, released string) {
	t.Helper()
	dir := t.TempDir()
	git := func(args ...string) string {
		return command(checkout, "git", args...).with(withoutGitConfig...).with("GIT_DIR="+dir, "GIT_WORK_TREE=.").run(t)
	}
	git("init")
	git("add", "--all")
	git("-c", "user.name=Test", "-c", "user.email=test@stowage.example", "commit", "--message=Release")
	released = "v0.0.0-tree" + git("write-tree")[:12]
	git("tag", released)
	return "file://" + dir, released
}

// host returns the variables with which Go finds the module in that repository.
// Go asks the module's domain where it is, for which a proxy on loopback answers.
// It takes no file URL for an answer, so git is told to read one for the other.
func host(t *testing.T, repository string) []string {
	const alias = "https://git.example/stowage"
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			http.Error(w, "this proxy connects to nothing", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<meta name="go-import" content="%s git %s">`, module, alias)
	}))
	t.Cleanup(proxy.Close)
	return append([]string{
		"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy=", "GOINSECURE=stowage.dev", "GOAUTH=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=" + alias,
	}, withoutGitConfig...)
}

// withOverlay runs a program in a mount namespace of its own, where what it writes to dir is thrown away.
// A module cache at another path would do that too, but all that is built from it would be compiled again.
func withOverlay(t *testing.T, dir string, args ...string) process {
	const script = `dir=$1 && shift && mount -t tmpfs scratch "$PWD" && cd "$PWD" && mkdir upper work &&
		mount -t overlay overlay -o "lowerdir=$dir,upperdir=$PWD/upper,workdir=$PWD/work" "$dir" && exec "$@"`
	flags := []string{"--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	return command(t.TempDir(), "unshare", slices.Concat(flags, []string{"sh", "-c", script, "sh", dir}, args)...)
}
