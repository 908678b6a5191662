package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

const (
	// crowded is the number of lingering reservations past which creates are checked for being
	// duplicates first. Those hold no room, but a client that repeats one could fill the ledger.
	crowded = 32
	// waitForRoom is what Tekton, Argo Workflows and Flyte look for in a 403. Without it they fail the run.
	waitForRoom = "exceeded quota: "
)

// reserve takes room in all of the ledgers, or in none.
func (r *review) reserve(ctx context.Context, items []item) (err error) {
	if slices.ContainsFunc(items, item.crowded) {
		if err := r.duplicate(ctx); err != nil {
			return err
		}
	}
	var held []item
	defer func() {
		if err != nil {
			r.tell(context.WithoutCancel(ctx), ledger.Withdraw, held)
			return
		}
		for _, it := range held {
			r.count(it.quota, it.part, Allowed)
			r.tellShare(it)
		}
	}()

	// Every request takes room in the same order, or two could each hold what the other waits for,
	// and both be refused. So as not to hold room while it waits, it first awaits what looks full.
	if i := slices.IndexFunc(items, item.beyondReclaim); i >= 0 && !r.dryRun() && slices.ContainsFunc(items, item.reclaims) {
		// That one rejects it first, so that no other makes room in vain.
		if _, err := r.put(ctx, ledger.Await, items[i]); err != nil {
			return err
		}
	}
	for i, it := range items {
		if i > 0 && it.quota.Denies() && !r.dryRun() && it.looksFull() {
			if _, err := r.put(ctx, ledger.Await, it); err != nil {
				return err
			}
		}
	}
	op := ledger.Reserve
	if r.dryRun() {
		op = ledger.Check
	}
	for _, it := range items {
		admitted, err := r.put(ctx, op, it)
		if err != nil {
			return err
		}
		if admitted {
			held = append(held, it)
		}
	}
	return nil
}

// tellShare shows a dry run the figures of its own group. A tenant may not read the quota, which has every team's.
func (r *review) tellShare(it item) {
	if !r.dryRun() || it.part.Group == "" || it.quota.Enforcement == v1alpha1.Audit {
		return
	}
	status, terms := it.status(), it.quota.TermsOf(it.part.Group, r.Home.Now())
	share := it.quota.In(it.part.Group) + " has room: " + figures(it.entry.Amount, status.Used, status.Reserved, terms.Limit)
	if !terms.Until.IsZero() {
		share += " until " + moment(terms.Until, r.Home.Now())
	}
	r.response.Warnings = append(r.response.Warnings, share)
}

func figures(requested, used, reserved, limit amount.Amount) string {
	text := amount.UnitOf(limit, requested, used).Text
	return fmt.Sprintf("requested %s, used %s, reserved %s, limit %s", text(requested), text(used), text(reserved), text(limit))
}

// put asks one ledger. Only a strict quota gives an error.
func (r *review) put(ctx context.Context, op ledger.Op, it item) (admitted bool, _ error) {
	request := ledger.Request{Op: op, Entry: it.entry, Terms: it.quota.TermsOf(it.part.Group, r.Home.Now()), WaitUntil: r.wait}
	request.Shared = it.quota.Global() && it.quota.Per != corev1.LabelMetadataName
	if !it.quota.Denies() {
		// A quota that only advises must not hold a request up, whichever webhook it came by.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, advising.deadline)
		defer cancel()
		request.WaitUntil = time.Now().Add(advising.wait)
	}
	answer, err := it.client.Ask(ctx, request)
	if err != nil {
		r.count(it.quota, it.part, Failed)
	}
	switch {
	case answer.Verdict == ledger.Admitted:
		return true, nil
	case !it.quota.Denies() && answer.Verdict != ledger.OverLimit:
		return false, nil
	case answer.Verdict == ledger.Unenforced:
		r.response.Warnings = append(r.response.Warnings, it.quota.String()+" is not enforced; its Ready condition says why")
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%s: %w", it.quota, err)
	case answer.Verdict == ledger.Outdated:
		return false, fmt.Errorf("%s: %w", it.quota, errOutdated)
	case !it.quota.Denies():
		return false, r.object(it.quota, explain(it, answer, r.Home.Now()))
	}
	if err := r.duplicate(ctx); err != nil {
		return false, err
	}
	if answer.Verdict == ledger.OverShare || answer.Verdict == ledger.Full {
		it.client.LogUnseen(it.quota.Key, it.entry.Namespace)
	}
	return false, r.object(it.quota, waitForRoom+explain(it, answer, r.Home.Now()))
}

