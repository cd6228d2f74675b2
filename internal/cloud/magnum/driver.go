package magnum

import "regexp"

// driver is what builds a cluster behind Magnum's API.
type driver uint8

const (
	unknownDriver driver = iota
	heatDriver
	clusterAPIDriver
	helmDriver
)

const ignoresNames = "the cluster's driver, magnum-capi-helm, ignores which servers a resize names, and might remove a busy one"

var (
	uuidPattern    = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	clusterAPIName = regexp.MustCompile(`^kube-[a-z0-9]{5}$`)
	helmRelease    = regexp.MustCompile(`^[a-z0-9-]+-[a-z0-9]{12}$`)
)

// driverOf goes by a cluster's stack_id. The API does not name the driver, but each fills that field in its own way.
func driverOf(stack string) driver {
	switch {
	case uuidPattern.MatchString(stack):
		return heatDriver
	case clusterAPIName.MatchString(stack):
		return clusterAPIDriver
	case helmRelease.MatchString(stack):
		return helmDriver
	}
	return unknownDriver
}

func (p *Provider) driver() driver {
	if known := driverOf(p.stack); known != unknownDriver || !p.sawHelmNode {
		return known
	}
	return helmDriver
}
