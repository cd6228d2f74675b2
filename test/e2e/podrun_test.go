package e2e

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

// podRun does a kubelet's work for a rendered pod, with the test binary for its image.
type podRun struct {
	t    *testing.T
	spec *corev1.PodSpec
	// paths turns mount paths into the folders that stand for them.
	paths *strings.Replacer
}

// mountPod writes out the pod's volumes. Mount paths are mapped in their files too.
func mountPod(t *testing.T, c client.Reader, namespace string, spec *corev1.PodSpec) *podRun {
	t.Helper()
	root := t.TempDir()
	var mounts []corev1.VolumeMount
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		mounts = append(mounts, container.VolumeMounts...)
	}
	// The replacer takes the first match, and one mount may be inside another.
	slices.SortFunc(mounts, func(a, b corev1.VolumeMount) int { return len(b.MountPath) - len(a.MountPath) })
	var pairs []string
	for _, mount := range mounts {
		pairs = append(pairs, mount.MountPath, filepath.Join(root, mount.Name, mount.SubPath))
	}
	p := &podRun{t, spec, strings.NewReplacer(pairs...)}
	for _, volume := range spec.Volumes {
		must(t, os.Mkdir(filepath.Join(root, volume.Name), 0o700))
		for name, text := range filesOf(t, c, namespace, volume) {
			must(t, os.WriteFile(filepath.Join(root, volume.Name, name), []byte(p.paths.Replace(text)), 0o400))
		}
	}
	return p
}

func filesOf(t *testing.T, c client.Reader, namespace string, volume corev1.Volume) map[string]string {
	t.Helper()
	files := map[string]string{}
	var items []corev1.KeyToPath
	switch {
	case volume.ConfigMap != nil:
		configMap := &corev1.ConfigMap{}
		must(t, c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: volume.ConfigMap.Name}, configMap))
		maps.Copy(files, configMap.Data)
		items = volume.ConfigMap.Items
	case volume.Secret != nil:
		secret := &corev1.Secret{}
		must(t, c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: volume.Secret.SecretName}, secret))
		for key, data := range secret.Data {
			files[key] = string(data)
		}
		items = volume.Secret.Items
	case volume.EmptyDir == nil:
		t.Fatalf("the volume %s is no ConfigMap, Secret or emptyDir", volume.Name)
	}
	if len(items) == 0 {
		return files
	}
	chosen := map[string]string{}
	for _, item := range items {
		chosen[item.Path] = files[item.Key]
	}
	return chosen
}

// initialize runs the init containers, each of which has to succeed.
func (p *podRun) initialize() {
	p.t.Helper()
	for _, container := range p.spec.InitContainers {
		p.start(container.Name).succeed()
	}
}

// start runs a container until the test ends. The flags follow its own, and so override them.
func (p *podRun) start(name string, flags ...string) *containerRun {
	t := p.t
	t.Helper()
	containers := slices.Concat(p.spec.InitContainers, p.spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("the pod has no container %s", name)
	}
	container := &containers[i]
	values, env := map[string]string{}, []string{asCommand + "=true"}
	expand := func(text string) string {
		return p.paths.Replace(expansion.Expand(text, expansion.MappingFuncFor(values)))
	}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			t.Fatalf("the variable %s has no plain value", variable.Name)
		}
		values[variable.Name] = expand(variable.Value)
		env = append(env, variable.Name+"="+values[variable.Name])
	}
	var args []string
	for _, arg := range slices.Concat(container.Command, container.Args) {
		args = append(args, expand(arg))
	}

	log, err := os.Create(filepath.Join(t.TempDir(), name+".log"))
	must(t, err)
	defer log.Close()
	cmd := standIn(t, append(args, flags...))
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	must(t, cmd.Start())
	run := &containerRun{t, container, cmd, log.Name(), make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(run.exited)
	}()
	t.Cleanup(func() {
		if <-run.exited; t.Failed() {
			t.Logf("The log of %v:\n%s", cmd.Args[1:], run.log())
		}
	})
	return run
}

// standIn has the test binary be the program that a command line names.
func standIn(t *testing.T, args []string) *exec.Cmd {
	t.Helper()
	if args[0] == string(sandbox.KubeScheduler) {
		return componentCommand(t.Context(), t, sandbox.KubeScheduler, args[1:]...)
	}
	if args[0] != string(manifests.ControlProgram) {
		t.Fatalf("the test binary cannot stand in for %q", args[0])
	}
	return exec.CommandContext(t.Context(), os.Args[0], args...)
}

// containerRun is a container's process.
type containerRun struct {
	t       *testing.T
	spec    *corev1.Container
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func (c *containerRun) log() string {
	c.t.Helper()
	data, err := os.ReadFile(c.logPath)
	must(c.t, err)
	return string(data)
}

func (c *containerRun) exitCode() int {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.t.Fatalf("the container %s is still running after %s", c.spec.Name, patience)
	}
	return c.cmd.ProcessState.ExitCode()
}

func (c *containerRun) succeed() {
	c.t.Helper()
	if code := c.exitCode(); code != 0 {
		c.t.Fatalf("the container %s exited with %d", c.spec.Name, code)
	}
}

// stop ends the container as the deletion of its pod would, and returns its exit code.
func (c *containerRun) stop() int {
	c.t.Helper()
	must(c.t, c.cmd.Process.Signal(syscall.SIGTERM))
	return c.exitCode()
}

// awaitProbes waits until each HTTP probe passes, at the address that the flags have moved its port to.
func (c *containerRun) awaitProbes(address string) {
	c.t.Helper()
	for _, probe := range []*corev1.Probe{c.spec.StartupProbe, c.spec.LivenessProbe, c.spec.ReadinessProbe} {
		if probe == nil || probe.HTTPGet == nil {
			continue
		}
		url := strings.ToLower(string(cmp.Or(probe.HTTPGet.Scheme, corev1.URISchemeHTTP))) + "://" + address + probe.HTTPGet.Path
		eventually(c.t, func() error {
			select {
			case <-c.exited:
				c.t.Fatalf("the container %s exited with %d", c.spec.Name, c.exitCode())
			default:
			}
			status, body, err := getUnverified(c.t, url, "")
			return unless(status == http.StatusOK, fmt.Sprint(url, " answers ", status, " ", body, err))
		})
	}
}

// getUnverified trusts any certificate, as a kubelet's probes do. The token may be empty.
func getUnverified(t *testing.T, url, token string) (status int, body string, _ error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
