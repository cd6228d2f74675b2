package sandbox

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/dashboard"
)

func (d Dir) dashboardToken() string { return d.path("pki", "dashboard.token") }

// serveDashboard needs no process of its own, and costs nothing until someone looks.
func (s *Sandbox) serveDashboard() error {
	config, err := s.Dir.RESTConfig()
	if err != nil {
		return err
	}
	listener, err := dashboard.Listen(context.Background(), addressOf(s.urls[Dashboard]))
	if err != nil {
		return err
	}
	s.processes = append(s.processes, spawn(func(ctx context.Context) {
		server := dashboard.New(ctx, dashboard.Options{
			Config: config, Name: "sandbox", Namespace: metav1.NamespaceDefault, Flags: []string{"--kubeconfig", s.Dir.Kubeconfig()}, Token: s.dashboardToken,
		})
		if err := server.Serve(ctx, listener); err != nil {
			s.config.Notify("The dashboard has stopped: " + err.Error())
		}
	}))
	return nil
}
