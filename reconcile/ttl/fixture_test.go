package ttl

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// Every object is created at midnight.
var (
	midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	things   = kube.Resource{Group: "example.org", Version: "v1", Name: "things", Kind: "Thing", Namespaced: true}
)

const thing = "apiVersion: example.org/v1, kind: Thing"

// parse reads a config in which THINGS stands for that kind.
func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("test", []byte(strings.ReplaceAll(text, "THINGS", thing)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// optionsOn are those of a process that runs every rule, and has no state until its control follows one.
func optionsOn(c *cluster.Cluster) Options {
	return Options{
		Cluster: c, Runs: func(*config.Rule) bool { return true }, Control: state.NewControl(state.Commands{}, c.Log),
		Health: health.NewBoard(c.Log), History: NewHistory(time.Now()),
	}
}
