package v1alpha1

// AnnotationConstraints on a pod holds [Constraints] as JSON. Only Stowage's scheduler reads it.
const AnnotationConstraints = "stowage.dev/constraints"

// ConstraintsVersion is the version of the annotation's format.
const ConstraintsVersion = 1

// Constraints are the demands on a pod's node that affinities cannot express.
//
// +kubebuilder:object:generate=false
type Constraints struct {
	// Version is ConstraintsVersion.
	Version int `json:"v"`
	// AllOf must all hold.
	AllOf []Clause `json:"allOf"`
	// Peers are the labels of the pods, in this pod's namespace, that MaxPods and Spread count.
	Peers map[string]string `json:"peers,omitempty"`
	// Workload are the labels of the pods, in this pod's namespace, that Avoid
	// overlooks. It also overlooks those that have this pod's controller.
	Workload map[string]string `json:"workload,omitempty"`
}

// Clause holds on a node where any of its rules does.
//
// +kubebuilder:object:generate=false
type Clause struct {
	// AnyOf is not empty.
	AnyOf []NodeRule `json:"anyOf"`
}

// NodeRule tests a label of a node, or its address. A node that lacks it fails the rule.
//
// +kubebuilder:object:generate=false
type NodeRule struct {
	// Label is the key of the label to test.
	Label string `json:"label,omitempty"`
	// Address tests the node's first InternalIP instead of a label.
	Address bool `json:"address,omitempty"`
	// Operator says what is asked of the value.
	Operator NodeOperator `json:"operator"`
	// Values are for In, Like, Unlike, Spread and Avoid.
	Values []string `json:"values,omitempty"`
	// Number is for Above and MaxPods.
	Number float64 `json:"number,omitempty"`
}

// NodeOperator is what a [NodeRule] asks of the node's value.
type NodeOperator string

// The operators.
const (
	OperatorExists NodeOperator = "Exists"
	// OperatorIn asks that it be one of Values.
	OperatorIn NodeOperator = "In"
	// OperatorLike asks that one of Values match it, as a shell glob or as an unanchored regular expression.
	OperatorLike NodeOperator = "Like"
	// OperatorUnlike asks that none match it.
	OperatorUnlike NodeOperator = "Unlike"
	// OperatorAbove asks that it be a decimal above Number.
	OperatorAbove NodeOperator = "Above"
	// OperatorMaxPods asks that fewer than Number peers be on the nodes that share it.
	OperatorMaxPods NodeOperator = "MaxPods"
	// OperatorSpread asks that it be one of Values, and have less than an even share of the peers and this pod.
	OperatorSpread NodeOperator = "Spread"
	// OperatorAvoid reads neither label nor address. It asks that no pod on the
	// node, of any namespace, have one of the labels in Values, written key=value.
	OperatorAvoid NodeOperator = "Avoid"
)
