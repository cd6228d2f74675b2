package policy

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

var (
	volumeCount   = similar(names.NodeVolumeLimits, "which takes a node's limit from its CSI driver")
	nodeCondition = similar(names.TaintToleration, "since a node's conditions are now taints")
)

var predicates = map[string]counterpart{
	"GeneralPredicates":      same(names.NodeResourcesFit, names.NodeName, names.NodePorts, names.NodeAffinity),
	"PodFitsResources":       same(names.NodeResourcesFit),
	"HostName":               same(names.NodeName),
	"PodFitsHostPorts":       same(names.NodePorts),
	"PodFitsPorts":           same(names.NodePorts),
	"MatchNodeSelector":      same(names.NodeAffinity),
	"PodToleratesNodeTaints": same(names.TaintToleration),
	"CheckNodeUnschedulable": same(names.NodeUnschedulable),
	"NoDiskConflict":         same(names.VolumeRestrictions),
	"NoVolumeZoneConflict":   same(names.VolumeZone),
	"CheckVolumeBinding":     same(names.VolumeBinding),
	"MaxCSIVolumeCountPred":  same(names.NodeVolumeLimits),
	"MatchInterPodAffinity":  same(names.InterPodAffinity),
	"EvenPodsSpread":         same(names.PodTopologySpread),

	"MaxEBSVolumeCount":       volumeCount,
	"MaxGCEPDVolumeCount":     volumeCount,
	"MaxAzureDiskVolumeCount": volumeCount,
	"MaxCinderVolumeCount":    volumeCount,

	"CheckNodeCondition":      nodeCondition,
	"CheckNodeMemoryPressure": nodeCondition,
	"CheckNodeDiskPressure":   nodeCondition,
	"CheckNodePIDPressure":    nodeCondition,

	"PodToleratesNodeNoExecuteTaints": similar(names.TaintToleration, "which heeds NoSchedule taints too"),
	"NoVolumeNodeConflict":            similar(names.VolumeBinding, "which binds volumes too"),
	"CheckNodeLabelPresence":          none("without a labelsPresence argument it passed every node"),
	"CheckServiceAffinity":            none("without a serviceAffinity argument it passed every node"),
}

// addPredicates turns off the filters that the list could have named, and does
// not. Newer ones stay on, such as that for resource claims: no Policy decided against them.
func (t *translation) addPredicates(list []predicate) error {
	if list == nil {
		return nil
	}
	off := sets.New[string]()
	for _, c := range predicates {
		off.Insert(c.plugins...)
	}
	off.Delete(names.TaintToleration, names.NodeUnschedulable) // these ran whatever the Policy said
	for i, p := range list {
		plugins, err := t.filtersOf(p)
		if err != nil {
			return fmt.Errorf("predicates[%d]: %w", i, err)
		}
		off.Delete(plugins...)
	}
	if t.labels.AddedAffinity != nil && off.Has(names.NodeAffinity) {
		off.Delete(names.NodeAffinity)
		t.note("pods' node selectors now apply although MatchNodeSelector is not listed, since one plugin checks both them and labelsPresence")
	}
	for _, name := range sets.List(off) {
		points := []*configv1.PluginSet{&t.plugins.PreFilter, &t.plugins.Filter}
		if name == names.VolumeBinding { // its later steps fail without the first
			points = []*configv1.PluginSet{&t.plugins.MultiPoint}
		}
		for _, point := range points {
			point.Disabled = append(point.Disabled, configv1.Plugin{Name: name})
		}
	}
	if len(off) > 0 {
		t.note("these filters are off, since no predicate asks for them: %s; without the list of predicates, all are on", strings.Join(sets.List(off), ", "))
	}
	return nil
}

func (t *translation) filtersOf(p predicate) ([]string, error) {
	presence, affinity := p.Argument.LabelsPresence, p.Argument.ServiceAffinity
	hasArgument := p.Argument != predicateArgument{}
	switch {
	case !hasArgument || len(predicates[p.Name].plugins) > 0:
		return t.lookUp(predicates, "predicate", p.Name, hasArgument)
	case presence != nil && affinity != nil:
		return nil, fmt.Errorf("the predicate %q has two arguments; make a predicate of each", p.Name)
	case affinity != nil:
		t.note("%s (serviceAffinity) has no counterpart: to keep a Service's pods together by %s, give them a podAffinity", p.Name, strings.Join(affinity.Labels, " and "))
	case len(presence.Labels) == 0:
		return nil, fmt.Errorf("the predicate %q lists no labels; name some, or remove it", p.Name)
	default:
		t.requireLabels(presence.Labels, presence.Presence)
		t.note("%s (labelsPresence) becomes a required node affinity that NodeAffinity adds to every pod", p.Name)
	}
	return nil, nil
}

// requireLabels keeps to one term, since a node need match only one of several.
func (t *translation) requireLabels(keys []string, present bool) {
	affinity := t.addedAffinity()
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	}
	term := &affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
	for _, key := range keys {
		term.MatchExpressions = append(term.MatchExpressions, hasLabel(key, present))
	}
}
