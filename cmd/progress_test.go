package cmd

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressCountsOnATerminalAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for terminal, want := range map[bool]string{true: eraseLine + "Reading: 1 objects" + eraseLine, false: ""} {
			var out strings.Builder
			seen, stop := showProgress(&out, terminal)
			seen()
			time.Sleep(progressInterval * 3 / 2)
			if stop(); out.String() != want {
				t.Errorf("got %q, want %q", &out, want)
			}
		}
	})
}
