package plugin

import (
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"

	"stowage.dev/stowage/api/v1alpha1"
)

// mountDir is where a container finds the files that the agent gives it.
const mountDir = "/.stowage/"

// creation is the answer to a container's creation.
type creation struct {
	container  *container
	adjustment *api.ContainerAdjustment
	moves      []move
	// wrapped says that the adjustment mounts stowage-launch.
	wrapped bool
}

// create adds the container, and works out its adjustment. The caller removes a refused one.
func (s *state) create(sandbox *api.PodSandbox, spec *api.Container, options *Options) (creation, error) {
	c := s.addContainer(s.podOf(sandbox), spec)
	if err := s.check(c); err != nil {
		return creation{}, err
	}
	c.pod.accepted = c.pod.inPool

	adjustment, l := &api.ContainerAdjustment{}, s.layout()
	if want := l.settingFor(c); want != (setting{}) {
		adjustment.Linux = &api.LinuxContainerAdjustment{Resources: want.resources()}
		c.has, c.confined = c.has.after(want), true
	}
	setPoolVariables(adjustment, spec, c.grant, l.sharedCPUs(c.grant))

	plan, err := s.launchPlan(c, sandbox.GetAnnotations(), l)
	if err != nil {
		return creation{}, err
	}
	if plan != nil {
		wrap(adjustment, plan, stateDir{path: options.StateDir})
	}

	cards := s.cardsOf(c.grant)
	if s.node.ManagesCards && (len(cards) > 0 || !slices.Contains(options.ExemptNamespaces, c.pod.namespace)) {
		if err := hideCards(adjustment, spec); err != nil {
			return creation{}, err
		}
	}
	giveCards(adjustment, cards, sandbox.GetAnnotations()[v1alpha1.EnvAnnotation(c.name, v1alpha1.EnvGPUFraction)])
	if options.Isolation == isolationHAMiCore && slices.ContainsFunc(cards, share.partial) {
		limitWithHAMi(adjustment, cards, stateDir{path: options.StateDir}, c.id)
		c.hasCache = true
	}
	return creation{container: c, adjustment: adjustment, moves: s.clearing(c), wrapped: plan != nil}, nil
}

func (s *state) check(c *container) error {
	if c.pod.unreadable != nil {
		return refuse(reasonUnreadable, "its pod's %s cannot be read: %v; %s", v1alpha1.AnnotationGrant, c.pod.unreadable, reschedule)
	}
	if c.pod.inPool {
		if err := s.checkPod(c.pod); err != nil {
			return err
		}
	}
	if err := s.checkCores(c); err != nil {
		return err
	}
	return s.checkCards(c)
}

// timesSet counts the variable's entries. containerd keeps both the image's and the pod's.
func timesSet(spec *api.Container, variable string) (n int) {
	for _, entry := range spec.GetEnv() {
		if name, _, _ := strings.Cut(entry, "="); name == variable {
			n++
		}
	}
	return n
}

func bindMount(source, destination, access string) *api.Mount {
	return &api.Mount{Source: source, Destination: destination, Type: "bind", Options: []string{"bind", access, "nosuid", "nodev"}}
}
