package directory

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes a directory that holds the given files.
func tree(t *testing.T, files ...string) string {
	root := t.TempDir()
	for _, file := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o750))
		must(t, os.WriteFile(filepath.Join(root, file), nil, 0o600))
	}
	return root
}

// expect compares the leaves below root: files, symlinks and empty directories.
func expect(t *testing.T, root string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, e fs.DirEntry, err error) error {
		if entries, _ := os.ReadDir(filepath.Join(root, path)); path != "." && (!e.IsDir() || len(entries) == 0) {
			got = append(got, path)
		}
		return err
	}))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func provider(t *testing.T, root, text string) *Provider {
	l, err := location.ParseLayout(text, "")
	must(t, err)
	return &Provider{Root: root, Layout: l, Log: slog.New(slog.DiscardHandler)}
}

func expectItems(t *testing.T, p *Provider, want ...string) {
	t.Helper()
	var got []string
	must(t, p.List(t.Context(), func(item external.Item) { got = append(got, item.ID) }))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
}

func item(namespace, name string) external.Item {
	return external.Item{ID: namespace + "/" + name, Owner: external.Owner{Namespace: namespace, Name: name}}
}

func TestDeletingAnItemTakesNothingElse(t *testing.T) {
	others := []string{"a/run-10/f", "a/run-1-old/f", "a/notes.txt", "a/Backup/f", "lost+found/x/f", "readme"}
	root := tree(t, append(others, "a/run-1/deep/er/f", "a/run-1/.hidden")...)
	p := provider(t, root, "{namespace}/{name}")
	expectItems(t, p, "a/run-1", "a/run-1-old", "a/run-10")
	for _, name := range []string{"run-1", "run-1", "notes.txt"} {
		must(t, p.Delete(t.Context(), item("a", name)))
	}
	expect(t, root, others...)
}

func TestAFileIsAnItemWhenTheLayoutGivesItsEnding(t *testing.T) {
	root := tree(t, "a.tar", "b.txt")
	p := provider(t, root, "{name}.tar")
	expectItems(t, p, "a.tar")
	items, err := p.Find(t.Context(), external.Owner{Name: "a", UID: "any"})
	must(t, err)
	must(t, p.Delete(t.Context(), items[0]))
	expect(t, root, "b.txt")
}

func TestAParentGoesOnlyWhenEmptyAndTheRootNever(t *testing.T) {
	root := tree(t, "a/x/f", "b/x/f", "b/.keep")
	p := provider(t, root, "{namespace}/{name}")
	must(t, p.Delete(t.Context(), item("a", "x")))
	must(t, p.Delete(t.Context(), item("b", "x")))
	expect(t, root, "b/.keep")

	root = tree(t, "a/x/f")
	must(t, provider(t, root, "{namespace}/{name}").Delete(t.Context(), item("a", "x")))
	expect(t, root)
}

func TestALargeItemGoesInOneCall(t *testing.T) {
	var files []string
	for i := range 1500 {
		files = append(files, "a/x/"+strings.Repeat("f", 1+i%100)+string(rune('a'+i/100)))
	}
	root := tree(t, files...)
	must(t, provider(t, root, "{namespace}/{name}").Delete(t.Context(), item("a", "x")))
	expect(t, root)
}

func TestASymlinkIsNeverFollowed(t *testing.T) {
	outside := tree(t, "x/precious")
	root := tree(t, "a/x/f", "live/x/precious")
	for link, target := range map[string]string{
		"a/x/out": outside, "a/x/in": "../../live", "a/item": "../live/x", "parent": "live", "far": outside,
	} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	p := provider(t, root, "{namespace}/{name}")
	expectItems(t, p, "a/x", "live/x")
	for _, item := range []external.Item{item("a", "x"), item("a", "item"), item("parent", "x"), item("far", "x")} {
		must(t, p.Delete(t.Context(), item))
	}
	expect(t, root, "live/x/precious", "a/item", "parent", "far")
	expect(t, outside, "x/precious")

	if err := provider(t, filepath.Join(root, "far"), "{name}").List(t.Context(), nil); err == nil {
		t.Error("a root that is a symlink was listed")
	}
}

func TestARootOrItemThatIsEmptyOrClimbsIsRefused(t *testing.T) {
	for _, root := range []string{"", "/", "//", "/.", "..", "data", "/var/..", "/var/../etc"} {
		if location.CheckRoot(root) == nil {
			t.Errorf("the root %q was accepted", root)
		}
	}
	top := tree(t, "root/a/x/f", "beside/f")
	p := provider(t, filepath.Join(top, "root"), "{namespace}/{name}")
	for _, id := range []string{"", "/", ".", "..", "a", "a/", "a/..", "../beside", "a/x"} {
		if p.Delete(t.Context(), external.Item{ID: id, Owner: item("a", "y").Owner}) == nil {
			t.Errorf("the item %q was accepted", id)
		}
	}
	expect(t, top, "root/a/x/f", "beside/f")
}

func TestAnItemThatHoldsAnotherRootIsRefused(t *testing.T) {
	files := []string{"a/x/f", "a/x/west/" + location.MarkerName, "a/x/west/b/f"}
	root := tree(t, files...)
	if err := provider(t, root, "{namespace}/{name}").Delete(t.Context(), item("a", "x")); !errors.Is(err, location.ErrNestedRoot) {
		t.Errorf("got %v", err)
	}
	expect(t, root, files...)
}

func TestAMissingRootIsAnErrorAndIsNotCreated(t *testing.T) {
	top := t.TempDir()
	p := provider(t, filepath.Join(top, "unmounted"), "{name}")
	_, read := p.ReadMarker(t.Context())
	if read == nil || p.WriteMarker(t.Context(), nil) == nil || p.List(t.Context(), nil) == nil {
		t.Error("a missing root passed for an empty one")
	}
	expect(t, top)
}

func TestTheMarkerIsReplacedWholeAndIsNoItem(t *testing.T) {
	root := t.TempDir()
	p := provider(t, root, ".{name}.json")
	if data, err := p.ReadMarker(t.Context()); data != nil || err != nil {
		t.Fatalf("a new root has %q, %v", data, err)
	}
	for _, want := range []string{"a long one", "short", ""} {
		must(t, p.WriteMarker(t.Context(), []byte(want)))
		if data, err := p.ReadMarker(t.Context()); data == nil || string(data) != want {
			t.Errorf("got %q, %v, want %q", data, err, want)
		}
	}
	expect(t, root, ".tidemark-root.json")
	expectItems(t, p)
}

func TestAStrayFileIsNoItemWhenTheLayoutEndsInTheNamespace(t *testing.T) {
	root := tree(t, "notes.txt", "run-1.etl/f")
	p := provider(t, root, "{name}.{namespace}")
	expectItems(t, p, "run-1.etl")
	must(t, p.Delete(t.Context(), external.Item{ID: "notes.txt", Owner: external.Owner{Namespace: "txt", Name: "notes"}}))
	expect(t, root, "notes.txt", "run-1.etl/f")
}

func TestAnItemThatLiesInAnotherRootIsRefused(t *testing.T) {
	files := []string{"staging/" + location.MarkerName, "staging/etl/run-1/f"}
	root := tree(t, files...)
	if err := provider(t, root, "{namespace}/{name}").Delete(t.Context(), item("staging", "etl")); !errors.Is(err, location.ErrNestedRoot) {
		t.Errorf("got %v", err)
	}
	expect(t, root, files...)
}
