package external_test

import (
	"context"
	"testing"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

func TestWhatIsGoneForGoodGoesUnaskedOnlyIfItsOwnerWasSeenGoing(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		options := defaults()
		options.Final = func(context.Context) bool { return true }
		w.owned("a", "b", "watched")
		w.start(p, options)
		w.remove("watched")
		w.after(time.Hour)
		w.expect("a", "b")
		w.orphans("missed")
		w.after(time.Hour)
		w.expect("a", "b", "missed")
		w.expectHalt("1 of 3 items")
		w.runner.Approve()
		w.after(time.Hour)
		w.expect("a", "b")
	})
}
