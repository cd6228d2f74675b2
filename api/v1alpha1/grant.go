package v1alpha1

// GrantVersion is the version of the [Grant] format.
const GrantVersion = 1

// Grant is what a pod's containers were given on its node. The pods' grants are
// the only record of what is in use.
//
// +kubebuilder:object:generate=false
type Grant struct {
	// Version is GrantVersion.
	Version int `json:"v"`
	// Containers is keyed by name, and includes init containers.
	Containers map[string]ContainerGrant `json:"containers"`
}

// ContainerGrant is what one container was given.
//
// +kubebuilder:object:generate=false
type ContainerGrant struct {
	// GPUs has an entry for each of its cards.
	GPUs []GPUGrant `json:"gpus,omitempty"`
	// Exclusive has an entry for each exclusive pool that it has cores of.
	Exclusive []ExclusiveGrant `json:"exclusive,omitempty"`
	// Shared is set if it runs in a shared pool.
	Shared *SharedGrant `json:"shared,omitempty"`
	// NUMANode is set if the container's exclusive cores and cards were aligned to it.
	NUMANode *int32 `json:"numaNode,omitempty"`
}

// ExclusiveGrant is whole cores of one pool. They stay the pod's until it ends,
// whatever becomes of the pool. An init container's may be those of a later container.
//
// +kubebuilder:object:generate=false
type ExclusiveGrant struct {
	// Pool is the pool's name, also where the pod asked by an alias.
	Pool string `json:"pool"`
	// CPUs lists where the container runs.
	CPUs string `json:"cpus"`
	// Held is CPUs and their idle siblings.
	Held string `json:"held"`
}

// SharedGrant is time in a shared pool. Its CPUs can change, so they are looked up on the node.
//
// +kubebuilder:object:generate=false
type SharedGrant struct {
	// Pool is the pool's name, also where the pod asked by an alias.
	Pool string `json:"pool"`
	// MilliCPU is in thousandths of a CPU.
	MilliCPU int64 `json:"milliCPU"`
}

// GPUGrant is a share of one card.
//
// +kubebuilder:object:generate=false
type GPUGrant struct {
	// UUID identifies the card.
	UUID string `json:"uuid"`
	// Index is the card's number on the node when it was granted.
	Index int32 `json:"index"`
	// Model is the card's, as its NodeInventory spells it.
	Model string `json:"model"`
	// Percent is of the card's compute. It is 0 for a share that uses what others leave idle.
	Percent int64 `json:"percent"`
	// MemoryMiB is of the card's memory.
	MemoryMiB int64 `json:"memoryMiB"`
}
