package daemon

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/config"
)

// keepRunning runs each rule that pick returns, until ctx ends. A reload restarts only the rules
// that it changes, so the others keep their counters, schedules and grace periods.
func keepRunning[R interface{ Version() string }](ctx context.Context, s *site, pick func(*config.Config) []R, run func(context.Context, *config.Config, R)) {
	type running struct {
		stop context.CancelFunc
		done chan struct{}
	}
	current := map[string]running{}
	retire := func(keep map[string]R) {
		for key, r := range current {
			if _, kept := keep[key]; !kept {
				r.stop()
				defer func() { <-r.done }()
				delete(current, key)
			}
		}
	}
	defer retire(nil)

	for c := range s.configs.follow(ctx) {
		wanted := map[string]R{}
		for _, rule := range pick(c) {
			wanted[fmt.Sprint(rule.Version(), c.ProtectedNamespaces)] = rule
		}
		retire(wanted)
		for key, rule := range wanted {
			if _, runs := current[key]; !runs {
				ctx, stop := context.WithCancel(ctx)
				done := make(chan struct{})
				current[key] = running{stop, done}
				go func() {
					defer close(done)
					run(ctx, c, rule)
				}()
			}
		}
	}
}
