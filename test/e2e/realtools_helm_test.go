//go:build realtools && linux

package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/target"
	"stowage.dev/stowage/internal/sandbox"
)

const (
	chart       = "../../charts/stowage"
	helmRelease = "stowage"
)

// helm runs the real one, which sees no cluster but that of the kubeconfig, and none of the user's settings.
func helm(t *testing.T, kubeconfig string, args ...string) (stdout string, _ error) {
	t.Helper()
	var problems bytes.Buffer
	cmd := exec.CommandContext(t.Context(), realTool(t, "helm"), args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig, "HELM_NAMESPACE=" + manifests.DefaultNamespace}, &problems
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %v: %w\n%s%s", args, err, output, &problems)
	}
	return string(output), nil
}

func (l *lab) helm(args ...string) string {
	l.Helper()
	output, err := helm(l.T, l.dir.Kubeconfig(), append(args, "--timeout", patience.String())...)
	must(l.T, err)
	return output
}

func (l *lab) chartsInstallation() *installation {
	return &installation{l, client.ObjectKey{Namespace: manifests.DefaultNamespace, Name: manifests.DefaultInstallation}}
}

// wantRunning does not wait, since Helm is to have done that.
func (i *installation) wantRunning(tag string) {
	i.Helper()
	if object := i.stub(); !i.exists(object) || object.Status.Phase != v1alpha1.InstallationRunning || object.Status.ObservedGeneration != object.Generation {
		i.Fatalf("Helm has returned, and the Installation is not running: %+v", object.Status)
	}
	i.wantVersion(tag, manifests.Operator, manifests.Agent, manifests.Scheduler, manifests.Controller)
}

func TestRealHelmInstallsUpgradesAndUninstalls(t *testing.T) {
	t.Parallel()
	p := newPlainCluster(t, sandbox.Config{}, 1)
	i := p.chartsInstallation()

	p.helm("install", helmRelease, chart, "--create-namespace", "--wait", "--set", "version=v1,installation.spec.upgrade.soak=0s")
	i.wantRunning("v1")
	p.runsShare("before")
	wantText(t, p.admin(1, "install", "--version", "v2"), "change it with `helm upgrade`")

	p.helm("upgrade", helmRelease, chart, "--wait", "--reuse-values", "--set", "version=v2")
	i.wantRunning("v2")
	p.runsShare("after")
	quota := &v1alpha1.GPUQuota{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kept"}}
	p.create(quota)

	// While Stowage is in use, an uninstall gives up and takes nothing away.
	if _, err := helm(t, p.dir.Kubeconfig(), "uninstall", helmRelease, "--timeout=2s"); err == nil {
		t.Fatal("Helm has uninstalled a Stowage that is in use")
	}
	i.reaches(v1alpha1.InstallationInUse, p.name+"/before", p.node(1))
	p.wantVersion("v2", manifests.Operator)
	p.runsShare("meanwhile")

	uninstalled := make(chan error, 1)
	go func() {
		_, err := helm(t, p.dir.Kubeconfig(), "uninstall", helmRelease, "--timeout", patience.String())
		uninstalled <- err
	}()
	for _, pod := range p.pods() {
		p.kill(pod.Name)
	}
	p.setManageGPUs(p.node(1), "false")
	must(t, <-uninstalled)

	hook := manifests.UninstallHookJob(manifests.DefaultNamespace, &v1alpha1.Release{})
	if diff := cmp.Diff(usersData, p.remaining(append(allOfStowage(), i.stub(), hook))); diff != "" {
		t.Errorf("after uninstalling (-want +got):\n%s", diff)
	}
	if kept := append(manifests.OperatorDefinitions(), quota); len(p.remaining(kept)) != len(kept) {
		t.Errorf("of the operator's definitions and a user's quota, only %v are left", p.remaining(kept))
	}

	// The hook of an uninstall that was given up leaves a later release alone.
	hook = manifests.UninstallHookJob(manifests.DefaultNamespace, &v1alpha1.Release{Version: "v2"})
	p.create(hook)
	eventually(t, func() error {
		return unless(time.Since(hook.CreationTimestamp.Time) > time.Second, "timestamps have only seconds")
	})
	p.helm("install", helmRelease, chart, "--wait", "--set", "version=v3")
	i.wantRunning("v3")
}

func TestRealHelmAdoptsASandbox(t *testing.T) {
	t.Parallel()
	running, err := sandbox.Start(t.Context(), sandbox.Config{Dir: sandbox.Dir(t.TempDir())})
	must(t, err)
	t.Cleanup(running.Stop)
	l := newLab(t, running.Dir, 1, 1)

	l.helm("install", helmRelease, chart, "--wait", "--set", "version=v1")
	l.chartsInstallation().wantRunning("v1")
	l.cardOf(l.run("share", percent(30)))
}

func TestRealHelmRendersWhatInstallPrints(t *testing.T) {
	t.Parallel()
	_, err := helm(t, os.DevNull, "lint", "--strict", chart)
	must(t, err)

	for name, c := range map[string]struct{ values, spec string }{
		"the least":                      {"version: v1", "{version: v1, registry: localhost}"},
		"a tag that looks like a number": {"version: '1.10'", "{version: '1.10', registry: localhost}"},
		"every value": {
			"{version: v1, registry: 'registry.example:5000/a', imagePullSecrets: [{name: pull}], installation: {spec: {extender: {}, upgrade: {soak: 5s}}}}",
			"{version: v1, registry: 'registry.example:5000/a', imagePullSecrets: [{name: pull}], extender: {}, upgrade: {soak: 5s}}",
		},
	} {
		rendered, err := helm(t, os.DevNull, "template", helmRelease, chart, "-n", "elsewhere", "--include-crds", "--no-hooks", "-f", writeFile(t, "%s", c.values))
		must(t, err)
		want := objectsIn(t, mustStowage(t, "install", "-n", "elsewhere", "--dry-run", "--only=operator", "-o", "yaml",
			"-f", writeFile(t, "{apiVersion: stowage.dev/v1alpha1, kind: Installation, spec: %s}", c.spec)))
		delete(want, "Namespace elsewhere") // Helm makes it itself
		if diff := cmp.Diff(want, objectsIn(t, rendered), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-stowage +helm):\n%s", name, diff)
		}
	}
}

// objectsIn decodes manifests strictly, and keys them by kind and name.
func objectsIn(t *testing.T, text string) map[string]client.Object {
	t.Helper()
	objects := map[string]client.Object{}
	decoder := serializer.NewCodecFactory(kube.NewScheme(), serializer.EnableStrict).UniversalDeserializer()
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		if !slices.ContainsFunc(bytes.Split(document, []byte("\n")), func(line []byte) bool { return bytes.HasPrefix(line, []byte("kind:")) }) {
			continue // only comments
		}
		decoded, _, err := decoder.Decode(document, nil, nil)
		must(t, err)
		obj := decoded.(client.Object)
		objects[target.RefOf(obj).String()] = obj
	}
}
