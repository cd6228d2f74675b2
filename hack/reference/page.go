package main

import "strings"

// page is Markdown, as its headings, paragraphs, listings and tables.
type page []string

func (p page) String() string { return strings.Join(p, "\n\n") + "\n" }

// add leaves out blocks that are empty.
func (p *page) add(blocks ...string) {
	for _, block := range blocks {
		if block != "" {
			*p = append(*p, block)
		}
	}
}

// table is empty if it has no rows.
func table(header string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	rule := strings.Repeat("|---", strings.Count(header, " | ")+1) + "|"
	return strings.Join(append([]string{header, rule}, rows...), "\n")
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(oneLine(cell), "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func listing(text string) string { return "```sh\n" + text + "\n```" }

// plain keeps text that was written for a terminal from being read as Markdown.
var plain = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`, "~", `\~`).Replace

func code(text string) string { return "`" + text + "`" }

func sectionLink(text, heading string) string {
	return "[" + text + "](#" + strings.ToLower(strings.ReplaceAll(heading, " ", "-")) + ")"
}
