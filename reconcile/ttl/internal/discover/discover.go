// Package discover finds out what a cluster serves of the kinds that TTL rules name.
package discover

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const catalogAge = 5 * time.Second

// Lookups asks discovery in the background, each groupVersion apart, so that a group that hangs delays no other.
// Only one goroutine may use it.
type Lookups struct {
	Answers policy.Answers
	// Replies are for Take.
	Replies chan policy.Answer
	cluster *cluster.Cluster
	open    map[config.APIVersion]bool
	asking  sync.WaitGroup
}

// New makes no request.
func New(c *cluster.Cluster) *Lookups {
	return &Lookups{Answers: policy.Answers{}, Replies: make(chan policy.Answer), cluster: c, open: map[config.APIVersion]bool{}}
}

func Once(ctx context.Context, c *cluster.Cluster, rules []*policy.Rule) policy.Answers {
	l := New(c)
	asked := policy.GroupVersions(rules)
	for _, reply := range shared.Map(asked, len(asked), func(one config.APIVersion) policy.Answer { return l.lookUp(ctx, one) }) {
		l.Take(reply)
	}
	return l.Answers
}

// Ask starts a lookup of each groupVersion that has none under way.
func (l *Lookups) Ask(ctx context.Context, groupVersions []config.APIVersion) {
	for _, groupVersion := range groupVersions {
		if l.open[groupVersion] {
			continue
		}
		l.open[groupVersion] = true
		l.asking.Go(func() {
			select {
			case l.Replies <- l.lookUp(ctx, groupVersion):
			case <-ctx.Done():
			}
		})
	}
}

func (l *Lookups) Wait() { l.asking.Wait() }

// Unanswered forgets the answers that no rule needs, and returns the groupVersions that have never had one.
func (l *Lookups) Unanswered(rules []*policy.Rule) []config.APIVersion {
	needed := policy.GroupVersions(rules)
	maps.DeleteFunc(l.Answers, func(asked config.APIVersion, _ policy.Answer) bool { return !slices.Contains(needed, asked) })
	return slices.DeleteFunc(needed, func(asked config.APIVersion) bool { return !l.Answers[asked].At.IsZero() })
}

// Aged are the answers that may no longer hold, although nothing has failed: the catalog, and those for which
// a rule does without its kind here because a sibling serves it.
func (l *Lookups) Aged(rules []*policy.Rule) (aged []config.APIVersion) {
	for groupVersion, answer := range l.Answers {
		elsewhere := len(answer.Elsewhere) > 0 && slices.ContainsFunc(rules, func(r *policy.Rule) bool {
			return r.GroupVersion() == groupVersion && !slices.ContainsFunc(answer.Served, r.Means)
		})
		if elsewhere || groupVersion == policy.Everything && time.Since(answer.At) > catalogAge {
			aged = append(aged, groupVersion)
		}
	}
	return aged
}

// Take stores a reply. After a failure what works goes on: its informers say so if they cannot.
func (l *Lookups) Take(r policy.Answer) {
	delete(l.open, r.GroupVersion)
	if last, answered := l.Answers[r.GroupVersion]; r.Err != nil {
		if r.GroupVersion != policy.Everything && answered && last.Err == nil {
			return
		}
		r.Served = append(r.Served, slices.DeleteFunc(slices.Clone(last.Served), func(kind kube.Served) bool {
			present := slices.ContainsFunc(r.Served, func(s kube.Served) bool { return s.Resource == kind.Resource })
			return present || r.Stale != nil && !slices.Contains(r.Stale, kind.Group)
		})...)
	}
	l.Answers[r.GroupVersion] = r
}

func (l *Lookups) lookUp(ctx context.Context, groupVersion config.APIVersion) policy.Answer {
	answer := policy.Answer{GroupVersion: groupVersion, At: time.Now()}
	if groupVersion == policy.Everything {
		catalog, err := l.cluster.Discovery.Catalog(ctx)
		if answer.Served, answer.Stale, answer.Err = catalog.Served, catalog.Stale, err; len(catalog.Stale) > 0 {
			answer.Err = fmt.Errorf("the API group %s does not answer, so its kinds are left out; check `kubectl get apiservices`",
				strings.Join(catalog.Stale, ", "))
		}
		return answer
	}
	answer.Served, answer.Err = l.cluster.Discovery.Served(ctx, string(groupVersion))
	for _, sibling := range l.cluster.Siblings() {
		served, _ := sibling.Discovery.Served(ctx, string(groupVersion)) // The sibling reports its own trouble.
		answer.Elsewhere = append(answer.Elsewhere, served...)
	}
	return answer
}

// LogSkipped names the kinds that a rule for every kind does without.
func LogSkipped(log *slog.Logger, kinds []string) {
	if len(kinds) > 0 {
		slices.Sort(kinds)
		log.Warn(`Kind "*" skips kinds that RBAC withholds; grant get, list, watch and delete, or put them in excludeKinds`,
			"kinds", strings.Join(kinds, " "))
	}
}
