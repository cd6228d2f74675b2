package kubeconfig

import (
	"fmt"
	"strings"
	"testing"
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
		{"a repeated name", strings.Replace(file("", "", ""), "name: unused", "name: u", 1), "not a kubeconfig"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, err := Parse([]byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), token) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
