package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	kubescheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"stowage.dev/stowage/internal/agent"
	"stowage.dev/stowage/internal/cli"
	"stowage.dev/stowage/internal/control"
	"stowage.dev/stowage/internal/version"
)

const cliIntroduction = "This is what `--help` prints, less the flags that the scheduler has from kube-scheduler. Each program has `--version`,\n" +
	"and `stowage completion SHELL` prints a script for bash, zsh, fish or PowerShell."

var flagHeader = row("Flag", "Default", "Meaning")

func cliReference() (p page) {
	programs := []*cobra.Command{cli.New(), control.New(), agent.New()}
	var index []string
	for _, program := range programs {
		for _, cmd := range commandsOf(program) {
			index = append(index, row(sectionLink(code(cmd.CommandPath()), cmd.CommandPath()), plain(cmd.Short)))
		}
	}
	p.add("# Command reference", cliIntroduction, table(row("Command", "Does"), index))
	for _, program := range programs {
		p.addProgram(program)
	}
	return p
}

func commandsOf(parent *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{parent}
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, commandsOf(child)...)
		}
	}
	return all
}

func (p *page) addProgram(program *cobra.Command) {
	commands := commandsOf(program)
	flags, uses := map[*cobra.Command][]flag{}, map[flag]int{}
	// A flag that most of the commands have, word for word, is described once.
	commonFrom := max(2, len(commands)/2+1)
	var common []string
	for _, cmd := range commands {
		flags[cmd] = flagsOf(cmd)
		for _, f := range flags[cmd] {
			if uses[f]++; uses[f] == commonFrom {
				common = append(common, f.row)
			}
		}
	}

	for _, cmd := range commands {
		var rows, shared []string
		for _, f := range flags[cmd] {
			if uses[f] < commonFrom {
				rows = append(rows, f.row)
			} else {
				shared = append(shared, code(f.name))
			}
		}
		p.addCommand(cmd)
		p.add(table(flagHeader, rows))
		if len(shared) > 0 {
			p.add(sectionLink("Common flags", program.Name()) + ": " + strings.Join(shared, ", ") + ".")
		}
		if cmd == program && len(common) > 0 {
			p.add("Most of its commands have these flags:", table(flagHeader, common))
		}
	}
}

func (p *page) addCommand(cmd *cobra.Command) {
	heading := "## "
	if cmd.HasParent() {
		heading = "### "
	}
	p.add(heading+cmd.CommandPath(), plain(cmd.Short)+".")
	if cmd.Runnable() && !cmd.HasAvailableSubCommands() {
		p.add(listing(cmd.UseLine()))
	}
	p.add(plain(cmd.Long))
	if cmd.HasExample() {
		p.add("For example:", listing(strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n"))))
	}
}

type flag struct{ name, row string }

// flagsOf leaves out those that the scheduler has from kube-scheduler, which are dozens.
func flagsOf(cmd *cobra.Command) (flags []flag) {
	inherited := &pflag.FlagSet{}
	if cmd.Name() == "scheduler" {
		inherited = kubescheduler.NewSchedulerCommand().Flags()
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && inherited.Lookup(f.Name) == nil {
			flags = append(flags, describeFlag(f))
		}
	})
	return flags
}

// ownVersion depends on how this program was built, so it must not reach the page.
var ownVersion = regexp.MustCompile(`\b` + regexp.QuoteMeta(version.Tag()) + `\b`)

func describeFlag(f *pflag.Flag) flag {
	name := "--" + f.Name
	kind, usage := pflag.UnquoteUsage(f)
	synopsis := strings.TrimSpace(name + " " + kind)
	if f.Shorthand != "" {
		synopsis = "-" + f.Shorthand + ", " + synopsis
	}
	var value string
	if !slices.Contains([]string{"", "[]", "false"}, f.DefValue) && !strings.Contains(usage, "(default") {
		value = code(f.DefValue)
	}
	return flag{name, ownVersion.ReplaceAllString(row(code(synopsis), value, plain(usage)), "VERSION")}
}
