package admit

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

const (
	withdrawWithin = 2 * time.Second
	// crowded is the number of lingering reservations past which creates are checked for being
	// duplicates first. Those hold no room, but a client that repeats one could fill the ledger.
	crowded = 32
)

// reserve takes room in all of the ledgers, or in none.
func (r *review) reserve(ctx context.Context, items []item, response *admissionv1.AdmissionResponse) (err error) {
	if slices.ContainsFunc(items, item.crowded) {
		if err := r.duplicate(ctx); err != nil {
			return err
		}
	}
	if len(items) > 1 {
		items = likelyRefusalsFirst(items)
	}
	var held []item
	defer func() {
		if err != nil {
			r.withdraw(ctx, held)
			return
		}
		for _, it := range held {
			r.Counters.count(it.quota, r.identity.Workspace, Allowed)
		}
	}()

	for _, it := range items {
		strict := it.quota.Enforcement == v1alpha1.Deny
		answer, err := r.ask(ctx, it, strict)
		switch {
		case err != nil:
			r.Counters.count(it.quota, r.identity.Workspace, Failed)
			if strict {
				return fmt.Errorf("%s: %w", it.quota, err)
			}
		case answer.Verdict == ledger.Admitted:
			held = append(held, it)
		case strict && answer.Verdict == ledger.Outdated:
			return fmt.Errorf("%s: %w", it.quota, errOutdated)
		case strict || answer.Verdict == ledger.OverLimit:
			if strict {
				if err := r.duplicate(ctx); err != nil {
					return err
				}
			}
			if err := r.object(it.quota, explain(it, answer, r.Home.Now()), response); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *review) ask(ctx context.Context, it item, strict bool) (ledger.Answer, error) {
	request := ledger.Request{Op: ledger.Reserve, Entry: it.entry, Terms: it.quota.Terms, Patience: r.patience}
	if r.dryRun() {
		request.Op = ledger.Check
	}
	if !strict {
		// A quota that only advises must not hold a request up, whichever webhook it came by.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, advising.deadline)
		defer cancel()
		request.Patience = time.Now().Add(advising.patience)
	}
	return it.book.Ask(ctx, request)
}

func (it item) crowded() bool {
	l, _ := it.book.State()
	if l == nil || len(l.Status.Reservations) <= crowded {
		return false
	}
	// Reservations are in order of age.
	return l.Status.Reservations[crowded].Examined
}

// likelyRefusalsFirst orders items so that room is seldom taken only to be given back.
func likelyRefusalsFirst(items []item) []item {
	var unlikely, likely, advisory []item
	for _, it := range items {
		l, _ := it.book.State()
		switch {
		case it.quota.Enforcement != v1alpha1.Deny:
			advisory = append(advisory, it)
		case l == nil || l.Status.Phase != v1alpha1.LedgerOpen || amount.Less(ledger.Usage(&l.Status).Available, it.entry.Amount):
			likely = append(likely, it)
		default:
			unlikely = append(unlikely, it)
		}
	}
	return slices.Concat(likely, unlikely, advisory)
}

// withdraw gives room back before the client hears of the refusal. If that takes too long,
// the books go on with it.
func (r *review) withdraw(ctx context.Context, held []item) {
	if r.dryRun() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawWithin)
	defer cancel()
	for _, it := range held {
		_, _ = it.book.Ask(ctx, ledger.Request{Op: ledger.Withdraw, Entry: it.entry})
	}
}

// duplicate refuses a create whose name is taken, as storage would. Clients that create
// unless the object exists depend on that answer.
func (r *review) duplicate(ctx context.Context) error {
	if r.before != nil {
		return nil
	}
	site, err := r.Sites.Find(ctx, r.identity.Workspace, r.kind)
	if err == nil {
		_, err = site.Client.GetMeta(ctx, r.resource, r.identity.Key)
	}
	if err != nil {
		return nil //nolint:nilerr // The ledger's verdict stands unless the name is known to be taken.
	}
	return refusal{apierrors.NewAlreadyExists(r.resource.GroupResource(), r.identity.Name).Status()}
}

// explain words a ledger's refusal. It names no object, since the ledger may span tenants.
func explain(it item, answer ledger.Answer, now time.Time) string {
	status := answer.Status
	switch {
	case answer.Verdict == ledger.Full:
		return fmt.Sprintf("%s is tracking too many requests whose objects have not appeared; try again shortly", it.quota)
	case answer.Verdict == ledger.Uncounted && status != nil && status.Phase == v1alpha1.LedgerRebuilding:
		return fmt.Sprintf("%s admits no growth while its lost ledger is rebuilt; try again in a few minutes", it.quota)
	case answer.Verdict == ledger.Uncounted:
		return fmt.Sprintf("%s admits no growth until it has been counted; try again, or see its Ready condition", it.quota)
	}
	text := func(a amount.Amount) string { return amount.Text(amount.Like(a, status.Limit)) }
	short := amount.Excess(amount.Add(ledger.Usage(status).Allocated, it.entry.Amount), status.Limit)
	message := fmt.Sprintf("%s would be exceeded: requested %s, used %s, reserved %s, limit %s; ",
		it.quota, text(it.entry.Amount), text(status.Used), text(status.Reserved), text(status.Limit))
	if short.IsZero() {
		return message + "the room was held by other requests, so try again"
	}
	message += text(short) + " short"
	if status.Forecast == nil || amount.Less(status.Limit, it.entry.Amount) {
		return message
	}
	steps := status.Forecast.Steps
	enough := slices.IndexFunc(steps, func(step v1alpha1.ForecastStep) bool { return !amount.Less(step.Freed, short) })
	switch {
	case enough >= 0:
		message += fmt.Sprintf("; %s will be freed by expiry at %s", text(steps[enough].Freed), moment(steps[enough].At.Time, now))
	case len(steps) > 0:
		message += fmt.Sprintf("; expiry will free only %s", text(status.Forecast.Total))
	}
	return message
}

// moment gives the first whole minute that is not before at, with its date unless that is today.
func moment(at, now time.Time) string {
	at = at.UTC().Add(time.Minute - time.Nanosecond).Truncate(time.Minute)
	if at.Format(time.DateOnly) == now.UTC().Format(time.DateOnly) {
		return at.Format("15:04 UTC")
	}
	return at.Format("2006-01-02 15:04 UTC")
}
