package agent

import (
	"os"
	"path/filepath"
	"testing"

	"stowage.dev/stowage/test/golden"
)

func TestAnUpgradedAgentFindsItsSettings(t *testing.T) {
	const path = "v0.1/agent/node.json"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), golden.JSON(t, path), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := loadSettings(dir, "radio-1")
	if err != nil {
		t.Fatal(err)
	}
	golden.WantWhole(t, path, loaded)
}
