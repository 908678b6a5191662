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
)

// holdReason is that of an object whose volumes cannot be retained.
const holdReason = "undo"

// safeguard is one attempt at deleting an object.
type safeguard struct {
	*Keeper
	object deletion.Object
	cause  archive.Cause
	terms  archive.Terms
	// recorded is false for a rule with `archive: false`.
	recorded bool

	steps []deletion.Safeguard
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

// Prepare implements deletion.Safeguard.
func (s *safeguard) Prepare(ctx context.Context) error {
	if err := s.refuseRetained(ctx); err != nil {
		return err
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
	s.steps = append(s.steps, record)
	return err
}

// prepareClaim retains a claim's volume. One that goes with its owner also needs a record of its own.
func (s *safeguard) prepareClaim(ctx context.Context, c claim) error {
	retained := &retention{Keeper: s.Keeper, claim: c, rule: s.terms.Rule, keep: s.terms.Keep}
	s.steps = append(s.steps, retained)
	if err := retained.Prepare(ctx); err != nil {
		cause := kube.WithHint(err).Error() // A conflict of the volume's must not pass for the object's.
		return deletion.Faultf(holdReason, "cannot retain volume %s of claim %s, so %s stays: %s", c.volume, c.Key, s.subject(), cause)
	}
	if !s.recorded || c.UID == s.object.UID || kinds.IsNamespaces(s.object.Resource) {
		return nil
	}
	cause, terms := s.cause, s.terms
	cause.Reason, cause.With, terms.Data = "with its owner, "+s.subject(), s.object.UID, true
	record := s.bin.Safeguard(s.Recorder, c.Object, cause, terms)
	s.steps = append(s.steps, record)
	return record.Prepare(ctx)
}

// refuseRetained keeps a rule from deleting a PersistentVolume that is retained, which would leak its disk.
func (s *safeguard) refuseRetained(ctx context.Context) error {
	if s.object.Resource.GroupResource() != Volumes.GroupResource() {
		return nil
	}
	v, err := readVolume(ctx, s.cluster.Client, s.object.Key.Name)
	if err != nil {
		return deletion.Faultf(holdReason, "cannot tell whether %s is retained, so it stays: %w", s.subject(), kube.WithHint(err))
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

// Finish implements deletion.Safeguard.
func (s *safeguard) Finish(ctx context.Context, err error) {
	for _, step := range slices.Backward(s.steps) {
		step.Finish(ctx, err)
	}
	if err != nil {
		return
	}
	if s.logged.Began("unrecorded "+s.terms.Rule, s.missed != nil) {
		s.cluster.Log.Warn("Deleting objects without undo. Data is held instead", "rule", s.terms.Rule, "err", s.missed)
	}
	if s.missed != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unrecorded++
	}
}
