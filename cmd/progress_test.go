package cmd

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressCountsOnATerminalAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for terminal, want := range map[bool]string{true: eraseLine + "Reading: 1 objects" + eraseLine + "Reading: 3 objects" + eraseLine, false: ""} {
			var out strings.Builder
			seen, stop := showProgress(&out, terminal)
			seen()
			seen()
			time.Sleep(progressInterval)
			seen()
			if stop(); out.String() != want {
				t.Errorf("got %q, want %q", &out, want)
			}
		}
	})
}
