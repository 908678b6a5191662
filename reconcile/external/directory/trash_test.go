package directory

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

func ungated(ctx context.Context, remove func(context.Context) error) error { return remove(ctx) }

// The paths in these tests are version 1 of the trash's format.

func TestAnItemLiesInTheTrashForItsTimeBesideItsNamesake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const first, second = ".tidemark-trash/until-20000101T010036Z.v1/etl/a/", ".tidemark-trash/until-20000101T010037Z.v1/etl/a/"
		root := tree(t, "etl/a/one", ".tidemark-trash/notes", ".tidemark-trash/until-19990101T000000Z.v2/x")
		foreign := []string{".tidemark-trash/notes", ".tidemark-trash/until-19990101T000000Z.v2/x"}
		p, item := provider(t, root, "{namespace}/{name}"), external.Item{ID: "etl/a", Owner: external.Owner{Namespace: "etl", Name: "a"}}
		p.Undo = time.Hour
		must(t, p.Delete(t.Context(), item))
		must(t, os.MkdirAll(filepath.Join(root, "etl/a/two"), 0o750))
		must(t, p.Delete(t.Context(), item))
		expectItems(t, p)

		p.Undo = 0
		must(t, p.EmptyTrash(t.Context(), time.Now().Add(time.Hour), ungated))
		expect(t, root, append(foreign, first+"one", second+"two")...)
		must(t, p.EmptyTrash(t.Context(), time.Now().Add(2*time.Hour), ungated))
		expect(t, root, foreign...)
	})
}

func TestTheLatestItemMovesBackUnderItsOwnersNewUIDAndReplacesNoData(t *testing.T) {
	const (
		old, restored  = "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"
		earlier, later = ".tidemark-trash/until-20260101T000000Z.v1/", ".tidemark-trash/until-20260102T000000Z.v1/"
	)
	root := tree(t, earlier+"a/"+old+"/stale", later+"a/"+old+"/data")
	p, owner := provider(t, root, "{name}/{uid}"), external.Owner{Name: "a", UID: restored}
	must(t, p.MoveBack(t.Context(), owner, old))
	if err := p.MoveBack(t.Context(), owner, old); !errors.Is(err, ErrTaken) {
		t.Errorf("the second time gives %v", err)
	}
	expect(t, root, "a/"+restored+"/data", earlier+"a/"+old+"/stale", later+"a")
}

func TestAnOwnerThatIsRestoredWithinItsGracePeriodGetsItsItemUnderItsNewUID(t *testing.T) {
	const old, restored = "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"
	root := tree(t, "a/"+old+"/data")
	must(t, provider(t, root, "{name}/{uid}").MoveBack(t.Context(), external.Owner{Name: "a", UID: restored}, old))
	expect(t, root, "a/"+restored+"/data")
}

func TestATrashThatIsASymlinkIsNotUsed(t *testing.T) {
	root := tree(t, "a/data", "b/data")
	must(t, os.Symlink("b", filepath.Join(root, ".tidemark-trash")))
	p := provider(t, root, "{name}")
	p.Undo = time.Hour
	if p.Delete(t.Context(), external.Item{ID: "a", Owner: external.Owner{Name: "a"}}) == nil {
		t.Error("it was deleted")
	}
	expect(t, root, "a/data", "b/data", ".tidemark-trash")
}
