package extender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"stowage.dev/stowage/internal/bounded"
	"stowage.dev/stowage/internal/version"
)

// bodyLimits have room for more than a thousand whole Nodes.
var bodyLimits = bounded.Limits{MiB: 32, Depth: 100, Items: 500_000}

// routes are gpu-admission's, and one for preemption.
type routes struct {
	*extender
	labels nodeLabels
}

func (r routes) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /scheduler/predicates", r.predicates)
	mux.HandleFunc("POST /scheduler/preemption", r.preempt)
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "stowage-"+version.String()) })
	return mux
}

// predicates answers a failure with status 200 too, since a scheduler reads the cause from no other.
func (r routes) predicates(w http.ResponseWriter, request *http.Request) {
	var result extenderv1.ExtenderFilterResult
	args, err := read[extenderv1.ExtenderArgs](request)
	if err == nil {
		result, err = r.answer(request.Context(), args)
	}
	if err != nil {
		klog.V(2).InfoS("Answering with an error", "err", err)
		result = extenderv1.ExtenderFilterResult{Error: err.Error()}
	}
	write(w, result)
}

// preempt has no field for a failure, and the scheduler evicts nobody after one.
func (r routes) preempt(w http.ResponseWriter, request *http.Request) {
	var result extenderv1.ExtenderPreemptionResult
	args, err := read[extenderv1.ExtenderPreemptionArgs](request)
	if err == nil {
		result, err = r.preemption(request.Context(), args)
	}
	if err != nil {
		klog.ErrorS(err, "Refusing a preemption")
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	write(w, result)
}

func read[T any](request *http.Request) (*T, error) {
	body, err := bodyOf(request)
	if _, excess := errors.AsType[bounded.Excess](err); excess {
		return nil, fmt.Errorf("the request %w; set nodeCacheCapable in the scheduler's configuration", err)
	} else if err != nil {
		return nil, fmt.Errorf("the request %w", err)
	}
	args := new(T)
	if err := bounded.Unmarshal(body, args, json.Unmarshal); err != nil {
		return nil, fmt.Errorf("the request is not %s in JSON: %w", reflect.TypeFor[T]().Name(), err)
	}
	return args, nil
}

func bodyOf(request *http.Request) ([]byte, error) {
	if err := bodyLimits.Size(request.ContentLength); err != nil {
		return nil, err
	}
	body, err := bodyLimits.Read(request.Body)
	if err != nil {
		return nil, err
	}
	return body, bodyLimits.JSON(body)
}

func write(w http.ResponseWriter, result any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // it fails only if the caller has gone
}

// answer returns nodes in the form in which they were offered.
func (r routes) answer(ctx context.Context, args *extenderv1.ExtenderArgs) (result extenderv1.ExtenderFilterResult, err error) {
	var nodes []*corev1.Node
	switch {
	case args.Pod == nil:
		err = errors.New("the request has no Pod")
	case args.Nodes != nil:
		for i := range args.Nodes.Items {
			nodes = append(nodes, r.labels.translate(&args.Nodes.Items[i]))
		}
	case args.NodeNames != nil:
		nodes, err = r.nodesNamed(ctx, *args.NodeNames)
	default:
		err = errors.New("the request has neither Nodes nor NodeNames")
	}
	if err != nil {
		return result, err
	}
	v, err := r.filter(ctx, args.Pod, nodes)
	result.Nodes, result.NodeNames = args.Nodes, args.NodeNames
	if err != nil || v == nil {
		return result, err
	}

	if args.Nodes != nil {
		result.Nodes.Items = slices.DeleteFunc(args.Nodes.Items, func(node corev1.Node) bool { return node.Name != v.node })
	}
	if args.NodeNames != nil {
		*result.NodeNames = slices.DeleteFunc(*args.NodeNames, func(name string) bool { return name != v.node })
	}
	result.FailedNodes, result.FailedAndUnresolvableNodes = extenderv1.FailedNodesMap{}, extenderv1.FailedNodesMap{}
	for name, refused := range v.refused {
		if result.FailedNodes[name] = refused.reason; refused.permanent {
			result.FailedAndUnresolvableNodes[name] = refused.reason
		}
	}
	return result, nil
}
