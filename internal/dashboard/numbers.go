package dashboard

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"

	"stowage.dev/stowage/internal/placement"
)

var english = message.NewPrinter(language.English)

func decimal(n int) string { return english.Sprint(number.Decimal(n)) }

// cards takes hundredths of a card, and drops the decimals that a large amount does not need.
func cards(percent int64) string {
	decimals := 2
	if percent >= 100*placement.WholeCard {
		decimals = 0
	}
	return english.Sprint(number.Decimal(float64(percent)/placement.WholeCard, number.MaxFractionDigits(decimals)))
}

func money(amount float64) string { return english.Sprint(number.Decimal(amount, number.Scale(2))) }
