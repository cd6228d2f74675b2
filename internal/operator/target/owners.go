package target

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// OwnerName names an Installation of the cluster with that UID.
func OwnerName(home types.UID, installation client.ObjectKey) string {
	return path.Join(string(home), installation.Namespace, installation.Name)
}

// DescribeOwner puts an owner's name into words.
func DescribeOwner(owner string) string {
	home, key, _ := strings.Cut(owner, "/")
	return fmt.Sprintf("the Installation %s (of the cluster whose kube-system has the UID %s)", key, home)
}

func ownerOf(obj metav1.Object) string { return obj.GetAnnotations()[v1alpha1.AnnotationInstallation] }

// isUnclaimed is for an object of Stowage's that was applied without an Installation.
func isUnclaimed(obj metav1.Object) bool {
	return ownerOf(obj) == "" && slices.Contains([]string{manifests.PartOfStowage, manifests.PartOfOperator}, obj.GetLabels()[manifests.LabelPartOf])
}

// Owners returns the Installations that keep any of the objects. There should be at most one.
func (s Survey) Owners() (owners []string) {
	for _, ref := range s.refs() {
		if owner := ownerOf(s[ref]); owner != "" && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners
}

// Conflicts describes which of the objects exist, and are not ours to write. It is empty if none.
func (c *Cluster) Conflicts(ctx context.Context, survey Survey, objects []client.Object) (string, error) {
	var foreign []string
	for _, obj := range objects {
		ref := RefOf(obj)
		if err := c.lookUp(ctx, survey, ref); err != nil {
			return "", err
		}
		switch live := survey[ref]; {
		case live != nil && ref.Kind == namespaceKind && !isUnclaimed(live) && cmp.Or(live.Labels[manifests.LabelPodSecurity], manifests.Privileged) != manifests.Privileged:
			foreign = append(foreign, fmt.Sprintf("the label %s=%s of the %s", manifests.LabelPodSecurity, live.Labels[manifests.LabelPodSecurity], ref))
		case live == nil || ref.holdsUsersData() || isUnclaimed(live):
		case ownerOf(live) == "":
			foreign = append(foreign, ref.String())
		case ownerOf(live) != c.Owner:
			return "Stowage in this cluster is kept by " + DescribeOwner(ownerOf(live)), nil
		}
	}
	if webhook, err := c.webhook(ctx); err != nil {
		return "", err
	} else if webhook != nil && !isOurWebhook(webhook) {
		foreign = append(foreign, webhookRef.String())
	}
	if len(foreign) == 0 {
		return "", nil
	}
	return "These are in Stowage's way, and are not its own: " + sampleOf(foreign).describe(), nil
}
