package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"stowage.dev/stowage/internal/manifests"
)

const (
	imageSuffix = ".oci.tar"
	// containerdName is the annotation by which an imported image is named.
	containerdName = "io.containerd.image.name"
)

// packImages writes an OCI layout with one index, of a program's image for each platform.
func (b *builder) packImages(program manifests.Program, images []v1.Image) error {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	dir, err := layout.Write(filepath.Join(b.scratch, string(program)), empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{containerdName: program.Image(manifests.LocalRegistry, b.tag()), oci.AnnotationRefName: b.tag()}
	files := tree{}
	if err := errors.Join(dir.AppendIndex(index, layout.WithAnnotations(names)), files.copy(".", string(dir))); err != nil {
		return err
	}
	return b.staged.create(fmt.Sprintf("%s_%s%s", program, b.tag(), imageSuffix), func(w io.Writer) error { return files.writeTar(w, b.time) })
}

// readImages undoes packImages. The index reads from scratch, which must outlast it.
func readImages(archive []byte, scratch string) (name string, _ v1.ImageIndex, _ error) {
	files, err := unpack(bytes.NewReader(archive))
	if err != nil {
		return "", nil, err
	}
	if err := os.CopyFS(scratch, files); err != nil {
		return "", nil, err
	}
	top, err := layout.ImageIndexFromPath(scratch)
	if err != nil {
		return "", nil, err
	}
	listed, err := top.IndexManifest()
	if err != nil {
		return "", nil, err
	}
	if len(listed.Manifests) != 1 {
		return "", nil, fmt.Errorf("it has %d images, and `make dist` packs one", len(listed.Manifests))
	}
	index, err := top.ImageIndex(listed.Manifests[0].Digest)
	return listed.Manifests[0].Annotations[containerdName], index, err
}
