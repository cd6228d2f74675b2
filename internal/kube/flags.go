package kube

import (
	"flag"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// AddVerbosityFlag adds klog's -v, and none of its other flags.
func AddVerbosityFlag(flags *pflag.FlagSet) {
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
}
