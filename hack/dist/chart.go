package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/yaml"
)

const (
	chartName     = "stowage"
	chartSource   = "charts/" + chartName
	chartSuffix   = ".tgz"
	chartMetadata = "Chart.yaml"

	chartConfigType  types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	chartContentType types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// packChart does what `helm package --version --app-version` would.
func (b *builder) packChart(source string) error {
	text, err := os.ReadFile(filepath.Join(source, chartMetadata))
	if err != nil {
		return err
	}
	var metadata map[string]any
	if err := yaml.Unmarshal(text, &metadata); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(source, chartMetadata), err)
	}
	metadata["version"], metadata["appVersion"] = b.chartVersion(), b.tag()
	if text, err = yaml.Marshal(metadata); err != nil {
		return err
	}
	files := tree{}
	if err := files.copy(chartName, source); err != nil {
		return err
	}
	files.write(chartName+"/"+chartMetadata, text)
	return b.staged.create(chartName+"-"+b.chartVersion()+chartSuffix, func(w io.Writer) error { return files.writeTarGz(w, b.time) })
}

// chart is a package as Helm keeps it in a registry.
type chart struct {
	Version string `json:"version"`
	config  []byte
	content v1.Layer
}

func readChart(packaged []byte) (*chart, error) {
	uncompressed, err := gzip.NewReader(bytes.NewReader(packaged))
	if err != nil {
		return nil, err
	}
	files, err := unpack(uncompressed)
	if err != nil {
		return nil, err
	}
	metadata, err := fs.ReadFile(files, chartName+"/"+chartMetadata)
	if err != nil {
		return nil, err
	}
	c := &chart{content: static.NewLayer(packaged, chartContentType)}
	if c.config, err = yaml.YAMLToJSON(metadata); err != nil {
		return nil, err
	}
	return c, json.Unmarshal(c.config, c)
}

// These make it a [partial.CompressedImageCore].

func (c *chart) MediaType() (types.MediaType, error)                    { return types.OCIManifestSchema1, nil }
func (c *chart) RawConfigFile() ([]byte, error)                         { return c.config, nil }
func (c *chart) LayerByDigest(v1.Hash) (partial.CompressedLayer, error) { return c.content, nil }

func (c *chart) RawManifest() ([]byte, error) {
	config, err := partial.Descriptor(static.NewLayer(c.config, chartConfigType))
	if err != nil {
		return nil, err
	}
	content, err := partial.Descriptor(c.content)
	if err != nil {
		return nil, err
	}
	return json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: *config, Layers: []v1.Descriptor{*content}})
}
