package magnum

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/cloud"
)

type flavor struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	CPUs      int    `json:"vcpus"`
	MemoryMiB int64  `json:"ram"`
	DiskGiB   int64  `json:"disk"`
	// Specs is nil until it is read: an old Nova, or its policy, leaves it out of the list.
	Specs extraSpecs `json:"extra_specs"`
}

type flavorPage struct {
	Flavors []flavor `json:"flavors"`
	Links   links    `json:"flavors_links"`
}

func (p flavorPage) items() []flavor { return p.Flavors }
func (p flavorPage) next() string    { return p.Links.next() }

// flavorsLast is how long the list is kept, and so how late a new price can be.
const flavorsLast = 5 * time.Minute

type flavorCache struct {
	flavors []flavor
	expires time.Time
	// sought are the missing flavors for which the list has been read again, which happens once for each.
	sought sets.Set[string]
}

// find takes an id or a name, as Magnum does. Nova's own lookup takes only ids.
func (c *flavorCache) find(key string) *flavor {
	i := slices.IndexFunc(c.flavors, func(f flavor) bool { return f.ID == key })
	if i < 0 {
		i = slices.IndexFunc(c.flavors, func(f flavor) bool { return f.Name == key })
	}
	if i < 0 {
		return nil
	}
	return &c.flavors[i]
}

// Template implements [cloud.Provider].
func (p *Provider) Template(ctx context.Context, name string) (cloud.MachineType, error) {
	group, err := p.group(ctx, name)
	if err != nil {
		return cloud.MachineType{}, err
	}
	cache := &p.flavors
	if time.Now().After(cache.expires) || cache.find(group.Flavor) == nil && !cache.sought.Has(group.Flavor) {
		if err := p.readFlavors(ctx); err != nil {
			return cloud.MachineType{}, err
		}
	}
	found := cache.find(group.Flavor)
	if found == nil {
		cache.sought.Insert(group.Flavor)
		return cloud.MachineType{}, cloud.Errorf(cloud.NotFound, "node group %s has flavor %q, which Nova does not list; it is deleted, or private to other projects", name, group.Flavor)
	}
	if err := p.readSpecs(ctx, found); err != nil {
		return cloud.MachineType{}, err
	}
	return found.machineType(), nil
}

// MachineTypes implements [cloud.Provider].
func (p *Provider) MachineTypes(ctx context.Context) ([]cloud.MachineType, error) {
	if time.Now().After(p.flavors.expires) {
		if err := p.readFlavors(ctx); err != nil {
			return nil, err
		}
	}
	flavors := p.flavors.flavors
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(maxInFlight)
	for i := range flavors {
		readers.Go(func() error { return p.readSpecs(ctx, &flavors[i]) })
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	types := make([]cloud.MachineType, len(flavors))
	for i, flavor := range flavors {
		types[i] = flavor.machineType()
	}
	return types, nil
}

func (p *Provider) readFlavors(ctx context.Context) error {
	flavors, err := list[flavorPage](ctx, p.client, at(nova, "flavors", "detail"), "list the flavors")
	if err != nil {
		return err
	}
	slices.SortFunc(flavors, func(a, b flavor) int { return cmp.Compare(a.Name, b.Name) })
	if time.Now().After(p.flavors.expires) {
		p.flavors = flavorCache{expires: time.Now().Add(flavorsLast), sought: sets.New[string]()}
	}
	p.flavors.flavors = flavors
	return nil
}

func (p *Provider) readSpecs(ctx context.Context, f *flavor) error {
	if f.Specs != nil {
		return nil
	}
	var reply flavor
	err := p.client.call(ctx, nova, "read the extra specs of flavor "+f.Name, func(api *gophercloud.ServiceClient) error {
		// Policy may hide them. A refused login, which is of the same kind to our callers, must still fail.
		if err := read(ctx, api, at(nova, "flavors", f.ID, "os-extra_specs"), &reply); statusOf(err) != http.StatusForbidden {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	if f.Specs = reply.Specs; f.Specs == nil {
		f.Specs = extraSpecs{}
	}
	return nil
}
