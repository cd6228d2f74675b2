package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"stowage.dev/stowage/internal/manifests"
)

const (
	binDir     = "usr/local/bin"
	libraryDir = "usr/lib"
)

// recipe is what sets one image apart.
type recipe struct {
	program           manifests.Program
	beside            []string
	user, description string
}

var recipes = []recipe{
	{program: manifests.ControlProgram, user: "65532:65532", description: "The parts of Stowage that run in a cluster"},
	{program: manifests.AgentProgram, beside: []string{launchProgram}, user: "0:0", description: "The part of Stowage that runs on every node"},
}

// image has two layers. The base is the same in every image, and from one release to the next.
func (r recipe) image(ctx context.Context, s stamp, built binaries, libc tree) (v1.Image, error) {
	programs := tree{}
	if err := built.install(ctx, programs, binDir, "usr/share/doc/stowage", append([]string{string(r.program)}, r.beside...)); err != nil {
		return nil, err
	}
	labels := map[string]string{
		oci.AnnotationTitle: string(r.program), oci.AnnotationDescription: r.description, oci.AnnotationVersion: s.version,
	}
	if s.commit != "" {
		labels[oci.AnnotationRevision] = s.commit
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: built.platform.os, Architecture: built.platform.arch, Created: v1.Time{Time: s.time}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{path.Join("/", binDir, string(r.program))}, User: r.user, WorkingDir: "/", Labels: labels,
			Env: []string{"PATH=/" + binDir, "LD_LIBRARY_PATH=/" + libraryDir},
		},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range []tree{base(libc), programs} {
		layer, err := newLayer(files)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: s.time}, CreatedBy: "make dist"}}); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func base(libc tree) tree {
	files := certificates()
	maps.Copy(files, libc)
	files.write("etc/passwd", []byte("root:x:0:0::/:/sbin/nologin\nnonroot:x:65532:65532::/:/sbin/nologin\n"))
	files.write("etc/group", []byte("root:x:0:\nnonroot:x:65532:\n"))
	files.write("etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files dns\n"))
	files.mkdir("tmp", 0o1777)
	return files
}

// newLayer dates nothing, so that a layer's digest changes only with its content.
func newLayer(files tree) (v1.Layer, error) {
	var packed bytes.Buffer
	if err := files.writeTarGz(&packed, epoch); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
