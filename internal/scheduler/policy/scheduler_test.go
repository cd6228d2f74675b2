package policy_test

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"stowage.dev/stowage/internal/scheduler/policy"
)

// loaded is a translation as kube-scheduler has read it.
type loaded struct {
	*config.KubeSchedulerConfiguration
	notes []string
}

// load translates a Policy, and takes the text through kube-scheduler's decoding, defaulting and validation.
func load(t *testing.T, text string) loaded {
	t.Helper()
	translated, notes, err := policy.Translate([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	file, err := policy.Marshal(translated)
	if err != nil {
		t.Fatal(err)
	}
	decoded, version, err := scheme.Codecs.UniversalDecoder().Decode(file, nil, nil)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, file)
	}
	settings := decoded.(*config.KubeSchedulerConfiguration)
	settings.APIVersion = version.GroupVersion().String()
	if err := validation.ValidateKubeSchedulerConfiguration(settings); err != nil {
		t.Fatalf("%v in:\n%s", err, file)
	}
	return loaded{settings, notes}
}

func (l loaded) argsOf(plugin string) runtime.Object {
	for _, c := range l.Profiles[0].PluginConfig {
		if c.Name == plugin {
			return c.Args
		}
	}
	return nil
}

// start runs a real scheduler on a fake API server that holds the objects.
func (l loaded) start(t *testing.T, objects ...runtime.Object) (*config.Plugins, *fake.Clientset) {
	t.Helper()
	ctx, stop := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
	client := fake.NewClientset(objects...)
	informers := scheduler.NewInformerFactory(client, 0, nil)
	sched, err := scheduler.New(ctx, client, informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(l.Profiles...), scheduler.WithExtenders(l.Extenders...))
	if err != nil {
		stop()
		t.Fatal(err)
	}
	informers.Start(ctx.Done())
	if err := sched.WaitForHandlersSync(ctx); err != nil {
		stop()
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() { defer close(done); sched.Run(ctx) }()
	t.Cleanup(func() { stop(); <-done; informers.Shutdown() })
	return sched.Profiles[corev1.DefaultSchedulerName].ListPlugins(), client
}
