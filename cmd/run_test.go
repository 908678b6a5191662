package cmd

import (
	"bufio"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestABlockedLogStopsNoWorkAndSaysWhatItDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const excess = 10
		unread, out := io.Pipe()
		defer unread.Close()
		pipe := newLogPipe()
		go pipe.copyTo(out, t.Context().Done(), func(dropped uint64) { fmt.Fprintln(pipe, "dropped", dropped) })

		start := time.Now()
		for i := range 1 + logBacklog + excess {
			fmt.Fprintln(pipe, i)
		}
		if waited := time.Since(start); waited != logTimeout {
			t.Errorf("logging took %v", waited)
		}

		lines := bufio.NewScanner(unread)
		for i := range 1 + logBacklog {
			if lines.Scan(); lines.Text() != fmt.Sprint(i) {
				t.Fatalf("line %d is %q", i, lines.Text())
			}
		}
		if lines.Scan(); lines.Text() != fmt.Sprint("dropped ", excess) {
			t.Errorf("the last line is %q", lines.Text())
		}
		if synctest.Wait(); pipe.blocked.Load() {
			t.Error("lines are still not waited for")
		}
	})
}
