package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	// holdReason is that of an object whose volumes cannot be retained.
	holdReason = "undo"
	// revertTimeout bounds the revert after a DELETE was refused.
	revertTimeout = 10 * time.Second
)

// safeguard is one attempt at deleting an object.
type safeguard struct {
	*Keeper
	object deletion.Object
	cause  archive.Cause
	terms  archive.Terms
	// recorded is false for a rule with `archive: false`.
	recorded bool

	records []deletion.Safeguard
	// changed are the volumes whose policy this attempt has changed.
	changed []*volume
	// missed says why the deletion cannot be taken back, if it goes on all the same.
	missed error
}

// Safeguard returns what makes one deletion reversible. It includes the archive, if there is one.
func (k *Keeper) Safeguard(object deletion.Object, rule *config.TTLRule, cause archive.Cause) deletion.Safeguard {
	c := k.Config()
	return &safeguard{Keeper: k, object: object, cause: cause, recorded: rule.Archived(), terms: archive.Terms{
		Rule: rule.Name, Keep: c.UndoOfTTL(rule), Limit: int64(c.BinSize),
		Data: kinds.HoldsData(object.Resource.Group, object.Resource.Name),
	}}
}

func (s *safeguard) Prepare(ctx context.Context) error {
	if hold := CheckRetained(ctx, s.cluster.Client, s.object); hold != nil {
		return hold
	}
	claims, err := s.claimsOf(ctx, s.object)
	if err != nil && !s.excuses(err) {
		return deletion.Faultf(holdReason, "cannot tell which claims go with %s, so it stays: %w", s.subject(), kube.WithHint(err))
	}
	for _, c := range claims {
		if err := s.prepareClaim(ctx, c); err != nil {
			return err
		}
	}
	if !s.recorded {
		return nil
	}
	record := s.bin.Safeguard(s.Recorder, s.object, s.cause, s.terms)
	if err = record.Prepare(ctx); err != nil && !s.Recorder.On() && s.excuses(err) {
		record.Finish(ctx, err)
		return nil
	}
	s.records = append(s.records, record)
	return err
}

// prepareClaim retains a claim's volume. One that goes with its owner also needs a record of its own.
func (s *safeguard) prepareClaim(ctx context.Context, c claim) error {
	if err := s.retain(ctx, c); err != nil {
		cause := kube.WithHint(err).Error() // A conflict of the volume's must not pass for the object's.
		return deletion.Faultf(holdReason, "cannot retain volume %s of claim %s, so %s stays: %s", c.volume, c.Key, s.subject(), cause)
	}
	if !s.recorded || c.UID == s.object.UID || kinds.IsNamespaces(s.object.Resource) {
		return nil
	}
	cause, terms := s.cause, s.terms
	cause.Reason, cause.With, terms.Data = "with its owner, "+s.subject(), s.object.UID, true
	record := s.bin.Safeguard(s.Recorder, c.Object, cause, terms)
	s.records = append(s.records, record)
	return record.Prepare(ctx)
}

// retain comes before the DELETE, since a Released volume whose policy is Delete is destroyed at once.
func (s *safeguard) retain(ctx context.Context, c claim) error {
	v, err := readVolume(ctx, s.cluster.Client, c.volume)
	if err != nil || v == nil || v.claim().UID != c.UID {
		return err
	}
	now, first := s.cluster.Now().UTC(), !v.ours()
	m := &mark{Version: markVersion, Rule: s.terms.Rule, Policy: v.Spec.PersistentVolumeReclaimPolicy, At: now, Until: now.Add(s.terms.Keep)}
	if !first {
		m.Policy, m.Until = v.mark.Policy, times.Latest(m.Until, v.mark.Until)
	} else if m.Policy == retain {
		return nil
	}
	if err := v.write(ctx, s.cluster.Client, retain, c.UID, m); err != nil {
		return err
	}
	if s.note(v); first {
		s.changed = append(s.changed, v)
	}
	return nil
}

// CheckRetained keeps a rule from deleting a PersistentVolume that is retained, which would leak its disk.
func CheckRetained(ctx context.Context, client *kube.Client, o deletion.Object) *deletion.Hold {
	if o.Resource.GroupResource() != kinds.Volumes.GroupResource() {
		return nil
	}
	v, err := readVolume(ctx, client, o.Key.Name)
	if err != nil {
		return deletion.Faultf(holdReason, "cannot tell whether PersistentVolume %s is retained, so it stays: %w", o.Key, kube.WithHint(err))
	}
	if v != nil && v.mark != nil {
		return deletion.Holdf(holdReason, "it is retained until %s, so that its claim can be restored", v.mark.Until.Format(time.RFC3339))
	}
	return nil
}

// excuses reports whether the object goes although it cannot be taken back. Data never does.
func (s *safeguard) excuses(err error) bool {
	if s.terms.Data || !archive.HasNoBin(err) {
		return false
	}
	if hold := deletion.HoldIn(err); hold != nil {
		s.missed = errors.Unwrap(hold.Fault) // The hold says that the object stays.
	} else {
		s.missed = kube.WithHint(err)
	}
	return true
}

func (s *safeguard) subject() string { return fmt.Sprint(s.object.Resource.Kind, " ", s.object.Key) }

// Finish implements deletion.Safeguard. A volume that it does not revert is handed back when its time is up.
func (s *safeguard) Finish(ctx context.Context, err error) {
	for _, record := range slices.Backward(s.records) {
		record.Finish(ctx, err)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revertTimeout)
		defer cancel()
		for _, v := range s.changed {
			if deletion.Stayed(err) && v.handBack(ctx, s.cluster.Client) == nil {
				s.note(v)
			}
		}
		return
	}
	if s.logged.Began("unrecorded "+s.terms.Rule, s.missed != nil) {
		s.cluster.Log.Warn("Deleting objects without undo. Data is held instead", "rule", s.terms.Rule, "err", s.missed)
	}
	if s.missed != nil {
		s.unrecorded.Add(1)
	}
}
