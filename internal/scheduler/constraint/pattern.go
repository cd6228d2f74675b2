package constraint

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"strings"
)

const (
	maxPatternBytes = 256
	// maxInstructions is for all of a pod's regular expressions. A thousand IP addresses fit.
	maxInstructions = 20_000
)

// unicodeClass finds what makes few instructions but is slow to parse, since it goes through Unicode's tables.
var unicodeClass = regexp.MustCompile(`(?s)\\[pP]|\\x\{|\(\?[msU]*i.*[[:^ascii:]]`)

// pattern is a glob, a regular expression or both: whichever its text is valid as.
type pattern struct {
	glob       string
	expression *regexp.Regexp
}

func compilePatterns(texts []string, instructions *int) (patterns []pattern, _ error) {
	for _, text := range texts {
		if len(text) > maxPatternBytes {
			return nil, fmt.Errorf("the pattern %.40q... is longer than %d bytes; make a set of shorter ones", text, maxPatternBytes)
		}
		if unicodeClass.MatchString(text) {
			return nil, fmt.Errorf("the pattern %.40q has a class of Unicode, and labels and addresses are ASCII; use one such as [a-z]", text)
		}
		size := len(text) + 1
		if parsed, err := syntax.Parse(text, syntax.Perl); err == nil {
			if program, err := syntax.Compile(parsed.Simplify()); err == nil {
				size = max(size, len(program.Inst))
			}
		}
		if *instructions += size; *instructions > maxInstructions {
			return nil, errors.New("the patterns are too many or too complex; label the nodes, and ask for the label")
		}
		expression, _ := regexp.Compile(text) // "*-gpu" is a glob alone
		patterns = append(patterns, pattern{strings.ReplaceAll(text, "[!", "[^"), expression})
	}
	return patterns, nil
}

func (p pattern) matches(value string) bool {
	matched, _ := path.Match(p.glob, value) // "[a-]" is a regular expression alone
	return matched || p.expression != nil && p.expression.MatchString(value)
}
