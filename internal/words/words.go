// Package words writes amounts and arguments for people.
package words

import (
	"strconv"
	"strings"
	"unicode"
)

// Count writes a number of things, as in "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Money has two decimals, or as many more as the amount has.
func Money(amount *float64) string {
	if amount == nil {
		return "unknown"
	}
	exact := strconv.FormatFloat(*amount, 'f', -1, 64)
	if _, decimals, _ := strings.Cut(exact, "."); len(decimals) > 2 {
		return exact
	}
	return strconv.FormatFloat(*amount, 'f', 2, 64)
}

// Gibibytes writes a part of some memory, as in "1.5/16Gi".
func Gibibytes(usedMiB, totalMiB int64) string {
	short := func(mib int64) string {
		return strings.TrimSuffix(strconv.FormatFloat(float64(mib)/1024, 'f', 1, 64), ".0")
	}
	return short(usedMiB) + "/" + short(totalMiB) + "Gi"
}

// Shell joins arguments, each quoted if need be, for a command that a person will paste.
func Shell(arguments ...string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		if quoted[i] = argument; argument == "" || strings.ContainsFunc(argument, isSpecial) {
			quoted[i] = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func isSpecial(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+@", r)
}

// Some keeps a list to a line, as in "a, b and 3 more". It names one more item rather than count it.
func Some(items []string, shown int) string {
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:shown], ", ") + " and " + strconv.Itoa(len(items)-shown) + " more"
}
