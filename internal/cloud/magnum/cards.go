package magnum

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// card is what a name that an operator has invented says of a GPU.
type card struct {
	model string
	// leastGiB is the smallest memory that the model is sold with. statedGiB is 0 unless the name gives one.
	leastGiB, statedGiB int64
}

func (c card) memoryMiB() int64 { return cmp.Or(c.statedGiB, c.leastGiB) << 10 }

// knownCards are keyed by the word that names them. A model is spelled as an
// inventory has it, up to the part that its variants share.
var knownCards = map[string]card{
	"p4":    {model: "P4", leastGiB: 8},
	"p40":   {model: "P40", leastGiB: 24},
	"p100":  {model: "P100", leastGiB: 12},
	"v100":  {model: "V100", leastGiB: 16},
	"v100s": {model: "V100S", leastGiB: 32},
	"t4":    {model: "T4", leastGiB: 16},
	"a2":    {model: "A2", leastGiB: 16},
	"a10":   {model: "A10", leastGiB: 24},
	"a10g":  {model: "A10G", leastGiB: 24},
	"a16":   {model: "A16", leastGiB: 16},
	"a30":   {model: "A30", leastGiB: 24},
	"a40":   {model: "A40", leastGiB: 48},
	"a100":  {model: "A100", leastGiB: 40},
	"a800":  {model: "A800", leastGiB: 40},
	"l4":    {model: "L4", leastGiB: 24},
	"l20":   {model: "L20", leastGiB: 48},
	"l40":   {model: "L40", leastGiB: 48},
	"l40s":  {model: "L40S", leastGiB: 48},
	"h20":   {model: "H20", leastGiB: 96},
	"h100":  {model: "H100", leastGiB: 80},
	"h800":  {model: "H800", leastGiB: 80},
	"h200":  {model: "H200", leastGiB: 141},
	"b200":  {model: "B200", leastGiB: 180},
	"a4000": {model: "RTX-A4000", leastGiB: 16},
	"a5000": {model: "RTX-A5000", leastGiB: 24},
	"a6000": {model: "RTX-A6000", leastGiB: 48},
	"3090":  {model: "GeForce-RTX-3090", leastGiB: 24},
	"4090":  {model: "GeForce-RTX-4090", leastGiB: 24},
}

var (
	// brand may be written against the model, as in teslaT4.
	brand = regexp.MustCompile(`nvidia|tesla|geforce|rtx|v?gpu`)
	// size is 80g or 80gb, or the 8q or 10c of a vGPU profile.
	size = regexp.MustCompile(`^([1-9][0-9]{0,2})(g|gb|gi|gib|q|c)$`)
	// notCards mark a card's companions, and other things with the same short names.
	notCards = []string{"audio", "snd", "hda", "usb", "nvswitch", "nvlink", "nic", "net", "chelsio", "fpga", "arria", "nvme", "baremetal"}
)

// recognize finds a model among the words of a PCI alias, a trait or a resource class.
func recognize(name string) (found card, ok bool) {
	var stated int64
	for _, word := range notAlphanumeric.Split(brand.ReplaceAllString(strings.ToLower(name), "-"), -1) {
		if slices.Contains(notCards, word) {
			return card{}, false
		}
		if known, is := knownCards[word]; is && !ok {
			found, ok = known, true
		} else if match := size.FindStringSubmatch(word); match != nil {
			stated, _ = strconv.ParseInt(match[1], 10, 64) // The last counts, as in the MIG profile 1g.5gb.
		}
	}
	if ok {
		found.statedGiB = stated
	}
	return found, ok
}
