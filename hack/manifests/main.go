// Command manifests prints what Stowage needs in a cluster before its programs start.
//
//	go run ./hack/manifests | kubectl apply --server-side -f -
package main

import (
	"fmt"
	"log"

	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

func main() {
	scheme := kube.NewScheme()
	for _, obj := range manifests.Objects(manifests.DefaultNamespace) {
		manifest, err := kube.Manifest(obj, scheme)
		check(err)
		text, err := yaml.Marshal(manifest)
		check(err)
		fmt.Printf("---\n%s", text)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
