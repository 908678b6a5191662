package ttl

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestARollbackDeletesNothingWithoutNotice(t *testing.T) {
	t.Parallel()
	deployments := kube.Resource{Group: "apps", Version: "v1", Name: "deployments", Kind: "Deployment", Namespaced: true}
	write := func(manager, template string) string {
		return fmt.Sprintf("{manager: %s, operation: Update, time: NOW, fieldsV1: {'f:spec': {%s}}}", manager, template)
	}
	var (
		created   = strings.Replace(write("helm", "'f:template': {'f:spec': {}}"), "NOW", "'2026-03-01T00:00:00Z'", 1)
		restarted = strings.Replace(write("kubectl-rollout", "'f:template': {'f:metadata': {}}"), "NOW", "'2026-03-01T00:00:00Z'", 1)
		undone    = write("kubectl", "'f:template': {'f:spec': {}}")
	)
	for name, c := range map[string]struct {
		before, after, writers string
		unwatched              bool
		lives                  time.Duration
	}{
		"a keep is undone":             {before: "tidemark.dev/keep: 'true'", writers: created + ", " + undone, lives: time.Hour},
		"an extension is undone":       {before: "tidemark.dev/ttl: 30d", writers: created + ", " + undone, lives: time.Hour},
		"the undo only removes fields": {before: "tidemark.dev/ttl: 30d", writers: created, lives: time.Hour},
		"no daemon runs at the time":   {before: "tidemark.dev/ttl: 30d", writers: created + ", " + undone, unwatched: true, lives: time.Hour},
		"someone shortens it by design": {
			before: "tidemark.dev/ttl: 30d", after: "tidemark.dev/ttl: 0s", writers: created + ", " + restarted + ", " + write("kubectl-annotate", ""),
		},
	} {
		t.Run(name, func(t *testing.T) {
			withObserved(t, []kube.Resource{deployments}, func(o *observed) {
				const rule = "name: r, apiVersion: apps/v1, kind: Deployment"
				put := func(annotations, writers string) {
					writers = strings.ReplaceAll(writers, "NOW", time.Now().UTC().Format("'"+time.RFC3339+"'"))
					o.Put(deployments, "{metadata: {namespace: a, name: web, annotations: {%s}, managedFields: [%s]}}", annotations, writers)
				}
				if put(c.before, created+", "+restarted); !c.unwatched {
					o.load(rule)
				}
				pass(2 * time.Hour)
				if put(cmp.Or(c.after, "tidemark.dev/ttl: 1h"), c.writers); c.unwatched {
					o.load(rule)
				}
				if c.lives > 0 {
					pass(c.lives - 2*time.Second)
					if warnings := o.raised("ExpiresSoon"); o.Count("delete", "deployments") > 0 || len(warnings) != 1 || !strings.Contains(warnings[0], "rollback") {
						t.Fatalf("%d deletions; the warnings are %q", o.Count("delete", "deployments"), warnings)
					}
				}
				if pass(3 * time.Second); o.Count("delete", "deployments") != 1 {
					t.Error("it is still there")
				}
			})
		})
	}
}
