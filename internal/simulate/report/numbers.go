package report

import (
	"math"
	"strconv"
	"strings"
	"time"

	"stowage.dev/stowage/internal/words"
)

// grouped puts commas between the thousands of the number that a text starts with.
func grouped(text string) string {
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	for at := digits - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func fixed(value float64, decimals int) string {
	return grouped(strconv.FormatFloat(value, 'f', decimals, 64))
}

func whole(n int) string { return grouped(strconv.Itoa(n)) }

// amount has the two decimals of the command's own output.
func amount(value float64) string { return fixed(value, 2) }

// brief drops the decimals that a large or a whole amount does not need.
func brief(value float64) string {
	if value >= 1000 {
		return fixed(value, 0)
	}
	return strings.TrimSuffix(strings.TrimRight(amount(value), "0"), ".")
}

func percent(value float64) string { return amount(value) + "%" }

func count(n int, noun string) string { return grouped(words.Count(n, noun)) }

// money rounds first, or a sum would show all its noise.
func money(value float64) string {
	cents, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', 2, 64), 64) // it was a number a moment ago
	return grouped(words.Money(&cents))
}

// wait drops the zeros at the end of "5m0s" and "2h0m0s".
func wait(seconds float64) string {
	text := (time.Duration(math.Round(seconds)) * time.Second).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}
