package kubeconfig

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const token = "s3cr3t"

func file(cluster, user, unusedUser string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "https://tenant.example", %s}}],
		users: [{name: u, user: {token: %s, %s}}, {name: unused, user: {%s}}]}`, cluster, token, user, unusedUser)
}

func TestAKubeconfigThatHoldsItsCredentialsIsAccepted(t *testing.T) {
	got, err := Parse([]byte(file("", "", "")))
	if err != nil {
		t.Fatal(err)
	}
	if c := got.REST; c.Host != "https://tenant.example" || c.BearerToken != token || c.Timeout != Patience {
		t.Errorf("got %v", c)
	}
}

func TestARefusalNamesTheCauseAndNoCredential(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"exec", file("", "exec: {command: touch}", ""), `user "u" has an exec plugin`},
		{"exec of another context", file("", "", "exec: {command: touch}"), `user "unused" has an exec plugin`},
		{"auth provider", file("", "auth-provider: {name: oidc}", ""), "auth-provider"},
		{"token file", file("", "tokenFile: token", ""), "tokenFile"},
		{"certificate file", file("", "client-certificate: tls.crt", ""), "client-certificate"},
		{"key file", file("", "client-key: tls.key", ""), "client-key"},
		{"authority file", file("certificate-authority: ca.crt", "", ""), "certificate-authority"},
		{"authority that is no certificate", file("certificate-authority-data: YWJj", "", ""), "certificates cannot be used"},
		{"two ways to log in", file("", "username: a, password: b", ""), "current context cannot be used"},
		{"no context", strings.Replace(file("", "", ""), "current-context: c", "current-context: d", 1), "no current context"},
		{"empty", "", "no current context"},
		{"a bare token", token, "not a kubeconfig"},
		{"an alias bomb", "a: &a " + strings.Repeat(token, 1<<10) + "\nb: [" + strings.Repeat("*a,", 1<<10) + "]", "over 1 MiB with its aliases expanded"},
		{"a repeated name", strings.Replace(file("", "", ""), "name: unused", "name: u", 1), "not a kubeconfig"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, err := Parse([]byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), token) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

// Parse calls no server, so neither does this.
func FuzzParse(f *testing.F) {
	f.Add(file("", "", ""))
	f.Add(file("insecure-skip-tls-verify: true", "as: other", "username: a"))
	f.Add(file("Certificate-Authority: ca.crt", "tokenfile: token", "Exec: {command: touch}"))
	f.Add(file("", "<<: {tokenFile: token}", ""))
	f.Add("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c}], clusters: [null], users: [null]}")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse([]byte(text))
		if err != nil {
			return
		}
		// A hosted scheduler is given the configuration as it is written again.
		written, err := clientcmd.Write(*got.Config)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Parse(written)
		if err != nil {
			t.Fatalf("written again, it is refused: %v\n%s", err, written)
		}
		for _, c := range []*rest.Config{got.REST, again.REST} {
			if c.ExecProvider != nil || c.AuthProvider != nil || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "" || c.Timeout != Patience {
				t.Errorf("it would run a program, read a file or wait for ever: %v", c)
			}
		}
	})
}
