package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const remoteInstallation = "{apiVersion: stowage.dev/v1alpha1, kind: Installation, metadata: {name: a, namespace: tenants}, spec: {version: v1, kubeconfigSecret: {name: a}}}"

func TestADryRunPrintsWhatWasAskedFor(t *testing.T) {
	const (
		operator     = "Deployment stowage-system/stowage-operator"
		agent        = "DaemonSet stowage-system/stowage-agent"
		gateway      = "Deployment stowage-system/stowage-gateway"
		installation = "Installation stowage-system/stowage"
		remote       = "Installation tenants/tenant-a"
	)
	for _, test := range []struct {
		flags, stdin string
		want         []string
	}{
		{"", "", []string{operator, agent, installation}},
		{"--only operator", "", []string{operator, installation}},
		{"--only components", "", []string{agent}},
		{"-f -", "{apiVersion: stowage.dev/v1alpha1, kind: Installation, spec: {gateway: {clusterID: c, tlsSecret: s}}}", []string{operator, agent, gateway, installation}},
		{"-f ../../examples/installation.yaml", "", []string{remote}},
		{"-f - --only components", remoteInstallation, []string{agent}},
	} {
		stdout, stderr, code := run(t, test.stdin, strings.Fields("install --dry-run "+test.flags)...)
		got := slices.DeleteFunc(strings.Split(stdout, "\n"), func(line string) bool {
			return !slices.Contains([]string{operator, agent, gateway, installation, remote}, line)
		})
		if code != 0 || !slices.Equal(got, test.want) {
			t.Errorf("with %q it exits with %d and prints %q, want %q\n%s", test.flags, code, got, test.want, stderr)
		}
	}
}

func TestEveryPodOfADryRunHasTheImagesThatWereAskedFor(t *testing.T) {
	stdout, stderr, _ := run(t, "", strings.Fields("install --dry-run -o json -n gpus --version v7 --registry registry.example:5000/x --image-pull-secret pull")...)
	var list unstructured.UnstructuredList
	if err := json.Unmarshal([]byte(stdout), &list); err != nil {
		t.Fatal(err, stderr)
	}
	workloads := 0
	for _, obj := range list.Items {
		if pod, found, _ := unstructured.NestedMap(obj.Object, "spec", "template", "spec"); found {
			workloads++
			text, _ := json.Marshal(pod)
			for _, want := range []string{`"image":"registry.example:5000/x/stowage-`, `:v7"`, `"imagePullSecrets":[{"name":"pull"}]`} {
				if !strings.Contains(string(text), want) {
					t.Errorf("%s lacks %s", obj.GetName(), want)
				}
			}
		}
	}
	if workloads != 4 || strings.Contains(stdout, "stowage-system") {
		t.Errorf("want 4 workloads, and nothing left in the default namespace; got %d in:\n%s", workloads, stdout)
	}
}

func TestInstallRefusesBadInputBeforeItAsksACluster(t *testing.T) {
	for _, test := range []struct{ flags, stdin, want string }{
		{"--only operator", "", "are for --dry-run"},
		{"--dry-run --only agent", "", "choose operator or components"},
		{"--registry https://registry.example", "", "no valid name"},
		{"--version v1+dirty", "", "no valid name"},
		{"-n default", "", "choose another than default"},
		{"-n Not_A_Name", "", "no namespace can be called"},
		{"-f - b", remoteInstallation, "the command line names another"},
		{"-f -", strings.Replace(remoteInstallation, "name: a, ", "", 1), "needs a name"},
		{"-f -", remoteInstallation + "\n---\n" + remoteInstallation, "a second Installation"},
		{"-f -", strings.Replace(remoteInstallation, "version:", "versions:", 1), "versions"},
		{"-f -", "{apiVersion: v1, kind: Namespace}", "found no object with kind: Installation"},
	} {
		args := append(strings.Fields("install "+test.flags), "--kubeconfig", write(t, ""))
		if stdout, stderr, code := run(t, test.stdin, args...); code != 2 || stdout != "" || !strings.Contains(stderr, test.want) {
			t.Errorf("with %q it exits with %d, want 2 and %q:\n%s%s", test.flags, code, test.want, stdout, stderr)
		}
	}
}
