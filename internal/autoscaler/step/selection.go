package step

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/cloud"
)

// Selection says which of the cloud's groups are managed. It has one of its two lists.
type Selection struct {
	Named []NamedGroup
	// Roles selects the groups that have one of them, and a maximum.
	Roles []string
}

// NamedGroup is a group by name or id, with its limits.
type NamedGroup struct {
	Name     string
	Min, Max int
}

// Is reports whether the cloud's group is the one meant.
func (n NamedGroup) Is(group cloud.Group) bool { return n.Name == group.Name || n.Name == group.ID }

// Of returns the groups that are managed.
func (s Selection) Of(groups []cloud.Group) []cloud.Group {
	return slices.DeleteFunc(slices.Clone(groups), func(group cloud.Group) bool {
		return s.named(group) == nil && (group.Max == nil || !slices.Contains(s.Roles, group.Role))
	})
}

func (s Selection) named(group cloud.Group) *NamedGroup {
	if i := slices.IndexFunc(s.Named, func(n NamedGroup) bool { return n.Is(group) }); i >= 0 {
		return &s.Named[i]
	}
	return nil
}

// limits are those of the spec, or else of the flags, within those of the
// cloud, which would refuse to pass its own. The group is a managed one.
func (s Selection) limits(group cloud.Group, spec v1alpha1.NodeGroupSpec) (least, most int) {
	given := cmp.Or(s.named(group), &NamedGroup{Min: group.Min, Max: ptr.Deref(group.Max, 0)})
	least, most = int(ptr.Deref(spec.MinSize, int32(given.Min))), int(ptr.Deref(spec.MaxSize, int32(given.Max)))
	most = max(min(most, ptr.Deref(group.Max, most)), group.Min)
	return min(max(least, group.Min), most), most
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// ObjectName is the name of the NodeGroup for a group of the cloud's. It is fit to be a label's value too.
func ObjectName(cloudName string) string {
	if len(validation.IsDNS1123Subdomain(cloudName))+len(validation.IsValidLabelValue(cloudName)) == 0 {
		return cloudName
	}
	// The hash keeps GPU_a and gpu-A apart.
	const room = validation.LabelValueMaxLength - len("-abcdef")
	stem := notInNames.ReplaceAllString(strings.ToLower(cloudName), "-")
	hash := sha256.Sum256([]byte(cloudName))
	return fmt.Sprintf("%s-%x", cmp.Or(strings.Trim(stem[:min(len(stem), room)], "-"), "group"), hash[:3])
}
