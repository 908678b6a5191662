package ttl

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
)

// catalogAge is how old the catalog may get while a rule covers every kind.
const catalogAge = 5 * time.Second

// lookups asks discovery in the background, each question apart, so that a group that hangs delays no other.
type lookups struct {
	options Options
	tick    <-chan time.Time
	replies chan reply
	open    map[config.APIVersion]bool
	asking  sync.WaitGroup
}

type reply struct {
	question config.APIVersion
	offer
}

func newLookups(options Options) *lookups {
	return &lookups{options: options, tick: time.Tick(kube.ResolveInterval), replies: make(chan reply), open: map[config.APIVersion]bool{}}
}

// start asks the questions that are not open already.
func (l *lookups) start(ctx context.Context, questions []config.APIVersion) {
	for _, question := range questions {
		if l.open[question] {
			continue
		}
		l.open[question] = true
		l.asking.Go(func() {
			select {
			case l.replies <- reply{question, l.options.ask(ctx, question)}:
			case <-ctx.Done():
			}
		})
	}
}

func (e *Engine) unanswered() []config.APIVersion {
	return slices.DeleteFunc(questions(e.rules), func(question config.APIVersion) bool {
		_, answered := e.answers[question]
		return answered
	})
}

// doubtful are the questions worth asking again. A kind that is being watched needs none.
func (e *Engine) doubtful() (again []config.APIVersion) {
	for r := range e.problems {
		again = append(again, r.asks())
	}
	for _, t := range e.trackers {
		if _, problem := t.obstacles(); apierrors.IsNotFound(problem) {
			again = append(again, config.APIVersion(t.book.resource.APIVersion()))
		}
	}
	for question, answer := range e.answers {
		if question == everything && time.Since(answer.at) > catalogAge || e.servedElsewhere(question) {
			again = append(again, question)
		}
	}
	return slices.DeleteFunc(questions(e.rules), func(question config.APIVersion) bool { return !slices.Contains(again, question) })
}

// servedElsewhere reports whether a rule does without its kind here because a sibling serves it.
func (e *Engine) servedElsewhere(question config.APIVersion) bool {
	answer := e.answers[question]
	return len(answer.elsewhere) > 0 && slices.ContainsFunc(e.rules, func(r *rule) bool {
		return r.asks() == question && !slices.ContainsFunc(answer.served, r.means)
	})
}

func (e *Engine) answer(r reply) {
	if r.err != nil {
		for _, rule := range e.rules {
			if rule.asks() == r.question {
				e.countError(rule, reasonDiscovery)
			}
		}
		if r.question == everything && r.served == nil {
			r.served = e.answers[everything].served // Their informers go on, and say so if they cannot.
		}
	}
	if slices.Contains(questions(e.rules), r.question) {
		e.answers[r.question] = r.offer
	}
}
