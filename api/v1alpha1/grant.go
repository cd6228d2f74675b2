package v1alpha1

// GrantVersion is the version of the [Grant] format.
const GrantVersion = 1

// Grant is what a pod's containers were given on its node. The pods' grants are
// the only record of what is in use.
//
// +kubebuilder:object:generate=false
type Grant struct {
	Version int `json:"v"`
	// Containers is keyed by name, and includes init containers.
	Containers map[string]ContainerGrant `json:"containers"`
}

// ContainerGrant is what one container was given.
//
// +kubebuilder:object:generate=false
type ContainerGrant struct {
	GPUs []GPUGrant `json:"gpus,omitempty"`
}

// GPUGrant is a share of one card.
//
// +kubebuilder:object:generate=false
type GPUGrant struct {
	// UUID identifies the card. Its index and model are there for people.
	UUID      string `json:"uuid"`
	Index     int32  `json:"index"`
	Model     string `json:"model"`
	Percent   int64  `json:"percent"`
	MemoryMiB int64  `json:"memoryMiB"`
}
