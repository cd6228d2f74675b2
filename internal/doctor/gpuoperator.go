package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// What the GPU Operator writes on a node.
const (
	labelDeployDriver = "nvidia.com/gpu.deploy.driver"
	labelDriverOwner  = "nvidia.com/gpu-operator.driver.owner"
	// annotationAutoUpgrade is the upgrade policy that holds for the node, whichever resource it comes from.
	annotationAutoUpgrade = "nvidia.com/gpu-driver-upgrade-enabled"
)

var (
	clusterPolicyKind = schema.GroupVersionKind{Group: "nvidia.com", Version: "v1", Kind: "ClusterPolicy"}
	nvidiaDriverKind  = schema.GroupVersionKind{Group: "nvidia.com", Version: "v1alpha1", Kind: "NVIDIADriver"}
)

// Driver is how the GPU Operator installs the driver: a ClusterPolicy's spec.driver, or an NVIDIADriver's spec.
type Driver struct {
	// Path leads to it in the object of this kind and name.
	Kind, Name, Path string `json:"-"`

	Enabled            *bool      `json:"enabled"`
	UseNvidiaDriverCRD bool       `json:"useNvidiaDriverCRD"`
	NodeSelector       labels.Set `json:"nodeSelector"`
	Manager            struct {
		Env []corev1.EnvVar `json:"env"`
	} `json:"manager"`
}

func (r reader) readDrivers(ctx context.Context) (err error) {
	if r.Drivers, err = r.listDrivers(ctx, clusterPolicies, clusterPolicyKind, "spec", "driver"); err != nil {
		return err
	}
	if len(r.Drivers) == 0 || r.Drivers[0].UseNvidiaDriverCRD {
		r.Drivers, err = r.listDrivers(ctx, nvidiaDrivers, nvidiaDriverKind, "spec")
	}
	return err
}

// listDrivers does without the operator's Go types, whose module would bring its own Kubernetes.
func (r reader) listDrivers(ctx context.Context, part Part, kind schema.GroupVersionKind, path ...string) (drivers []Driver, _ error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	if err := r.list(ctx, part, &list); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		var driver Driver
		fields, _, err := unstructured.NestedMap(item.Object, path...)
		if err := errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &driver)); err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind.Kind, item.GetName(), err)
		}
		driver.Kind, driver.Name, driver.Path = kind.Kind, item.GetName(), strings.Join(path, ".")
		drivers = append(drivers, driver)
	}
	return drivers, nil
}

// checkDriverUpgrades warns of upgrades that find the driver in use. The operator evicts only the pods that ask
// for nvidia.com resources. With autoUpgrade, drain.enable is just a fallback for such an eviction that has failed,
// and the driver manager drains nothing. Without it, the manager can drain a node whose driver does not unload.
func (p patient) checkDriverUpgrades(s *Snapshot) []Finding {
	severity := Note
	switch deploy := p.Labels[labelDeployDriver]; {
	case deploy == "" || deploy == "false" || deploy == "pre-installed":
		return nil
	case p.managesCards():
		severity = Warning
	case s.Preflight == nil:
		return nil
	}
	i := slices.IndexFunc(s.Drivers, func(d Driver) bool { return d.serves(p.Node) })
	if i < 0 {
		return nil
	}
	driver, automatic := s.Drivers[i], p.Annotations[annotationAutoUpgrade] == "true"
	if !automatic && driver.drains() {
		return nil
	}
	problem := "The GPU Operator's driver upgrades evict only the pods that ask for nvidia.com/gpu, so they fail while another has a card from Stowage"
	fix := fmt.Sprintf("Drain the node before each upgrade, or have that done: in %s %s, set ENABLE_AUTO_DRAIN to \"true\" in %s.manager.env", driver.Kind, driver.Name, driver.Path)
	if automatic {
		problem += "; upgradePolicy.drain.enable does not change that"
		fix += ", and set upgradePolicy.autoUpgrade to false, since it overrides that"
	}
	return one(severity, "GPUOperator", problem, fix+". See docs/node-setup.md.")
}

func (d *Driver) serves(node *corev1.Node) bool {
	if owner := node.Labels[labelDriverOwner]; owner != "" && d.Kind == nvidiaDriverKind.Kind {
		return owner == d.Name
	}
	return ptr.Deref(d.Enabled, true) && d.NodeSelector.AsSelector().Matches(labels.Set(node.Labels))
}

// drains goes by the last value. The operator's own is false.
func (d *Driver) drains() (on bool) {
	for _, variable := range d.Manager.Env {
		if variable.Name == "ENABLE_AUTO_DRAIN" {
			on, _ = strconv.ParseBool(variable.Value)
		}
	}
	return on
}