// status is the ledger as last seen, and has no phase if there is none.
func (it item) status() *v1alpha1.LedgerStatus {
	l, _ := it.client.State()
	return &cmp.Or(l, &v1alpha1.QuantityLedger{}).Status
}

func (it item) looksFull() bool {
	l := it.status()
	return l.Phase != v1alpha1.LedgerOpen || amount.Less(ledger.Usage(l).Available, it.entry.Amount)
}

// reclaims reports whether a rejection by this quota may have objects deleted.
func (it item) reclaims() bool { return ledger.Reclaimable(it.status()) != nil }

// beyondReclaim reports whether a Deny quota would lack the room even after reclaiming all that it may.
func (it item) beyondReclaim() bool {
	l := it.status()
	room := amount.Add(l.Limit, *cmp.Or(ledger.Reclaimable(l), &amount.Amount{}))
	return l.Phase != "" && it.quota.Denies() && amount.Less(room, amount.Add(l.Used, it.entry.Amount))
}

func (it item) crowded() bool {
	oldestFirst := it.status().Reservations
	return len(oldestFirst) > crowded && oldestFirst[crowded].Examined
}

// tell gives room back before the client hears of a refusal, or announces that room is about to be free.
// The answer does not depend on it, and does not wait long.
func (r *review) tell(ctx context.Context, op ledger.Op, items []item) {
	if r.dryRun() || len(items) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, advising.deadline)
	defer cancel()
	for _, it := range items {
		_, _ = it.client.Ask(ctx, ledger.Request{Op: op, Entry: it.entry})
	}
}

// duplicate refuses a create whose name is taken, as storage would. Clients that create
// unless the object exists depend on that answer.
func (r *review) duplicate(ctx context.Context) error {
	if r.before != nil {
		return nil
	}
	member, err := r.Members.Find(ctx, r.identity.Workspace, r.kind)
	if err == nil {
		_, err = member.Client.GetMeta(ctx, r.resource, r.identity.Key)
	}
	if err != nil {
		return nil //nolint:nilerr // The ledger's verdict stands unless the name is known to be taken.
	}
	return refusal{apierrors.NewAlreadyExists(r.resource.GroupResource(), r.identity.Name).Status()}
}

// explain words a ledger's refusal. It names no object, since the ledger may span tenants.
func explain(it item, answer ledger.Answer, now time.Time) string {
	status, name := answer.Status, it.quota.In(it.part.Group)
	switch {
	case answer.Verdict == ledger.Full:
		return fmt.Sprintf("%s is tracking too many requests whose objects have not appeared; try again shortly", name)
	case answer.Verdict == ledger.OverShare:
		return fmt.Sprintf("%s holds too much for earlier requests of this namespace or controller whose objects have not appeared; "+
			"see what else rejects them, and try again shortly", name)
	case answer.Verdict == ledger.Uncounted && status != nil && status.Phase == v1alpha1.LedgerRebuilding:
		return fmt.Sprintf("%s admits no growth while its lost ledger is rebuilt; try again in a few minutes", name)
	case answer.Verdict == ledger.Uncounted:
		return fmt.Sprintf("%s admits no growth until it has been counted; try again, or see its Ready condition", name)
	}
	text := amount.UnitOf(status.Limit, it.entry.Amount, status.Used).Text
	short := ledger.Short(status, it.entry.Amount)
	message := name + " would be exceeded: " + figures(it.entry.Amount, status.Used, status.Reserved, status.Limit) + "; "
	if short.IsZero() {
		return message + "the room was held by other requests, so try again"
	}
	message += text(short) + " short"
	if room := ledger.Reclaimable(status); room != nil && !amount.Less(*room, short) {
		return message + fmt.Sprintf("; %s can be reclaimed, so try again shortly", text(*room))
	}
	switch at, freed := it.quota.FitsAt(it.part.Group, status, it.entry.Amount, now); {
	case !at.IsZero() && !at.Equal(it.quota.TermsOf(it.part.Group, at.Add(-time.Second)).Until):
		message += fmt.Sprintf("; %s will be freed by expiry at %s", text(freed), moment(at, now))
	case !at.IsZero():
		message += "; it will fit when an override ends at " + moment(at, now)
	case !freed.IsZero() && amount.Less(freed, short) && !amount.Less(status.Limit, it.entry.Amount):
		message += "; expiry will free only " + text(freed)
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
