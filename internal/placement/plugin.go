package placement

// UnknownModel is the model of a device plugin's cards where nothing names it.
const UnknownModel = "unknown"

// Plugin is a device plugin that has a node's cards. It hands them out itself,
// so the engine only counts them.
type Plugin struct {
	Present bool
	Model   string
	// Cards is how many it offers by count, and Taken how many of those are in use.
	Cards, Taken int64
}

// pluginCharge is how many cards the pod takes from a device plugin.
func (d *Demand) pluginCharge() Amount { return PeakCharge(d.Containers, 0) }

// checkPlugin is [CheckCards] for a node with a device plugin.
func checkPlugin(n *Node, d *Demand) *Refusal {
	p, charge := &n.Plugin, d.pluginCharge()
	need := int64(charge / OneCard)
	refusal := &Refusal{Node: n.Name, Container: Container{Share: Share{Cards: int(need)}}, Models: d.wanted()}
	switch {
	case !d.ByCount || d.namesCards() || p.Cards == 0:
		refusal.Reason, refusal.Container.Share = PluginsCards, d.Containers[0].Share
	case !d.acceptsModel(p.Model):
		refusal.Reason = WrongModel
	case p.Cards < need:
		refusal.Reason, refusal.Need, refusal.Have = TooFewCards, need, p.Cards
	default:
		if over := d.Allowance.Check(n.Pool, Usage{{p.Model, charge}}); over != nil {
			over.Node = n.Name
			return over
		}
		if p.Taken+need <= p.Cards {
			return nil
		}
		refusal.Reason, refusal.Need, refusal.Have = PluginsCardsTaken, need, max(0, p.Cards-p.Taken)
	}
	return refusal
}
