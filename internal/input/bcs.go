package input

import (
	"encoding/json"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/bcs"
)

// meantAsDeployment includes a kind in the wrong case or with stray characters, so that it is refused and not skipped.
func meantAsDeployment(apiVersion, kind string) bool {
	return kind == bcs.Kind || apiVersion == "v4" && strings.Contains(strings.ToLower(kind), bcs.Kind)
}

func isDeployment(root *yaml.Node) bool {
	text := func(key string) string {
		if e, ok := entryInAnyCase(root, key); ok {
			return e.value.Value
		}
		return ""
	}
	return meantAsDeployment(text("apiVersion"), text("kind"))
}

func (im *Imported) addDeployment(d document) error {
	im.recognized = true
	readAsKubectl(d.root)
	data, err := d.asJSON()
	if err != nil {
		if !json.Valid(d.file.text) {
			return err
		}
		data = d.file.text // to BCS a repeated key is no fault
	}
	doc, err := bcs.Decode(data)
	if err != nil {
		return d.bcsFault(err)
	} else if doc.Spec.Template == nil {
		return d.atField("spec").errorf("the deployment has no template; add one, or take over running pods with `stowage rollout adopt`")
	}
	application := doc.Metadata.Name
	rollout, err := bcs.Translate(doc, application)
	if err != nil {
		return d.bcsFault(err)
	}
	key := client.ObjectKeyFromObject(rollout)
	if earlier, ok := im.deployments[key]; ok {
		return d.atField("metadata.name").errorf("the deployment at %s also becomes the Rollout %s; rename or remove one", earlier, key)
	}
	im.deployments[key] = d.at()
	if key.Namespace != doc.Metadata.Namespace || key.Name != doc.Metadata.Name {
		im.Notes.add(d.atField("metadata"), "the Rollout is named "+key.Name+", in the namespace "+key.Namespace)
	}
	for _, note := range append(bcs.Dropped(data, doc), bcs.Notes(doc)...) {
		im.Notes.add(d.atField(note.Field), note.Field+": "+note.Message)
	}

	inCluster := errors.New("the value is in a cluster")
	switch secret, err := bcs.PullSecret(doc, application, func(bcs.Reference) ([]byte, error) { return nil, inCluster }); {
	case errors.Is(err, inCluster):
		im.Notes.add(d.atField("spec.template"), "the registry's login is in a secret, which import cannot read; make the pods' own with `kubectl -n "+
			key.Namespace+" create secret docker-registry "+bcs.PullSecretName(application)+"`")
	case err != nil:
		return d.bcsFault(err)
	case secret != nil:
		im.Notes.add(d.atField("spec.template"), "the Secret "+secret.Name+" holds a registry's password; keep it out of version control")
		im.Objects = append(im.Objects, secret)
	}
	im.Objects = append(im.Objects, rollout)
	return nil
}

func (d document) bcsFault(err error) error {
	refusal, ok := errors.AsType[*bcs.Error](err)
	if !ok {
		return err
	} else if refusal.Code != bcs.CodeWrongType {
		return d.atField(refusal.Field).errorf("%v", refusal)
	}
	// The decoder's path has no indexes.
	path, _ := d.locate(func(part []byte) error { return json.Unmarshal(part, &bcs.Deployment{}) })
	return d.at(path...).errorf("%v", refusal)
}
