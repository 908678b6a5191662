package cmd

import (
	"io"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/state"
)

func TestStatusSaysThatThePauseOfARenamedRuleStopsNothing(t *testing.T) {
	state := &state.State{Names: []string{"kept", "new"}, Pauses: []state.Pause{{}, {Rule: "kept"}, {Rule: "old"}}}
	for i, line := range newProgram(io.Discard, io.Discard).stopsOf(state) {
		if strings.Contains(line, "stops nothing") != (state.Pauses[i].Rule == "old") {
			t.Error(line)
		}
	}
}
