package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/kubernetes"
)

// writes counts requests by resource, whoever made them and whether or not they changed anything.
type writes map[string]int

func (w writes) without(resources []string) writes {
	rest := maps.Clone(w)
	maps.DeleteFunc(rest, func(resource string, _ int) bool { return slices.Contains(resources, resource) })
	return rest
}

func (w writes) String() string {
	var counts []string
	for _, resource := range slices.Sorted(maps.Keys(w)) {
		counts = append(counts, fmt.Sprint(w[resource], " to ", resource))
	}
	return strings.Join(counts, ", ")
}

func writesDuring(ctx context.Context, clientset kubernetes.Interface, window time.Duration) (writes, error) {
	before, err := writesSoFar(ctx, clientset)
	if err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(window):
	}
	after, err := writesSoFar(ctx, clientset)
	for resource, count := range before {
		if after[resource] -= count; after[resource] == 0 {
			delete(after, resource)
		}
	}
	return after, err
}

// writesSoFar asks the API server's own counter. Dry runs count too.
func writesSoFar(ctx context.Context, clientset kubernetes.Interface) (writes, error) {
	total := writes{}
	text, err := clientset.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return total, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, series := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		// A review, such as of one's own rights, is posted, but is a question that nothing stores.
		if !slices.Contains([]string{"GET", "LIST", "WATCH", "HEAD"}, labels["verb"]) && !strings.HasSuffix(labels["resource"], "reviews") {
			total[strings.TrimSuffix(labels["resource"]+"/"+labels["subresource"], "/")] += int(series.GetCounter().GetValue())
		}
	}
	return total, err
}
