package input

import (
	"io"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// Imported is another system's configuration as Stowage's resources.
type Imported struct {
	Quotas []*v1alpha1.GPUQuota
	// Notes says what was skipped, or will behave differently.
	Notes Notes

	recognized bool
	namespaces map[string]Position
}

// ReadForeign reads gpu-quota-admission's ConfigMap, or the JSON inside it.
func ReadForeign(path string, stdin io.Reader) (*Imported, error) {
	files, err := readFiles(path, stdin)
	if err != nil {
		return nil, err
	}
	imported := &Imported{Notes: Notes{}, namespaces: map[string]Position{}}
	for _, f := range files {
		if err := eachDocument(f, imported.addDocument); err != nil {
			return nil, err
		}
	}
	if !imported.recognized {
		return nil, files[0].at(1).errorf("found nothing to import; give the ConfigMap that has the key %s, or that key's JSON", legacyQuotaKey)
	}
	return imported, nil
}

func (im *Imported) addDocument(d document) error {
	switch {
	case d.kind == "" && d.apiVersion != "":
		return d.at().errorf("the object has an apiVersion but no kind")
	case d.kind == "":
		return im.addLegacyQuotas(d.root, d.file.at)
	case d.kind != "ConfigMap":
		im.Notes.add(d.at(), "skipped an object of kind "+d.kind)
		return nil
	}
	configMap, err := decode[corev1.ConfigMap](d)
	if err != nil {
		return err
	}
	if _, ok := configMap.Data[legacyQuotaKey]; !ok {
		im.Notes.add(d.at(), "skipped a ConfigMap without the key "+legacyQuotaKey)
		return nil
	}
	return im.addEmbeddedQuotas(d, configMap.Data[legacyQuotaKey])
}
