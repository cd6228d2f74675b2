package why

import (
	"fmt"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// remedy removes the obstacle that the refusal names. Another may lie behind it.
func remedy(refusal *whatif.Refusal) string {
	r := refusal.Nearest
	if r == nil {
		if len(refusal.Nodes) == 0 {
			return "Add a node."
		}
		return "Add a node that the pod's rules allow, or change its selector, affinity, tolerations or volumes."
	}
	short, card := r.Need-r.Have, fmt.Sprintf("%s #%d", r.Node, r.Card)
	free := func(amount, of, left string) string {
		if r.Have <= 0 {
			return fmt.Sprintf("Free %s of %s, or add a node.", amount, of)
		}
		return fmt.Sprintf("Free another %s of %s, ask for no more than %s, or add a node.", amount, of, left)
	}
	switch r.Reason {
	case placement.CardCompute:
		return free(fmt.Sprint(short, "%"), card, fmt.Sprint(r.Have, "%"))
	case placement.CardMemory:
		return free(placement.FormatMiB(short), card, placement.FormatMiB(r.Have))
	case placement.CPU:
		return free(placement.SharedPool.Format(short), r.Node, placement.SharedPool.Format(r.Have))
	case placement.Memory:
		return free(placement.FormatBytesUp(short), r.Node+"'s memory", placement.FormatBytesDown(r.Have))
	case placement.PoolTaken:
		return free(r.Ask.Kind.Format(short), "the pool "+r.Ask.Pool+" on "+r.Node, r.Ask.Kind.Format(r.Have))
	case placement.OverQuota:
		return fmt.Sprintf("Raise GPUQuota %s to %s %s cards, or end other pods of the namespace.", r.Quota.Name, r.Standing.Used+placement.Amount(r.Need), r.Standing.Model)
	case placement.ForbiddenModel, placement.ForbiddenPool:
		return fmt.Sprintf("Allow more in GPUQuota %s, or add a node that it allows.", r.Quota.Name)
	case placement.RoomBeyondQuota:
		return "Raise the GPUQuota, or free a card that it allows."
	case placement.NoCards, placement.PluginsCards:
		return "Hand a node's cards to Stowage with `stowage node adopt`, or add a node that has some."
	case placement.NoPool, placement.PoolTooSmall:
		return "Give a node enough of the pool " + r.Ask.Pool + " in a CPUProfile, or change the request."
	case placement.NeverAligned, placement.NotAligned:
		return fmt.Sprintf("Set the annotation %s to %s, or add a node that has the room on one NUMA node.", v1alpha1.AnnotationNUMA, v1alpha1.NUMAPreferred)
	case placement.UnhealthyCards:
		return "Mend the cards of " + r.Node + ", which `stowage doctor` names, or add a node."
	case placement.TwoSharedPools, placement.SearchLimit:
		return "Change the pod's request."
	}
	if r.Reason.Permanent() {
		return "No node would do even if it were empty: add one that has what the pod asks for, or change the request."
	}
	return "Free cards on " + r.Node + ", or add a node."
}
