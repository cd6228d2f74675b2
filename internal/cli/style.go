package cli

import (
	"io"
	"os"
	"strings"

	"stowage.dev/stowage/api/v1alpha1"
)

type style struct{ colour, wide bool }

func styleFor(w io.Writer, f format) style {
	return style{colour: isTerminal(w) && os.Getenv("NO_COLOR") == "", wide: f == formatWide}
}

// fills tell neighbouring pods apart, with or without colour.
var fills = []string{"█", "▓", "▒"}

const (
	unlistedFill = "░"
	freeFill     = "·"
)

// bar draws the listed parts of what is used, then the rest of it, then what is free.
func bar(width int, total, used int64, parts []int64) string {
	var cells []string
	extend := func(upTo int64, fill string) {
		// Round up, so that the smallest share shows, but show a card as full only when it is.
		n := int((min(upTo, total)*int64(width) + total - 1) / max(1, total))
		if upTo < total {
			n = min(n, width-1)
		}
		for len(cells) < n {
			cells = append(cells, fill)
		}
	}
	var sum int64
	for i, part := range parts {
		sum += part
		extend(sum, fills[i%len(fills)])
	}
	extend(used, unlistedFill)
	extend(total, freeFill)
	return strings.Join(cells, "")
}

// paint colours the fills. It comes after aligning, since escapes take no room.
func (s style) paint(text string) string {
	if !s.colour {
		return text
	}
	var pairs []string
	for i, colour := range []string{"36", "33", "35"} {
		pairs = append(pairs, fills[i], "\x1b["+colour+"m"+fills[i]+"\x1b[0m")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

var phaseColours = map[v1alpha1.RolloutPhase]string{
	v1alpha1.PhaseRunning: "32", v1alpha1.PhasePaused: "33", v1alpha1.PhaseBlocked: "31", v1alpha1.PhaseFailed: "31",
}

// phase colours the text if it begins with the phase.
func (s style) phase(text string, phase v1alpha1.RolloutPhase) string {
	if colour, ok := phaseColours[phase]; ok && s.colour && strings.HasPrefix(text, string(phase)) {
		return "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	return text
}
