// Package bcs reads the deployment documents of BCS, BlueKing's container
// service for Mesos, and translates them to Rollouts. It does no I/O.
package bcs

import (
	"encoding/json"
	"time"
)

// Kind is the only kind of document that is read.
const Kind = "deployment"

// Deployment is a BcsDeployment. Its keys are spelled, and left out when empty, as BCS does on the wire.
type Deployment struct {
	APIVersion    string        `json:"apiVersion"`
	Kind          string        `json:"kind"`
	Metadata      Metadata      `json:"metadata"`
	Spec          Spec          `json:"spec"`
	UpdatePolicy  UpdatePolicy  `json:"updatePolicy"`
	RestartPolicy RestartPolicy `json:"restartPolicy"`
	KillPolicy    KillPolicy    `json:"killPolicy"`
	Constraint    *Constraint   `json:"constraint,omitempty"`
}

// Metadata names a deployment, or labels its pods.
type Metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace"`
	CreationTimestamp time.Time         `json:"creationTimestamp"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	ClusterName       string            `json:"clusterName,omitempty"`
}

// Spec is the pods that should run. Without a template, the selector finds a workload to bind.
type Spec struct {
	Instance int               `json:"instance"`
	Selector map[string]string `json:"selector,omitempty"`
	Template *Template         `json:"template"`
	Strategy Strategy          `json:"strategy"`
	// PauseDeployment has no effect.
	PauseDeployment bool `json:"pauseDeployment"`
}

// Strategy is how an update goes. Its type has no effect.
type Strategy struct {
	Type          string         `json:"type"`
	RollingUpdate *RollingUpdate `json:"rollingupdate"`
}

// RollingUpdate is the size, order and pace of an update's steps.
type RollingUpdate struct {
	MaxUnavailable int `json:"maxUnavilable"` // sic
	MaxSurge       int `json:"maxSurge"`
	// UpgradeDuration is the seconds between steps.
	UpgradeDuration uint32 `json:"upgradeDuration"`
	RollingManually bool   `json:"rollingManually"`
	RollingOrder    string `json:"rollingOrder"`
}

// UpdatePolicy has no effect.
type UpdatePolicy struct {
	UpdateDelay  int    `json:"updateDelay,omitempty"`
	MaxRetries   int    `json:"maxRetries,omitempty"`
	MaxFailovers int    `json:"maxFailovers,omitempty"`
	Action       string `json:"action,omitempty"`
}

// RestartPolicy is what becomes of a pod that ends. Times are in seconds.
type RestartPolicy struct {
	Policy         string `json:"policy"`
	Interval       int    `json:"interval,omitempty"`
	Backoff        int    `json:"backoff,omitempty"`
	MaxTimes       int    `json:"maxtimes,omitempty"`
	HostRetainTime int64  `json:"hostRetainTime,omitempty"`
}

// KillPolicy is the seconds that a pod has to stop.
type KillPolicy struct {
	GracePeriod int64 `json:"gracePeriod"`
}

// Constraint holds on a host that satisfies every item.
type Constraint struct {
	IntersectionItem []Union `json:"intersectionItem,omitempty"`
	// NodeSelector has no effect.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// Union holds on a host that satisfies any of its rules.
type Union struct {
	UnionData []Rule `json:"unionData"`
}

// Rule applies an operator to the host attribute of that name.
type Rule struct {
	Name    string    `json:"name"`
	Operate string    `json:"operate"`
	Type    ValueType `json:"type"`
	Scalar  *Scalar   `json:"scalar"`
	Ranges  []Range   `json:"ranges"`
	Text    *Text     `json:"text"`
	Set     *Set      `json:"set"`
}

// ValueType says which of a rule's values counts.
type ValueType int32

// The types. No operator reads 2, which is ranges.
const (
	TypeScalar ValueType = 1
	TypeText   ValueType = 3
	TypeSet    ValueType = 4
)

// Scalar is a rule's number.
type Scalar struct {
	Value float64 `json:"value"`
}

// Range is read by no operator.
type Range struct {
	Begin uint64 `json:"begin"`
	End   uint64 `json:"end"`
}

// Text is a rule's one string.
type Text struct {
	Value string `json:"value"`
}

// Set is a rule's strings.
type Set struct {
	Item []string `json:"item"`
}

// Template describes the pods.
type Template struct {
	Metadata Metadata `json:"metadata"`
	Spec     PodSpec  `json:"spec"`
}

// PodSpec is what BCS calls a taskgroup.
type PodSpec struct {
	// NodeSelector has no effect.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	Containers   []Container       `json:"containers,omitempty"`
	// Processes are programs run on the host. They are read only to be refused.
	Processes   []json.RawMessage `json:"processes,omitempty"`
	NetworkMode string            `json:"networkMode,omitempty"`
	NetworkType string            `json:"networktype,omitempty"`
	NetLimit    *NetLimit         `json:"netLimit,omitempty"`
}

// NetLimit is in Mbit/s.
type NetLimit struct {
	EgressLimit int `json:"egressLimit"`
}

// Container is one container of a pod.
type Container struct {
	Name            string        `json:"name,omitempty"`
	Hostname        string        `json:"hostname,omitempty"`
	Command         string        `json:"command,omitempty"`
	Args            []string      `json:"args,omitempty"`
	Parameters      []Parameter   `json:"parameters,omitempty"`
	Type            string        `json:"type,omitempty"`
	Image           string        `json:"image"`
	ImagePullUser   string        `json:"imagePullUser"`
	ImagePullPasswd string        `json:"imagePullPasswd"`
	ImagePullPolicy string        `json:"imagePullPolicy"`
	Privileged      bool          `json:"privileged"`
	Env             []EnvVar      `json:"env,omitempty"`
	WorkingDir      string        `json:"workingDir,omitempty"`
	Ports           []Port        `json:"ports,omitempty"`
	HealthChecks    []HealthCheck `json:"healthChecks,omitempty"`
	Resources       Resources     `json:"resources"`
	Volumes         []Volume      `json:"volumes,omitempty"`
	ConfigMaps      []ConfigMap   `json:"configmaps,omitempty"`
	Secrets         []Secret      `json:"secrets,omitempty"`
}

// Parameter is an option of `docker run`.
type Parameter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// EnvVar is a variable. Its value may hold placeholders such as ${bcs.hostip}.
type EnvVar struct {
	Name      string     `json:"name"`
	Value     string     `json:"value,omitempty"`
	ValueFrom *EnvSource `json:"valueFrom,omitempty"`
}

// EnvSource is where a variable's value comes from.
type EnvSource struct {
	ResourceFieldRef *ResourceField `json:"resourceFieldRef,omitempty"`
}

// ResourceField names one of the container's amounts, such as limits.cpu.
type ResourceField struct {
	Resource string `json:"resource"`
}

// Port is a port that a container listens on.
type Port struct {
	Name          string `json:"name"`
	HostPort      int    `json:"hostPort,omitempty"`
	ContainerPort int    `json:"containerPort"`
	// HostIP has no effect.
	HostIP   string `json:"hostIP,omitempty"`
	Protocol string `json:"protocol"`
}

// HealthCheck probes a container.
type HealthCheck struct {
	Type                string        `json:"type,omitempty"`
	DelaySeconds        int           `json:"delaySeconds,omitempty"`
	GracePeriodSeconds  int           `json:"gracePeriodSeconds,omitempty"`
	IntervalSeconds     int           `json:"intervalSeconds,omitempty"`
	TimeoutSeconds      int           `json:"timeoutSeconds,omitempty"`
	ConsecutiveFailures uint32        `json:"consecutiveFailures,omitempty"`
	Command             *CommandCheck `json:"command,omitempty"`
	HTTP                *HTTPCheck    `json:"http,omitempty"`
	TCP                 *TCPCheck     `json:"tcp,omitempty"`
}

// CommandCheck is a command line to run in the container.
type CommandCheck struct {
	Value string `json:"value,omitempty"`
}

// HTTPCheck is a GET request. A positive port beats the port's name.
type HTTPCheck struct {
	Port     int32             `json:"port"`
	PortName string            `json:"portName"`
	Scheme   string            `json:"scheme"`
	Path     string            `json:"path"`
	Headers  map[string]string `json:"headers"`
}

// TCPCheck is a connection. A positive port beats the port's name.
type TCPCheck struct {
	Port     int32  `json:"port"`
	PortName string `json:"portName"`
}

// Resources is what a container asks for.
type Resources struct {
	Limits            Amounts            `json:"limits"`
	Requests          Amounts            `json:"requests"`
	ExtendedResources []ExtendedResource `json:"extendedResources,omitempty"`
}

// Amounts are plain decimals: cores, and MiB.
type Amounts struct {
	CPU     string `json:"cpu,omitempty"`
	Memory  string `json:"memory,omitempty"`
	Storage string `json:"storage,omitempty"`
}

// ExtendedResource is an amount of a device, such as nvidia.com/gpu.
type ExtendedResource struct {
	Name  string  `json:"Name"`
	Value float64 `json:"Value"`
}

// Volume is a directory mounted in the container.
type Volume struct {
	Name   string `json:"name"`
	Volume Mount  `json:"volume"`
}

// Mount is a path of the host, or without one a directory of the pod's own.
type Mount struct {
	HostPath  string `json:"hostPath,omitempty"`
	MountPath string `json:"mountPath,omitempty"`
	// SubPath has no effect.
	SubPath  string `json:"subPath,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// ConfigMap takes keys of a config map into the container.
type ConfigMap struct {
	Name  string `json:"name"`
	Items []Item `json:"items,omitempty"`
}

// Secret takes keys of a secret into the container.
type Secret struct {
	SecretName string `json:"secretName,omitempty"`
	Items      []Item `json:"items,omitempty"`
}

// Item makes one key a variable or a file. DataKeyAlias and SubPath have no effect.
type Item struct {
	Type         string `json:"type"`
	DataKey      string `json:"dataKey"`
	DataKeyAlias string `json:"dataKeyAlias,omitempty"`
	KeyOrPath    string `json:"keyOrPath,omitempty"`
	SubPath      string `json:"subPath,omitempty"`
	ReadOnly     bool   `json:"readOnly,omitempty"`
	User         string `json:"user,omitempty"`
}

// containers returns none for a document without a template.
func (d *Deployment) containers() []Container {
	if d.Spec.Template == nil {
		return nil
	}
	return d.Spec.Template.Spec.Containers
}
