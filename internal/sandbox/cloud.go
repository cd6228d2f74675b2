package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/sandbox/openstack"
	"stowage.dev/stowage/internal/serving"
)

const (
	cloudConfFile  = "cloud.conf"
	cloudsYAMLFile = "clouds.yaml"
	cloudStateFile = "openstack.json"

	// ourFileHeader tells the sandbox's own files from somebody's keys to a real cloud.
	ourFileHeader = "# For the sandbox's simulated OpenStack. `stowage up` writes this file anew.\n"
)

// CloudConf is the path of the simulated cloud's credentials, as a cluster has them.
func (d Dir) CloudConf() string { return d.path(cloudConfFile) }

// CloudsYAML is the path of the simulated cloud's credentials, as a person has them.
func (d Dir) CloudsYAML() string { return d.path(cloudsYAMLFile) }

func (d Dir) cloudSecret() string { return d.path("pki", "openstack.token") }

// Cloud returns a client of the simulated OpenStack's admin API.
func (d Dir) Cloud() (openstack.Admin, error) {
	state, err := d.State()
	if err != nil {
		return openstack.Admin{}, err
	}
	secret, err := os.ReadFile(d.cloudSecret())
	return openstack.Admin{URL: state.URLs[Keystone], Secret: string(secret)}, err
}

func (d Dir) writeCloudCredentials(url string) error {
	secret, err := keepSecret(d.cloudSecret())
	if err != nil {
		return err
	}
	credentials := openstack.CredentialsFor(secret)
	return errors.Join(replaceOurFile(d.CloudConf(), credentials.CloudConf(url)), replaceOurFile(d.CloudsYAML(), credentials.CloudsYAML(url)))
}

func replaceOurFile(path string, data []byte) error {
	present, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(present) > 0 && !bytes.HasPrefix(present, []byte(ourFileHeader)) {
		return fmt.Errorf("the sandbox needs %s for its simulated cloud, and did not write the one that is there; move it away", path)
	}
	return replaceFile(path, append([]byte(ourFileHeader), data...))
}

func (s *Sandbox) cloudReady(ctx context.Context) error {
	cloud, err := s.Dir.Cloud()
	if err == nil {
		_, err = cloud.Overview(ctx)
	}
	return err
}

// runCloud takes the folder, and perhaps the driver of a new cloud.
func runCloud(ctx context.Context, args []string) error {
	dir := Dir(args[0])
	admin, err := dir.Cloud()
	if err != nil {
		return err
	}
	config := openstack.Config{Secret: admin.Secret, StateFile: dir.path(cloudStateFile)}
	if len(args) > 1 {
		config.Driver = openstack.Driver(args[1])
	}
	cloud, err := openstack.New(config)
	if err != nil {
		return err
	}
	restConfig, err := kube.Config("", dir.KubeconfigOf(OpenStack))
	if err != nil {
		return err
	}
	c, err := kube.NewClient(restConfig)
	if err != nil {
		return err
	}
	go cloud.Run(ctx, servers{c}) // it need not be waited for: all that the cloud has promised is on disk
	return serving.Server{Handler: cloud}.Run(ctx, addressOf(admin.URL))
}
