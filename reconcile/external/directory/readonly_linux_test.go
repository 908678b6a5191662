package directory

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// obeyPermissions makes a test that runs as root use files as their owner would. Its thread ends with it.
func obeyPermissions(t *testing.T, root string) {
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	must(t, filepath.WalkDir(filepath.Dir(root), func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	runtime.LockOSThread()
	must(t, syscall.Setfsuid(nobody))
	t.Cleanup(func() { _ = syscall.Setfsuid(0) })
}

func TestAnItemsOwnReadOnlyDirectoriesGoButAReadOnlyParentIsRespected(t *testing.T) {
	root := tree(t, "a/run/mod/x@v1/go.mod", "a/run/README", "b/run/data")
	obeyPermissions(t, root)
	for _, path := range []string{"a/run/mod/x@v1", "a/run/mod", "a/run", "b"} {
		must(t, os.Chmod(filepath.Join(root, path), 0o555))
		defer func() { _ = os.Chmod(filepath.Join(root, path), 0o755) }()
	}
	// Delete itself works on another thread, which has root's rights.
	remove := func(namespace string) error {
		top, err := openRoot(root)
		must(t, err)
		defer top.close()
		parent, err := top.enter(namespace)
		must(t, err)
		defer parent.close()
		return provider(t, root, "{namespace}/{name}").remove(t.Context(), []*dir{top, parent}, []string{namespace, "run"})
	}
	if err := remove("a"); err != nil {
		t.Error(err)
	}
	if remove("b") == nil {
		t.Error("an item went from a read-only parent")
	}
	expect(t, root, "b/run")
}
