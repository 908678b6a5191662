package directory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHungFileSystemIsGivenUpAndASlowOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h hangs
		mended, calls := make(chan struct{}), make(chan error, 3)
		hanging := func(ctx context.Context) error {
			<-mended
			calls <- advance(ctx)
			return nil
		}
		began := time.Now()
		for range 3 {
			if err := h.run(t.Context(), "/data/a", hanging); !errors.Is(err, errHung) || time.Since(began) != stallTimeout {
				t.Errorf("got %v after %v", err, time.Since(began))
			}
		}
		stopped, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if began = time.Now(); h.run(stopped, "/data/b", hanging) == nil || time.Since(began) != time.Second+stopTimeout {
			t.Errorf("stopping took %v", time.Since(began))
		}
		must(t, h.run(t.Context(), "/data/slow", func(ctx context.Context) (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				time.Sleep(stallTimeout / 2)
				err = advance(ctx)
			}
			return err
		}))

		close(mended)
		if synctest.Wait(); len(calls) != 2 || <-calls == nil || <-calls == nil {
			t.Error("calls piled up, or went on after they were given up")
		}
		must(t, h.run(t.Context(), "/data/a", hanging))
	})
}
