package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/why"
)

func newWhy() *cobra.Command {
	var cluster clusterFlags
	var output format
	cmd := &cobra.Command{
		Use:   "why POD",
		Short: "Explain why a pod waits, or what it holds",
		Long: `For a pod that waits, runs the scheduler's own plugins on a snapshot of the
cluster, and names what the nearest node lacks. For one that has a node, shows
its grant. POD is NAME, pod/NAME or NAMESPACE/NAME.`,
		Example: `  stowage why asr-0 -n speech
  stowage why speech/asr-0 -o yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: podNames.first,
		RunE: func(cmd *cobra.Command, args []string) error {
			if key := podKey(args[0], metav1.NamespaceDefault); key.Namespace == "" || key.Name == "" || strings.Contains(key.Name, "/") {
				return usagef("%q names no pod; write NAME, pod/NAME or NAMESPACE/NAME", args[0])
			}
			c, namespace, err := cluster.connect()
			if err != nil {
				return err
			}
			key := podKey(args[0], namespace)
			pod := &corev1.Pod{}
			if err := c.Get(cmd.Context(), key, pod); apierrors.IsNotFound(err) {
				return fmt.Errorf("there is no pod %q in namespace %s; name another with -n", key.Name, key.Namespace)
			} else if err != nil {
				return err
			}
			explained, err := why.Explain(cmd.Context(), c, pod)
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), explained, func(w io.Writer) { printExplanation(w, &explained) })
		},
	}
	cluster.add(cmd, "The pod's namespace")
	output.addFlag(cmd)
	return cmd
}

// podKey takes NAME, pod/NAME as kubectl prints it, or NAMESPACE/NAME as top does.
func podKey(argument, namespace string) client.ObjectKey {
	prefix, name, qualified := strings.Cut(argument, "/")
	switch {
	case !qualified:
		name = argument
	case prefix != "pod" && prefix != "pods":
		namespace = prefix
	}
	return client.ObjectKey{Namespace: namespace, Name: name}
}

func printExplanation(w io.Writer, e *why.Explanation) {
	fmt.Fprintln(w, e.PodName, printable(e.Message))
	if len(e.Nodes) == 0 {
		return
	}
	rows := [][]string{{"NODES", "REASON"}}
	for _, count := range e.Nodes {
		rows = append(rows, []string{strconv.Itoa(count.Nodes), printable(count.Reason)})
	}
	fmt.Fprintln(w)
	printTable(w, rows)
}
