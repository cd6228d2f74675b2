package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/server"
	apiservercompatibility "k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/compatibility"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	kubescheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"stowage.dev/stowage/internal/autoscaler"
	"stowage.dev/stowage/internal/bcs/gateway"
	"stowage.dev/stowage/internal/controller"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/operator"
	"stowage.dev/stowage/internal/sandbox/simnode"
	schedulercommand "stowage.dev/stowage/internal/scheduler/command"
	"stowage.dev/stowage/internal/scheduler/extender"
)

// ChildCommand is the first argument with which a sandbox runs its own binary.
// The binary must then call [RunChild] with the rest.
const ChildCommand = "sandbox-component"

// RunChild runs the component that args name, and returns the exit code.
func RunChild(args []string) int {
	if len(args) < 2 {
		fmt.Fprintf(os.Stderr, "%s is for `stowage up` to run\n", ChildCommand)
		return 2
	}
	component, args := Component(args[0]), args[1:]
	if component != Supervisor {
		go exitWithParent()
	}
	var err error
	switch component {
	case APIServer:
		return runKubernetes(apiserver.NewAPIServerCommand, args)
	case ControllerManager:
		return runKubernetes(controllermanager.NewControllerManagerCommand, args)
	case Scheduler:
		return runKubernetes(schedulercommand.New, args)
	case KubeScheduler:
		return runKubernetes(func() *cobra.Command { return kubescheduler.NewSchedulerCommand() }, args)
	case Controller:
		err = execute(controller.New(), args)
	case Extender:
		err = execute(extender.New(), args)
	case Gateway:
		err = execute(gateway.New(), args)
	case Autoscaler:
		err = execute(autoscaler.New(), args)
	case Operator:
		err = execute(operator.New(), args)
	case Etcd:
		err = runEtcd(server.SetupSignalContext(), Dir(args[0]))
	case Nodes:
		err = runNodes(server.SetupSignalContext(), Dir(args[0]))
	case OpenStack:
		err = runCloud(server.SetupSignalContext(), args)
	case Supervisor:
		err = runDetached(server.SetupSignalContext(), args)
	default:
		err = fmt.Errorf("there is no component %q", component)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
	return 0
}

// exitWithParent waits on a pipe that the parent never writes to. It closes
// however the parent ends, kill -9 included.
func exitWithParent() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func execute(command *cobra.Command, args []string) error {
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(args)
	return command.Execute()
}

func runKubernetes(newCommand func() *cobra.Command, args []string) int {
	registry := apiservercompatibility.DefaultComponentGlobalsRegistry
	version := stampedVersion{apiservercompatibility.DefaultBuildEffectiveVersion()}
	registry.Reset()
	if err := registry.Register(compatibility.DefaultKubeComponent, version, feature.DefaultMutableFeatureGate); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}
	command := newCommand()
	command.SetArgs(args)
	return cli.Run(command)
}

// KubernetesVersion is the release that the sandbox is built from.
const KubernetesVersion = "v1.37.2"

// stampedVersion reports the release. Kubernetes' own builds set it with linker
// flags, which `go run` and `go install` do not pass; without it the server
// calls itself v0.0.0-master, and `kubectl version` fails.
type stampedVersion struct {
	compatibility.MutableEffectiveVersion
}

func (v stampedVersion) Info() *apiversion.Info {
	info := v.MutableEffectiveVersion.Info()
	info.GitVersion, info.GitCommit = KubernetesVersion, ""
	return info
}

func runEtcd(ctx context.Context, dir Dir) error {
	state, err := dir.State()
	if err != nil {
		return err
	}
	clients, clientsErr := url.Parse(state.URLs[Etcd])
	peers, peersErr := url.Parse(state.URLs[etcdPeer])
	if err := errors.Join(clientsErr, peersErr); err != nil {
		return err
	}
	config := embed.NewConfig()
	config.Dir, config.LogLevel = dir.path("etcd"), "warn"
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{*clients}, []url.URL{*clients}
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{*peers}, []url.URL{*peers}
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.ClientTLSInfo, config.PeerTLSInfo = dir.EtcdTLS(), dir.EtcdTLS()

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer etcd.Close()
	select {
	case <-ctx.Done():
		return nil
	case <-etcd.Server.StopNotify():
		return errors.New("etcd has stopped")
	case err := <-etcd.Err():
		return err
	}
}

func runNodes(ctx context.Context, dir Dir) error {
	config, err := kube.Config("", dir.KubeconfigOf(Nodes))
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return simnode.Run(ctx, client)
}
