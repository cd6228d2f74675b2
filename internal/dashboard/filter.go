package dashboard

import (
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/occupancy"
)

// filter narrows a view. An empty field lets everything through.
type filter struct {
	Namespace, Model, Group string
	// Name is a part of one, in lower case. Node is one node's whole name.
	Name, Node string
	// Choices are the view's menus.
	Choices []choice
}

type choice struct {
	Label, Parameter, Chosen string
	Values                   []string
}

func filterOf(query url.Values) filter {
	return filter{
		Namespace: query.Get("namespace"), Model: query.Get("model"), Group: query.Get("group"),
		Name: strings.ToLower(strings.TrimSpace(query.Get("name"))), Node: query.Get("node"),
	}
}

// IsSet reports whether anything may be left out.
func (f filter) IsSet() bool { return f.Namespace+f.Model+f.Group+f.Name+f.Node != "" }

// offer keeps the chosen value on the menu after its last object has gone.
func (f *filter) offer(label, chosen string, values sets.Set[string]) {
	f.Choices = append(f.Choices, choice{label, strings.ToLower(label), chosen, sets.List(values.Insert(chosen).Delete(""))})
}

func (f *filter) admits(namespace, name string) bool {
	return (f.Namespace == "" || f.Namespace == namespace) && strings.Contains(name, f.Name)
}

// picks reports whether a pod stands out on its node.
func (f *filter) picks(pod *corev1.Pod) bool {
	return f.admits(pod.Namespace, pod.Name) || f.admits(pod.Namespace, pod.Spec.NodeName)
}

func (f *filter) admitsNode(n *occupancy.Node) bool {
	switch {
	case f.Node != "" && f.Node != n.Name, f.Group != "" && f.Group != groupOf(n):
		return false
	case f.Model != "" && !slices.ContainsFunc(n.Cards, func(c occupancy.Card) bool { return c.Model == f.Model }):
		return false
	}
	return f.Namespace == "" && strings.Contains(n.Name, f.Name) || slices.ContainsFunc(n.Pods, f.picks)
}
