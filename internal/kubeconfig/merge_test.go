package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"devstack/internal/pki"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func config(t *testing.T, name, authority string) []byte {
	return must[[]byte](t)(New(name, "https://127.0.0.1:1", authority, pki.Pair{Cert: "cert", Key: "key"}))
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o640); err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got := must[[]byte](t)(os.ReadFile(path)); string(got) != string(want) {
		t.Errorf("the file is:\n%s\nwant:\n%s", got, want)
	}
}

func TestMergeAndUndoThroughALink(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "dotfiles"), filepath.Join(dir, "config")
	theirs := config(t, "work", "their CA")
	write(t, target, theirs)
	mode := must[os.FileInfo](t)(os.Stat(target)).Mode()
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}

	receipt := must[Merged](t)(Merge(t.Context(), link, config(t, "kind-a", "our CA"), "kind-a"))
	if merged := clientcmd.GetConfigFromFileOrDie(target); len(merged.Contexts) != 2 || merged.CurrentContext != "work" {
		t.Errorf("merged to %+v", merged)
	}
	if err := receipt.Undo(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantContent(t, target, theirs)
	if now := must[os.FileInfo](t)(os.Stat(target)).Mode(); now != mode || len(must[[]os.DirEntry](t)(os.ReadDir(dir))) != 2 {
		t.Errorf("the mode went from %v to %v, or a file was left", mode, now)
	}
}

func TestOthersEntriesAreNeverTouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".kube", "config")
	ours := config(t, "kind-a", "our CA")
	receipt := must[Merged](t)(Merge(t.Context(), path, ours, "kind-a"))
	wantContent(t, path, ours)

	for phrase, theirs := range map[string][]byte{"not this stack's": config(t, "kind-a", "their CA"), "not a kubeconfig": []byte("{{")} {
		write(t, path, theirs)
		if _, err := Merge(t.Context(), path, ours, "kind-a"); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
		_ = receipt.Undo(t.Context()) // may fail, and may not write
		wantContent(t, path, theirs)
	}
}

func TestUserPath(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	at := func(name string) string { return filepath.Join(dir, name) }
	write(t, at("there"), nil)
	write(t, at("stack"), nil)
	for variable, want := range map[string]string{
		"":                                at(".kube/config"),
		at("stack"):                       at(".kube/config"),
		at("stack") + ":" + at("there"):   at("there"),
		at("absent") + ":" + at("there"):  at("there"),
		at("absent") + "::" + at("other"): at("other"),
	} {
		if got, err := UserPath(variable, func(path string) bool { return path == at("stack") }); got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", variable, got, err, want)
		}
	}
}
