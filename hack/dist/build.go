package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"stowage.dev/stowage/internal/manifests"
)

type buildOptions struct {
	version, platforms string
	imagesOnly         bool
}

// builder makes one release.
type builder struct {
	stamp
	// scratch holds the programs, and staged what is made of them until all is done.
	scratch string
	staged  folder
	// packing runs beside the linker, which keeps only one core busy.
	packing errgroup.Group
	images  map[manifests.Program][]v1.Image
}

func build(ctx context.Context, dir folder, options buildOptions) error {
	platforms, err := parsePlatforms(options.platforms)
	if err != nil {
		return err
	}
	stamp, err := newStamp(ctx, ".", options.version)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(dir), 0o755); err != nil {
		return err
	}
	// On the folder's file system, so that the results can be moved.
	scratch, err := os.MkdirTemp(string(dir), ".building-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := &builder{stamp: stamp, scratch: scratch, staged: folder(filepath.Join(scratch, "staged")), images: map[manifests.Program][]v1.Image{}}
	defer b.packing.Wait() //nolint:errcheck // After an earlier error, this only keeps writers out of what is being removed.

	if !options.imagesOnly {
		b.packing.Go(func() error { return b.packChart(chartSource) })
	}
	for _, p := range platforms {
		if err := b.buildFor(ctx, p, options.imagesOnly); err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
	}
	for program, images := range b.images {
		b.packing.Go(func() error { return b.packImages(program, images) })
	}
	if err := b.packing.Wait(); err != nil {
		return err
	}
	if err := dir.replaceWith(b.staged); err != nil {
		return err
	}
	log.Printf("Stowage %s is in %s.", b.version, dir)
	return nil
}

func (b *builder) buildFor(ctx context.Context, p platform, imagesOnly bool) error {
	log.Printf("Building %s for %s ...", b.version, p)
	programs := p.programs()
	if imagesOnly {
		programs = slices.DeleteFunc(programs, func(program string) bool { return program == cliProgram })
	}
	var libc tree
	if p.isLinux() {
		var err error
		if libc, err = findGlibc(ctx, p); err != nil {
			return err
		}
	}
	built, err := compile(ctx, p, b.stamp, filepath.Join(b.scratch, p.suffix()), programs)
	if err != nil {
		return err
	}
	if !imagesOnly {
		b.packing.Go(func() error { return b.packArchive(ctx, built, programs) })
	}
	if !p.isLinux() {
		return nil
	}
	for _, recipe := range recipes {
		image, err := recipe.image(ctx, b.stamp, built, libc)
		if err != nil {
			return err
		}
		b.images[recipe.program] = append(b.images[recipe.program], image)
	}
	return nil
}

// packArchive packs what a person downloads.
func (b *builder) packArchive(ctx context.Context, built binaries, programs []string) error {
	name := fmt.Sprintf("stowage_%s_%s", b.tag(), built.platform.suffix())
	files := tree{}
	err := built.install(ctx, files, name, name, programs)
	if err != nil {
		return err
	}
	for _, path := range []string{"README.md", "CONTRIBUTING.md", "docs", "examples"} {
		if err := files.copy(name+"/"+path, path); err != nil {
			return err
		}
	}
	return b.staged.create(name+".tar.gz", func(w io.Writer) error { return files.writeTarGz(w, b.time) })
}
