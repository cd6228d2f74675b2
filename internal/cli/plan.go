package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/plan"
	"stowage.dev/stowage/internal/words"
)

type planOptions struct {
	cluster clusterFlags
	files   []string
	nodes   string
	format  format
}

func newPlan() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Say whether workloads would fit, and what the nodes for them would cost",
		Long: `Says what applying the manifests would do: which pods fit now, which nodes the
autoscaler would buy and at what hourly cost, and which pods can never fit and
why. It changes nothing, and exits with 1 if a pod can never fit.`,
		Example:           "  stowage plan -f app.yaml\n  stowage plan -f examples/launch.yaml --nodes examples/autoscaling-nodes.yaml",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "Manifests: a file, a folder, or - for standard input; repeatable")
	cmd.Flags().StringVar(&o.nodes, "nodes", "", "Plan against these empty nodes, and not a cluster: "+nodeFormats)
	o.cluster.add(cmd, "The namespace of objects that name none")
	o.format.addFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command) error {
	paths, read := append([]string{o.nodes}, o.files...), o.readLive
	switch first := slices.Index(paths, input.Stdin); {
	case slices.Contains(paths[first+1:], input.Stdin):
		return usagef("only one of --nodes and the -f files can be standard input")
	case slices.Contains(o.files, ""), o.nodes == "" && cmd.Flags().Changed("nodes"):
		return usagef("a file's name is empty; give a path, or - for standard input")
	case o.cluster.namespace != "" && len(validation.IsDNS1123Label(o.cluster.namespace)) > 0:
		return usagef("%q cannot be a namespace; use up to 63 lower-case letters, digits and dashes", o.cluster.namespace)
	case o.nodes != "" && (o.cluster.kubeconfig != "" || o.cluster.context != ""):
		return usagef("--nodes takes the place of a cluster; leave out either it, or --kubeconfig and --context")
	case o.nodes != "":
		read = o.readOffline
	}
	cluster, manifests, err := read(cmd)
	if err != nil {
		return err
	}
	printNotes(cmd.ErrOrStderr(), manifests.Notes)
	result, err := plan.Make(cmd.Context(), cluster, manifests)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note:", printable(note))
	}
	err = o.format.print(cmd.OutOrStdout(), result, func(w io.Writer) { printForecast(w, result, o.format == formatWide) })
	if err == nil && result.NeverFit > 0 {
		return fmt.Errorf("%s can never fit", words.Count(result.NeverFit, "pod"))
	}
	return err
}

func (o *planOptions) readLive(cmd *cobra.Command) (*plan.Cluster, *input.Manifests, error) {
	c, namespace, connectErr := o.cluster.connect()
	// A fault in the files is told first, since it needs no cluster to be found.
	manifests, err := input.ReadManifests(o.files, stdinOf(cmd), cmp.Or(namespace, o.cluster.namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, nil, err
	}
	if connectErr != nil {
		return nil, nil, fmt.Errorf("%w; to plan without a cluster, give --nodes", connectErr)
	}
	cluster, err := plan.Read(cmd.Context(), c)
	return cluster, manifests, err
}

func (o *planOptions) readOffline(cmd *cobra.Command) (*plan.Cluster, *input.Manifests, error) {
	fleet, notes, err := input.ReadFleet(o.nodes, stdinOf(cmd))
	if err != nil {
		return nil, nil, err
	}
	printNotes(cmd.ErrOrStderr(), notes)
	manifests, err := input.ReadManifests(o.files, stdinOf(cmd), cmp.Or(o.cluster.namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, nil, err
	}
	cluster, err := plan.OfFleet(fleet, manifests)
	return cluster, manifests, err
}

func printForecast(w io.Writer, p *plan.Plan, wide bool) {
	tallies := [][]string{{"WORKLOAD", "PODS", "RUNNING", "FIT NOW", "ON NEW NODES", "NEVER FIT"}}
	seats := [][]string{{"WORKLOAD", "PODS", "NODE"}}
	for _, workload := range p.Workloads {
		row := []string{printable(workload.String())}
		for _, pods := range []int{workload.Pods, workload.Running, workload.FitNow, workload.OnNewNodes, workload.NeverFit} {
			row = append(row, strconv.Itoa(pods))
		}
		tallies = append(tallies, row)
		for _, seat := range workload.Seats {
			seats = append(seats, []string{row[0], strconv.Itoa(seat.Pods), printable(seat.Node)})
		}
	}
	if printTable(w, tallies); wide && len(seats) > 1 {
		fmt.Fprintln(w)
		printTable(w, seats)
	}
	fmt.Fprintln(w)
	printPurchases(w, p)
	if p.NeverFit > 0 {
		fmt.Fprintln(w, "\nCan never fit:")
	}
	for _, workload := range p.Workloads {
		for _, refusal := range workload.Refusals {
			fmt.Fprintf(w, "  %s, %s: %s\n", printable(workload.String()), words.Count(refusal.Pods, "pod"), printable(refusal.Message))
		}
	}
}

func printPurchases(w io.Writer, p *plan.Plan) {
	if len(p.Purchases) == 0 {
		fmt.Fprintln(w, "No node would be bought.")
		return
	}
	rows, nodes := [][]string{{"GROUP", "NODES", "EACH", "PRICE", "PER HOUR"}}, 0
	for _, b := range p.Purchases {
		each := fmt.Sprintf("%g CPU, %s", b.CPU, placement.FormatMiB(b.MemoryMiB))
		if b.Cards > 0 {
			each = fmt.Sprintf("%d x %s, %s", b.Cards, printable(cmp.Or(b.Model, "GPU")), each)
		}
		rows, nodes = append(rows, []string{printable(b.Group), "+" + strconv.Itoa(b.Nodes), each, words.Money(b.HourlyPrice), words.Money(b.HourlyCost)}), nodes+b.Nodes
	}
	printTable(w, rows)
	cost := "for " + words.Money(&p.HourlyCost) + " an hour"
	if p.UnpricedNodes == nodes {
		cost = "at an unknown cost; give the groups an hourlyPrice"
	} else if p.UnpricedNodes > 0 {
		cost += ", not counting " + words.Count(p.UnpricedNodes, "node") + " without a price"
	}
	fmt.Fprintf(w, "\n%s would be bought, %s.\n", words.Count(nodes, "node"), cost)
	for _, b := range p.Purchases {
		if b.Delay != "" {
			fmt.Fprintf(w, "Group %s cannot grow at the moment: %s\n", printable(b.Group), printable(b.Delay))
		}
	}
}
