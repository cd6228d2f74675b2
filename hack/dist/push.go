package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"stowage.dev/stowage/internal/version"
)

// upload is an image or a chart, and where it goes.
type upload struct {
	tag     name.Tag
	digest  v1.Hash
	content remote.Taggable
}

// push prints each reference with its digest. It checks everything before it writes anything.
func push(ctx context.Context, dir folder, registry string, stdout io.Writer) error {
	if err := checkRegistry(registry); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "stowage-push-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	uploads, err := readUploads(dir, registry, scratch)
	if err != nil {
		return err
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	for _, u := range uploads {
		if err := u.checkUnused(options); err != nil {
			return err
		}
	}
	for _, u := range uploads {
		if err := remote.Push(u.tag, u.content, options...); err != nil {
			return u.explain(err)
		}
		fmt.Fprintf(stdout, "%s@%s\n", u.tag, u.digest)
	}
	return nil
}

// checkRegistry is strict, or a bare word would mean an account on Docker Hub.
func checkRegistry(registry string) error {
	if _, err := name.NewRepository(registry+"/stowage", name.StrictValidation); err != nil || registry != path.Clean(registry) {
		return fmt.Errorf("REGISTRY is %q; give a host and perhaps a path, such as registry.example:5000/stowage, without a scheme or a last slash", registry)
	}
	return nil
}

// readUploads puts the chart last, so that whoever finds it finds its images.
func readUploads(dir folder, registry, scratch string) ([]upload, error) {
	artifacts, err := dir.artifacts()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no release; run `make dist` first", dir)
	} else if err != nil {
		return nil, err
	}
	var uploads []upload
	for _, kind := range []struct {
		suffix string
		read   func(file []byte, registry, scratch string) (upload, error)
	}{{imageSuffix, imageUpload}, {chartSuffix, chartUpload}} {
		for _, a := range artifacts {
			if !strings.HasSuffix(a.name, kind.suffix) {
				continue
			}
			file, err := dir.read(a)
			if err != nil {
				return nil, err
			}
			u, err := kind.read(file, registry, filepath.Join(scratch, a.name))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", dir.path(a.name), err)
			}
			uploads = append(uploads, u)
		}
		if len(uploads) == 0 {
			return nil, fmt.Errorf("the release in %s has no images; run `make dist` with a Linux platform in PLATFORMS", dir)
		}
	}
	return uploads, nil
}

func imageUpload(archive []byte, registry, scratch string) (upload, error) {
	local, index, err := readImages(archive, scratch)
	if err != nil {
		return upload{}, err
	}
	return newUpload(registry+"/"+path.Base(local), index)
}

func chartUpload(packaged []byte, registry, _ string) (upload, error) {
	c, err := readChart(packaged)
	if err != nil {
		return upload{}, err
	}
	image, err := partial.CompressedToImage(c)
	if err != nil {
		return upload{}, err
	}
	return newUpload(registry+"/charts/"+chartName+":"+version.TagOf(c.Version), image)
}

func newUpload(reference string, content remote.Taggable) (upload, error) {
	tag, tagErr := name.NewTag(reference, name.StrictValidation)
	digest, digestErr := partial.Digest(content)
	return upload{tag, digest, content}, errors.Join(tagErr, digestErr)
}

// checkUnused keeps a tag from moving: nodes that have the old image would never pull the new one.
func (u upload) checkUnused(options []remote.Option) error {
	present, err := remote.Head(u.tag, options...)
	// Some registries refuse to say whether a repository exists. If the login is at fault, pushing tells.
	if hasStatus(err, http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden) {
		return nil
	} else if err != nil {
		return u.explain(err)
	}
	if present.Digest != u.digest {
		return fmt.Errorf("%s exists with other content, and nodes that have it would not pull it again; run `make dist` with a new VERSION", u.tag)
	}
	return nil
}

func (u upload) explain(err error) error {
	if hasStatus(err, http.StatusUnauthorized, http.StatusForbidden) {
		return fmt.Errorf("%s is refused; log in to %s with docker login or podman login: %w", u.tag, u.tag.RegistryStr(), err)
	}
	return fmt.Errorf("pushing %s: %w", u.tag, err)
}

func hasStatus(err error, codes ...int) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains(codes, answer.StatusCode)
}
