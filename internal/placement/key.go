package placement

import (
	"encoding/binary"
	"strconv"
)

// Key is equal for demands that fit the same nodes in the same ways.
func (d *Demand) Key() string {
	key := appendInts(make([]byte, 0, 64), d.MilliCPU, d.MemoryBytes, int64(len(d.Containers)))
	var most Amount
	for _, c := range d.Containers {
		key = appendInts(key, int64(c.Role), int64(c.Share.Cards), c.Share.Percent, c.Share.MemoryMiB, c.Share.MemoryPercent)
		key = strconv.AppendBool(key, c.Share.Uncapped)
		most += Amount(c.Share.Cards) * OneCard
	}
	key = appendInts(key, int64(d.Alignment), int64(len(d.Pinned)))
	for _, c := range d.Pinned {
		key = appendInts(key, int64(c.Role), int64(d.carded(c.Name)), int64(len(c.Asks)))
		for _, ask := range c.Asks {
			key = appendInts(appendString(key, ask.Pool), int64(ask.Kind), ask.Amount)
		}
	}
	return string(d.Allowance.appendKey(strconv.AppendBool(d.appendKey(key), d.ByCount), most))
}

func appendInts(key []byte, values ...int64) []byte {
	for _, v := range values {
		key = binary.AppendVarint(key, v)
	}
	return key
}

func appendString(key []byte, s string) []byte {
	return append(appendInts(key, int64(len(s))), s...)
}

func appendStrings(key []byte, list []string) []byte {
	key = appendInts(key, int64(len(list)))
	for _, s := range list {
		key = appendString(key, s)
	}
	return key
}

// key is equal for nodes that no pod could tell apart, given sorted cards.
func (n *Node) key() string {
	key := appendInts(make([]byte, 0, 160), n.Allocatable.MilliCPU, n.Allocatable.MemoryBytes, n.Free.MilliCPU, n.Free.MemoryBytes)
	key = strconv.AppendBool(appendString(key, n.Pool), n.Plugin.Present)
	key = appendInts(appendString(key, n.Plugin.Model), n.Plugin.Cards, n.Plugin.Taken)
	key = n.CPUPools.appendKey(key)
	for i := range n.Cards {
		card := &n.Cards[i]
		key = appendInts(appendString(key, card.Model), card.MemoryMiB, card.Booked.Percent, card.Booked.MemoryMiB)
		if key = strconv.AppendBool(key, card.Healthy); len(n.CPUPools) > 0 {
			key = appendInts(key, int64(card.NUMA))
		}
	}
	return string(key)
}
