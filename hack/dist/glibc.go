package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// loaders are the paths that programs ask for, by architecture.
var loaders = map[string]string{"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}

// libraries are libc, which the programs link, and those that NVML does. The
// agent loads the host's NVML, whose own needs are looked for in the image.
var libraries = []string{"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}

// findGlibc returns the C library that the platform's compiler links against, in place of a base image.
func findGlibc(ctx context.Context, p platform) (tree, error) {
	compiler := p.compiler()
	files := tree{}
	add := func(name string) (source string, err error) {
		// A compiler that does not find the file prints its bare name.
		source, err = output(ctx, nil, compiler[0], append(compiler[1:], "-print-file-name="+path.Base(name))...)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(source) {
			return "", fmt.Errorf("%s has no %s, and the images need glibc; name a compiler that links it in $%s", compiler[0], path.Base(name), p.compilerVariable())
		}
		if source, err = filepath.EvalSymlinks(source); err != nil {
			return "", err
		}
		return source, files.copy(name, source)
	}
	loader, err := add(loaders[p.arch])
	if err != nil {
		return nil, err
	}
	// There is no ld.so.cache, so they go where the programs' LD_LIBRARY_PATH says.
	for _, library := range libraries {
		if _, err := add(path.Join(libraryDir, library)); err != nil {
			return nil, err
		}
	}
	papers, err := glibcPapers(ctx, loader)
	maps.Copy(files, papers)
	return files, err
}

// debianPackage matches what `dpkg-query --search` prints.
var debianPackage = regexp.MustCompile(`(?m)^((libc6[a-z0-9-]*)(:\w+)?): `)

// glibcPapers returns the library's licence. On Debian and Ubuntu it adds the package's
// record, which names the source, and in which scanners find the version.
func glibcPapers(ctx context.Context, loader string) (tree, error) {
	const docDir = "usr/share/doc/glibc"
	files := tree{}
	// With a merged /usr, dpkg may know the file by either path.
	owner, _ := output(ctx, nil, "dpkg-query", "--search", "*"+strings.TrimPrefix(loader, "/usr"))
	match := debianPackage.FindStringSubmatch(owner)
	if match == nil {
		const elsewhere = "/usr/share/licenses/glibc"
		if _, err := os.Stat(elsewhere); err != nil {
			return nil, fmt.Errorf("%s cannot be shipped without its licence, which neither dpkg nor %s has; build on Debian or Ubuntu", loader, elsewhere)
		}
		return files, files.copy(docDir, elsewhere)
	}
	record, err := output(ctx, nil, "dpkg-query", "--status", match[1])
	if err != nil {
		return nil, err
	}
	files.write("var/lib/dpkg/status.d/"+match[2], []byte(record+"\n"))
	for name, source := range map[string]string{
		docDir + "/copyright": "/usr/share/doc/" + match[2] + "/copyright",
		docDir + "/LGPL-2.1":  "/usr/share/common-licenses/LGPL-2.1",
		"etc/os-release":      "/usr/lib/os-release",
	} {
		if err := files.copy(name, source); err != nil {
			return nil, fmt.Errorf("glibc cannot be shipped without its papers; reinstall %s with its documents: %w", match[1], err)
		}
	}
	return files, nil
}
