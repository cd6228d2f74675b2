package sandbox

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"stowage.dev/stowage/internal/manifests"
)

// accounts are those that Stowage's own components act as.
var accounts = map[Component]manifests.Account{
	Scheduler: manifests.Scheduler, Controller: manifests.Controller, Extender: manifests.Extender,
	Gateway: manifests.Gateway, Autoscaler: manifests.Autoscaler, Operator: manifests.Operator,
}

// superviseInstalled runs each of Stowage's components for as long as its
// ServiceAccount exists. The processes do the work of pods that are only
// simulated, so installing and removing have their real effect.
func (s *Sandbox) superviseInstalled() error {
	config, err := s.Dir.RESTConfig()
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	present, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(clientset.CoreV1().RESTClient(), "serviceaccounts", manifests.DefaultNamespace, fields.Everything()),
		ObjectType:    &corev1.ServiceAccount{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify},
	})
	s.processes = append(s.processes, spawn(func(ctx context.Context) {
		go informer.RunWithContext(ctx)
		running := map[Component]process{}
		defer s.runOnly(running, nil)
		for cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			s.runOnly(running, s.wanted(present.ListKeys()))
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}))
	return nil
}

// wanted takes the ServiceAccounts that exist, as namespace/name.
func (s *Sandbox) wanted(present []string) (components []Component) {
	for component, account := range accounts {
		if slices.Contains(present, cache.NewObjectName(manifests.DefaultNamespace, string(account)).String()) {
			components = append(components, s.config.replicasOf(component)...)
		}
	}
	if s.config.WithoutStowage || !slices.Contains(components, Scheduler) {
		components = append(components, KubeScheduler)
	}
	return components
}

// runOnly stops before it starts, so that no two schedulers serve one profile.
func (s *Sandbox) runOnly(running map[Component]process, wanted []Component) {
	var leaving []process
	maps.DeleteFunc(running, func(component Component, p process) bool {
		if slices.Contains(wanted, component) {
			return false
		}
		p.stop()
		leaving = append(leaving, p)
		return true
	})
	for _, p := range leaving {
		<-p.gone
	}
	for _, component := range wanted {
		if _, ok := running[component]; !ok {
			running[component] = s.keepRunning(component)
		}
	}
}
