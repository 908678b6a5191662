package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	probeEvery = time.Minute
	// probeGrace is how long probes must fail before that is a problem, and not a delay.
	probeGrace = 5 * time.Second
)

var errNotLoaded = errors.New("the API server does not call the webhooks yet")

// webhooks are one revision of them. Revisions count the changes of digest.
type webhooks struct {
	digest   string
	revision uint64
}

// probed is the last revision that was seen to work, and what has been wrong for some time, if anything.
type probed struct {
	revision uint64
	problem  error
}

// runProber finds out whether the API server has the latest webhooks, and reaches a replica through them.
func (l *Leader) runProber() {
	var failingSince time.Time
	for l.reprobe.Wait(l.ctx, nil); l.ctx.Err() == nil; {
		wanted, found := l.wanted.Load(), *l.probed.Load()
		err := l.probe(wanted.digest)
		failingSince = cmp.Or(failingSince, time.Now())
		pause := min(25*time.Millisecond+time.Since(failingSince)/2, 2*time.Second)
		switch {
		case err == nil:
			found, pause, failingSince = probed{revision: wanted.revision}, probeEvery, time.Time{}
		case wanted != l.wanted.Load() && (errors.Is(err, webhook.ErrPending) || errors.Is(err, errNotLoaded)):
			failingSince = time.Time{} // the webhooks are changing faster than they are loaded
		case time.Since(failingSince) >= probeGrace:
			found.problem = err
		}
		if old := l.probed.Swap(&found); old.revision != found.revision || fmt.Sprint(old.problem) != fmt.Sprint(found.problem) {
			for _, q := range l.arrangement.Load().quotas {
				l.hurry(q.progress)
			}
		}
		l.reprobe.Wait(l.ctx, time.After(pause))
	}
}

// probe creates a ledger in dry run, with a label that only this revision's probe webhook matches.
func (l *Leader) probe(digest string) error {
	if err := l.registrar.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.ctx, 2*hooks.EnforceTimeout*time.Second)
	defer cancel()
	err := l.Home.Client.TryCreate(ctx, spec.Ledgers, kube.Key{Namespace: l.Namespace}, &v1alpha1.QuantityLedger{
		TypeMeta:   metav1.TypeMeta{APIVersion: spec.Ledgers.APIVersion(), Kind: spec.Ledgers.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{hooks.ProbeLabel: digest}},
		Status:     ledger.Start(ledger.Terms{}),
	})
	switch {
	case err == nil:
		return errNotLoaded
	case strings.Contains(err.Error(), hooks.ProbeAnswer):
		return nil
	}
	return fmt.Errorf("a dry run did not reach the webhook; check --webhook.url or --webhook.service, "+
		"network policies, and that the namespace %s exists: %w", l.Namespace, kube.WithHint(err))
}
