package directory

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// inOwnMounts runs the test again in a process with a mount namespace of its
// own, and reports whether this is that process.
func inOwnMounts(t *testing.T) bool {
	const inside = "TIDEMARK_TEST_OWN_MOUNTS"
	if os.Getenv(inside) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil {
		t.Skipf("needs root or user namespaces: %v", err)
	}
	return false
}

func TestAMountIsNeverEnteredNotEvenABindMountOfTheSameDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	volume := tree(t, "x/precious")
	root := tree(t, "a/holds/own", "a/holds/sub/volume/f", "a/is/f", "parent/f", "a/plain/f")
	for _, point := range []string{"a/holds/sub/volume", "a/is", "parent"} {
		must(t, syscall.Mount(volume, filepath.Join(root, point), "", syscall.MS_BIND, ""))
		defer func() { must(t, syscall.Unmount(filepath.Join(root, point), 0)) }()
	}

	p := provider(t, root, "{namespace}/{name}")
	expectItems(t, p, "a/holds", "a/is", "a/plain")
	if skipped := p.Skipped(); len(skipped) != 1 || skipped[0].Item.ID != "parent" {
		t.Errorf("reported %+v as skipped, want the mounted parent", skipped)
	}
	for _, id := range [][2]string{{"a", "holds"}, {"a", "is"}, {"parent", "x"}} {
		if err := p.Delete(t.Context(), item(id[0], id[1])); !errors.Is(err, errMount) {
			t.Errorf("%s: got %v", id, err)
		}
	}
	must(t, p.Delete(t.Context(), item("a", "plain")))
	expect(t, root, "a/holds/own", "a/holds/sub/volume/x/precious", "a/is/x/precious", "parent/x/precious")
	expectItems(t, provider(t, filepath.Join(root, "parent"), "{name}"), "x")
}
