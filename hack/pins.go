//go:build pins

// Package hack keeps modules in go.mod that nothing here imports.
//
// k8s.io/kubernetes requires its staging modules at v0.0.0, a version that
// does not exist. Requiring each at a real version spares us replace
// directives, which would break `go install`. These imports stop `go mod tidy`
// from dropping the ones that we do not otherwise use.
package hack

import (
	_ "k8s.io/cli-runtime/pkg/printers"
	_ "k8s.io/code-generator/pkg/util"
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
