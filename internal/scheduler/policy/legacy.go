package policy

import (
	"time"

	configv1 "k8s.io/kube-scheduler/config/v1"
)

// legacyPolicy is the format that Kubernetes no longer has types for.
// A nil list asks for the defaults, and an empty one for nothing.
type legacyPolicy struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`

	Predicates                     []predicate `json:"predicates"`
	Priorities                     []priority  `json:"priorities"`
	Extenders                      []extender  `json:"extenders"`
	HardPodAffinitySymmetricWeight int32       `json:"hardPodAffinitySymmetricWeight"`
	AlwaysCheckAllPredicates       bool        `json:"alwaysCheckAllPredicates"`
}

// predicate is built in, or has an argument and any name.
type predicate struct {
	Name     string            `json:"name"`
	Argument predicateArgument `json:"argument"`
}

type predicateArgument struct {
	LabelsPresence *struct {
		Labels   []string `json:"labels"`
		Presence bool     `json:"presence"`
	} `json:"labelsPresence"`
	ServiceAffinity *struct {
		Labels []string `json:"labels"`
	} `json:"serviceAffinity"`
}

// priority is built in, or has an argument and any name.
type priority struct {
	Name     string           `json:"name"`
	Weight   int64            `json:"weight"`
	Argument priorityArgument `json:"argument"`
}

type priorityArgument struct {
	LabelPreference *struct {
		Label    string `json:"label"`
		Presence bool   `json:"presence"`
	} `json:"labelPreference"`
	ServiceAntiAffinity *struct {
		Label string `json:"label"`
	} `json:"serviceAntiAffinity"`
	Ratio *struct {
		Shape     []configv1.UtilizationShapePoint `json:"shape"`
		Resources []configv1.ResourceSpec          `json:"resources"`
	} `json:"requestedToCapacityRatioArguments"`
}

// extender differs from today's in two fields. The third difference, enableHttps, is one of case.
type extender struct {
	configv1.Extender
	HTTPTimeout time.Duration `json:"httpTimeout"`
	// APIVersion was never read, but many Policies have it.
	APIVersion string `json:"apiVersion"`
}
