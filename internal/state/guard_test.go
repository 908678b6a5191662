package state

import (
	"log/slog"
	"testing"

	"github.com/tidemark/tidemark/internal/brake"
)

func TestAnExternalOfTheLastReleaseIsApprovedOnlyAsItWasFound(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	c := NewControl(Commands{}, log)
	run := func(version string) *Guard {
		rule := brake.Rule{Limits: brake.Limits{Strict: true}, Digest: version, Version: version, External: true, Terms: &brake.Terms{Match: version}}
		c.Install(Installed{Names: []string{"disk"}, Brakes: map[string]brake.Rule{"disk": rule}})
		if c.read.Names == nil {
			c.read = &State{Names: []string{"disk"}}
			c.first = c.read.clone().upgrade(c.installed)
			c.refresh()
		}
		return c.Guard(ID{Rule: "disk"}, rule, Live, log)
	}
	found := run("found")
	if hold := found.Hold(brake.ByRule); hold != nil {
		t.Errorf("the upgrade holds it: %v", hold)
	}
	// Its marker may still have a halt, of which the state has the approval.
	if c.gather().clear[found.id] {
		t.Error("it counts as free of halts before it has looked at its root")
	}
	if found.Mirror(nil); !c.gather().clear[found.id] {
		t.Error("it never counts as free of halts")
	}
	if found.Close(); run("edited").Hold(brake.ByRule) == nil {
		t.Error("an edit needs no approval")
	}
}
