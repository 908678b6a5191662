package leader

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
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
	// probeEvery is how often webhooks that work are tried again.
	probeEvery = time.Minute
	// probeGrace is how long probes must fail before that is a problem, and not a delay.
	probeGrace = 5 * time.Second
)

var errNotLoaded = errors.New("the API server does not call the webhooks yet")

// unreachedError means that the API server has the webhooks, and gets no answer through them.
type unreachedError struct{ error }

// consequence says what a problem of the prober means for a quota.
func (p *prober) consequence(problem error, q *spec.Quota) string {
	if _, unreached := errors.AsType[unreachedError](problem); unreached && q.Enforcement == v1alpha1.Deny && !p.FailOpen {
		return "Requests that the quota has to review are refused: " + problem.Error()
	}
	return "The quota may not be enforced: " + problem.Error()
}

// prober finds out whether the API server has the latest webhooks, and reaches a replica through them.
type prober struct {
	*Leader
	wake signal

	mu     sync.Mutex
	digest string
	// Revisions count the changes of digest.
	revision, confirmed uint64
	problem             error
}

// expect states the digest of the webhooks, and returns their revision.
func (p *prober) expect(digest string) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if digest != p.digest {
		p.digest = digest
		p.revision++
		p.wake.raise()
	}
	return p.revision
}

// state returns the last revision that was seen to work, and what has been wrong for some time, if anything.
func (p *prober) state() (confirmed uint64, problem error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.confirmed, p.problem
}

func (p *prober) run() {
	var failingSince time.Time
	for p.wake.wait(p.ctx, nil); p.ctx.Err() == nil; {
		p.mu.Lock()
		digest, revision := p.digest, p.revision
		p.mu.Unlock()

		err := p.probe(digest)
		if err == nil || failingSince.IsZero() {
			failingSince = time.Now()
		}
		failingFor := time.Since(failingSince)

		p.mu.Lock()
		before, beforeProblem := p.confirmed, fmt.Sprint(p.problem)
		pause := min(25*time.Millisecond+failingFor/2, 2*time.Second)
		switch {
		case err == nil:
			p.confirmed, p.problem, pause, failingSince = revision, nil, probeEvery, time.Time{}
		case revision != p.revision && (errors.Is(err, webhook.ErrPending) || errors.Is(err, errNotLoaded)):
			failingSince = time.Time{} // the webhooks are changing faster than they are loaded
		case failingFor >= probeGrace:
			p.problem = err
		}
		changed := before != p.confirmed || beforeProblem != fmt.Sprint(p.problem)
		p.mu.Unlock()
		if changed {
			p.touchAll()
		}
		p.wake.wait(p.ctx, time.After(pause))
	}
}

// probe creates a ledger in dry run, with a label that only this revision's probe webhook matches.
func (p *prober) probe(digest string) error {
	if err := p.Registrar.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(p.ctx, 2*hooks.EnforceTimeout*time.Second)
	defer cancel()
	err := p.Home.Client.TryCreate(ctx, spec.Ledgers, kube.Key{Namespace: p.Namespace}, &v1alpha1.QuantityLedger{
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
	problem := fmt.Errorf("a dry run did not reach the webhook; check --webhook.url or --webhook.service, network policies, and that the namespace %s exists: %w", p.Namespace, kube.WithHint(err))
	if strings.Contains(err.Error(), `failed calling webhook "`+string(hooks.Probe)+".") {
		return unreachedError{problem}
	}
	return problem
}
