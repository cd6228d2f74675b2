package magnum

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/cloud"
)

// Instances implements [cloud.Provider].
func (p *Provider) Instances(ctx context.Context, name string) (instances []cloud.Instance, err error) {
	group, err := p.group(ctx, name)
	if err != nil {
		return nil, err
	}
	switch driver := p.driver(); {
	case driver == heatDriver && group.Stack != "":
		instances, err = p.stackMembers(ctx, group)
	case driver == clusterAPIDriver:
		instances, err = p.serversByName(ctx, group)
	default:
		err = cloud.Errorf(cloud.Unsupported, "cannot list the servers of node group %s: it has neither a Heat stack nor the names of magnum-cluster-api", name)
	}
	if err != nil {
		return nil, err
	}
	p.listed[name] = sets.New[string]()
	for _, instance := range instances {
		p.listed[name].Insert(instance.ID)
	}
	return instances, nil
}
