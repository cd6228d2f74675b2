package magnum

import (
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/clusters"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/cloud"
)

// Resize implements [cloud.Provider]. A group that has the new size already is
// left alone, and the error is its failure if it has one.
func (p *Provider) Resize(ctx context.Context, request cloud.Resize) error {
	if err := checkNames(request); err != nil {
		return err
	}
	group, err := p.group(ctx, request.Group)
	if err != nil {
		return err
	}
	before, err := p.observe(ctx, group)
	if err != nil {
		return err
	}
	switch now := p.describe(before.group); {
	case now.Size == request.To && now.Failure != nil:
		return now.Failure
	case now.Size == request.To:
		return nil
	case now.Size != request.From:
		return cloud.Errorf(cloud.Changed, "node group %s has size %d, not %d: something else has resized it", now.Name, now.Size, request.From)
	case before.cluster.frozen() != "":
		return refuse(request, "%s", before.cluster.frozen())
	case now.State == cloud.GroupUnusable:
		return refuse(request, "it is %s", p.client.quote(string(before.group.Status)))
	case request.To == 0 && !p.client.allowsZero():
		return refuse(request, "an empty group needs version %s of Magnum's API, and this cloud has %s", versionSizeZero, versionNodeGroups)
	}
	if len(request.Remove) > 0 {
		if err := p.checkMembers(ctx, request); err != nil {
			return err
		}
	}
	sleep(ctx, before.untilDistinct())

	// Without a group, Magnum would resize the default one.
	options := clusters.ResizeOpts{NodeGroup: group.UUID, NodeCount: &request.To, NodesToRemove: request.Remove}
	if err := p.client.call(ctx, magnum, "resize node group "+group.Name, func(api *gophercloud.ServiceClient) error {
		return clusters.Resize(ctx, api, p.cluster, options).Err
	}); err != nil {
		return err
	}
	return p.confirm(ctx, request, before)
}

func refuse(request cloud.Resize, format string, args ...any) error {
	return cloud.Errorf(cloud.Refused, "node group %s is not resized from %d to %d: "+format, append([]any{request.Group, request.From, request.To}, args...)...)
}

// checkNames does what Magnum does not. For each name that is missing, the driver would choose a server itself.
func checkNames(request cloud.Resize) error {
	switch want := max(0, request.From-request.To); {
	case request.From < 0 || request.To < 0:
		return refuse(request, "a size is negative")
	case len(request.Remove) != want:
		return refuse(request, "that takes the names of %d servers, and there are %d", want, len(request.Remove))
	case slices.ContainsFunc(request.Remove, func(id string) bool { return strings.TrimSpace(id) == "" }):
		return refuse(request, "a server's name is empty")
	case sets.New(request.Remove...).Len() != want:
		return refuse(request, "a server is named twice")
	}
	return nil
}

// checkMembers makes sure that the named servers are the ones that will go. A
// driver skips a name that it does not know, and removes another server instead.
func (p *Provider) checkMembers(ctx context.Context, request cloud.Resize) error {
	if p.driver() == helmDriver {
		return refuse(request, ignoresNames)
	}
	members, err := p.Instances(ctx, request.Group)
	if cloud.KindOf(err) == cloud.Unsupported {
		return nil
	} else if err != nil {
		return err
	}
	for _, id := range request.Remove {
		if !p.listed[request.Group].Has(id) {
			return refuse(request, "%s is not one of its servers", quote(id, nil))
		}
	}
	// Heat would drop the surplus too. Nova's list cannot show this, as it includes servers that are being drained.
	if p.driver() == heatDriver && len(members) > request.From {
		return cloud.Errorf(cloud.Changed, "node group %s has size %d, but its Heat stack has %d members", request.Group, request.From, len(members))
	}
	return nil
}

// observe reads a group and its cluster, in the time of one round trip.
func (p *Provider) observe(ctx context.Context, group nodeGroup) (seen observation, err error) {
	readers, ctx := errgroup.WithContext(ctx)
	readers.Go(func() (err error) { seen.group, err = p.readGroup(ctx, group); return err })
	readers.Go(func() (err error) { seen.cluster, err = p.readCluster(ctx); return err })
	err = readers.Wait()
	return seen, err
}
