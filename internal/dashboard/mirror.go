package dashboard

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

// patience bounds a small request to the cluster.
const patience = 5 * time.Second

// mirror is a [client.Reader] that watches each kind from the first time that it
// is listed. Its objects are shared, and must not be changed.
type mirror struct {
	cache.Cache
	direct  client.WithWatch
	changed func()
	// lifetime ends with stop.
	lifetime context.Context
	stop     context.CancelFunc

	mu       sync.Mutex
	watching map[schema.GroupVersionKind]cache.Informer
}

func newMirror(ctx context.Context, config *rest.Config, changed func()) (*mirror, error) {
	impatient := rest.CopyConfig(config)
	impatient.Timeout = patience
	direct, err := kube.NewClient(impatient)
	if err != nil {
		return nil, err
	}
	m := &mirror{direct: direct, changed: changed, watching: map[schema.GroupVersionKind]cache.Informer{}}
	if m.Cache, err = cache.New(config, cache.Options{
		Scheme: direct.Scheme(), Mapper: direct.RESTMapper(),
		DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true),
		ByObject: map[client.Object]cache.ByObject{&corev1.Event{}: {Field: fields.OneTermEqualSelector("reportingComponent", string(manifests.Autoscaler))}},
	}); err != nil {
		return nil, err
	}
	m.lifetime, m.stop = context.WithCancel(ctx)
	go func() { _ = m.Start(m.lifetime) }() // it fails only if it is started twice
	m.WaitForCacheSync(ctx)
	return m, nil
}

func (m *mirror) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	informer, err := m.watch(ctx, list)
	if err != nil {
		return err
	}
	// The cache's own wait pauses for 100 ms, and a plan lists some thirty kinds.
	if err := wait.PollUntilContextCancel(ctx, 2*time.Millisecond, true, func(context.Context) (bool, error) { return informer.HasSynced(), m.lifetime.Err() }); err != nil {
		return err
	}
	return m.Cache.List(ctx, list, options...)
}

func (m *mirror) watch(ctx context.Context, list client.ObjectList) (cache.Informer, error) {
	kind, err := m.direct.GroupVersionKindFor(list)
	if err != nil {
		return nil, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	m.mu.Lock()
	informer := m.watching[kind]
	m.mu.Unlock()
	if informer != nil {
		return informer, nil
	}
	// Two that come here at once get the same informer, and each change is only counted twice.
	if err := m.try(ctx, list.DeepCopyObject().(client.ObjectList)); err != nil {
		return nil, err
	}
	if informer, err = m.GetInformerForKind(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
		return nil, err
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { m.changed() }, UpdateFunc: func(_, _ any) { m.changed() }, DeleteFunc: func(any) { m.changed() },
	}); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watching[kind] = informer
	return informer, nil
}

// try does what an informer will. One that is refused tells nobody, and tries for ever.
func (m *mirror) try(ctx context.Context, list client.ObjectList) error {
	if err := m.direct.List(ctx, list, client.Limit(1)); err != nil {
		return err
	}
	watch, err := m.direct.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	if err == nil {
		watch.Stop()
	}
	return err
}
