package input

import (
	"io"

	"stowage.dev/stowage/api/v1alpha1"
)

// ReadInstallation returns the one Installation of a file, a folder or standard input. Other objects are noted and skipped.
func ReadInstallation(path string, stdin io.Reader) (found *v1alpha1.Installation, notes Notes, _ error) {
	notes = Notes{}
	files, err := readFiles([]string{path}, stdin, notes)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		if err := eachDocument(f, func(d document) (err error) {
			switch {
			case d.kind != "Installation" || d.apiVersion != v1alpha1.GroupVersion.String():
				notes.add(d.at(), "skipped an object that is not an Installation")
			case found != nil:
				err = d.at().errorf("this is a second Installation; give one at a time")
			default:
				found, err = decode[v1alpha1.Installation](d)
			}
			return err
		}); err != nil {
			return nil, nil, err
		}
	}
	if found == nil {
		return nil, nil, files[0].at(1).errorf("found no object with kind: Installation and apiVersion: %s", v1alpha1.GroupVersion)
	}
	return found, notes, nil
}
