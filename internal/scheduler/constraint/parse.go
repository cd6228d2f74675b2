package constraint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"stowage.dev/stowage/api/v1alpha1"
)

// Limits, so that one tenant's pod cannot stall the scheduler.
const (
	maxKiB   = 64
	maxRules = 100
	// maxAvoided is small, since each label is looked for on every pod of every node.
	maxAvoided = 100
)

// Check returns why a pod with this annotation could not be scheduled anywhere, if it is at fault.
func Check(annotation string) error {
	_, err := compile(annotation)
	return err
}

func decode(annotation string) (*v1alpha1.Constraints, error) {
	if len(annotation) > maxKiB<<10 {
		return nil, fmt.Errorf("the constraints are over %d KiB; label the nodes, and ask for the label", maxKiB)
	}
	c := &v1alpha1.Constraints{}
	unknown, err := strictjson.UnmarshalStrict([]byte(annotation), c)
	switch {
	case err != nil:
		return nil, err
	case c.Version != v1alpha1.ConstraintsVersion:
		return nil, fmt.Errorf(`"v" is %d, and this scheduler reads %d`, c.Version, v1alpha1.ConstraintsVersion)
	case len(unknown) > 0:
		return nil, unknown[0]
	}
	return c, nil
}

func compile(annotation string) (*demands, error) {
	c, err := decode(annotation)
	if err != nil {
		return nil, err
	}
	d := &demands{Constraints: c}
	rules, avoided, instructions := 0, 0, 0
	for _, clause := range c.AllOf {
		if len(clause.AnyOf) == 0 {
			return nil, errors.New("an anyOf is empty, so no node could satisfy it")
		}
		if rules += len(clause.AnyOf); rules > maxRules {
			return nil, fmt.Errorf("there are more than %d rules; put values of one attribute into one rule", maxRules)
		}
		var compiled []*rule
		for _, given := range clause.AnyOf {
			r := &rule{NodeRule: given}
			if err := r.check(c); err != nil {
				return nil, err
			}
			switch r.Operator {
			case v1alpha1.OperatorAvoid:
				if avoided += len(r.Values); avoided > maxAvoided {
					return nil, fmt.Errorf("there are more than %d labels to avoid; give those pods a label in common", maxAvoided)
				}
			case v1alpha1.OperatorLike, v1alpha1.OperatorUnlike:
				if r.patterns, err = compilePatterns(r.Values, &instructions); err != nil {
					return nil, err
				}
			}
			if compiled = append(compiled, r); countsPeers(r.Operator) {
				d.counting = append(d.counting, r)
			}
		}
		d.clauses = append(d.clauses, newClause(compiled))
	}
	return d, nil
}

var operators = []v1alpha1.NodeOperator{
	v1alpha1.OperatorExists, v1alpha1.OperatorIn, v1alpha1.OperatorLike, v1alpha1.OperatorUnlike,
	v1alpha1.OperatorAbove, v1alpha1.OperatorMaxPods, v1alpha1.OperatorSpread, v1alpha1.OperatorAvoid,
}

func (r *rule) check(c *v1alpha1.Constraints) error {
	switch {
	case !slices.Contains(operators, r.Operator):
		return fmt.Errorf("the operator %.40q is none of %v", r.Operator, operators)
	case r.Operator == v1alpha1.OperatorAvoid:
		if slices.ContainsFunc(r.Values, func(label string) bool { return !strings.Contains(label, "=") }) {
			return errors.New("the values of Avoid must be written key=value")
		}
	case r.Address == (r.Label != ""):
		return fmt.Errorf("%s needs either a label or address", r.Operator)
	case countsPeers(r.Operator) && len(c.Peers) == 0:
		return fmt.Errorf("%s needs peers, the labels of the pods to count", r.Operator)
	}
	return nil
}
