package autoscaler

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/request"
)

// The flags with a syntax of their own. None has a default, and each one's Type is that syntax.
type (
	namedGroups struct{ to *[]step.NamedGroup }
	roles       struct{ to *[]string }
	total       struct{ to **cloud.Range }
	gpuTotals   struct{ to *[]cloud.GPULimit }
)

func (namedGroups) String() string { return "" }
func (namedGroups) Type() string   { return "min:max:name" }

func (v namedGroups) Set(text string) error {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) < 3 || parts[2] == "" {
		return errors.New("give min:max:name, such as 0:4:gpu")
	}
	if slices.ContainsFunc(*v.to, func(other step.NamedGroup) bool { return other.Name == parts[2] }) {
		return fmt.Errorf("the group %s is given twice", parts[2])
	}
	sizes, err := parseRange(parts[0], parts[1])
	*v.to = append(*v.to, step.NamedGroup{Name: parts[2], Min: int(sizes.Min), Max: int(sizes.Max)})
	return err
}

func (roles) String() string { return "" }
func (roles) Type() string   { return providerName + ":role=a,b" }

func (v roles) Set(text string) error {
	list, ok := strings.CutPrefix(text, providerName+":role=")
	for role := range strings.SplitSeq(list, ",") {
		switch role = strings.TrimSpace(role); {
		case !ok || role == "":
			return errors.New("give magnum:role= and one or more roles, such as magnum:role=worker,gpu")
		case role == "master":
			return errors.New("the control plane is never scaled; leave out the role master")
		}
		*v.to = append(*v.to, role)
	}
	return nil
}

func (total) String() string { return "" }
func (total) Type() string   { return "min:max" }

func (v total) Set(text string) error {
	least, most, ok := strings.Cut(text, ":")
	if !ok {
		return errors.New("give min:max, such as 0:512")
	}
	amounts, err := parseRange(least, most)
	*v.to = &amounts
	return err
}

func (gpuTotals) String() string { return "" }
func (gpuTotals) Type() string   { return "model:min:max" }

func (v gpuTotals) Set(text string) error {
	parts := strings.Split(text, ":")
	model := request.Model(parts[0])
	if len(parts) != 3 || model == "" {
		return errors.New("give model:min:max, such as T4:0:16")
	}
	cards, err := parseRange(parts[1], parts[2])
	*v.to = append(*v.to, cloud.GPULimit{Model: model, Range: cards})
	return err
}

func parseRange(least, most string) (cloud.Range, error) {
	var ends [2]int64
	for i, text := range []string{least, most} {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return cloud.Range{}, fmt.Errorf("%q is not a whole number from 0 to 2 billion", text)
		}
		ends[i] = int64(number)
	}
	if ends[0] > ends[1] {
		return cloud.Range{}, fmt.Errorf("the minimum, %d, is above the maximum, %d", ends[0], ends[1])
	}
	return cloud.Range{Min: ends[0], Max: ends[1]}, nil
}
