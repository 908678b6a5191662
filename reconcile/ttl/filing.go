package ttl

import "time"

// phaseOf says where an entry belongs.
func (b *book) phaseOf(e *entry, now instant) phase {
	_, inScope := b.cluster(e.scope.key.Workspace)
	switch {
	case !inScope || e.rule == nil || !e.rule.active:
		return phaseIdle
	case e.state == invalid:
		return phaseInvalid
	case e.state == terminating:
		return phaseTerminating
	case e.state != scheduled || e.gone:
		return phaseIdle
	case e.spared && e.source == fromAfter:
		return phaseSpared
	case now < e.deadline:
		return phaseWaiting
	case e.rehearsed && e.rule.rehearsal || e.rule.brake.holds():
		return phaseParked
	case e.flying:
		return phaseFlying
	case e.failures > 0:
		return phaseRetrying
	default:
		return phaseDue
	}
}

// file puts an idle entry where it belongs, and counts it.
func (b *book) file(e *entry, now instant) {
	e.phase, e.wake = b.phaseOf(e, now), e.deadline
	switch {
	case e.phase == phaseWaiting && e.owesNotice():
		e.wake = e.deadline.add(-time.Duration(e.rule.NotifyBefore))
	case e.phase == phaseInvalid && !e.notified:
		e.notified = true
		b.invalid(e)
	case e.phase == phaseRetrying:
		e.wake = e.retryAt
	case e.phase == phaseParked && !e.rule.rehearsal:
		b.holding[e.rule] = true
	}
	if q := b.queueOf(e.phase); q != nil {
		q.add(e)
	}
	b.count(e, +1)
	if e.suspect != nil && e.phase < phaseDue {
		b.appeals = append(b.appeals, e)
	}
}

// unfile makes an entry idle. Its verdict must not change between file and unfile.
func (b *book) unfile(e *entry) {
	if q := b.queueOf(e.phase); q != nil {
		q.remove(e)
	}
	b.count(e, -1)
	e.phase = phaseIdle
}

func (b *book) refile(e *entry, now instant) {
	b.unfile(e)
	b.file(e, now)
}

func (b *book) queueOf(p phase) *queue {
	switch p {
	case phaseWaiting:
		return &b.timers
	case phaseDue:
		return &b.due
	case phaseRetrying:
		return &b.retries
	default:
		return nil
	}
}

func (e *entry) owesNotice() bool {
	return e.rule.NotifyBefore > 0 && !e.notified && !e.rule.rehearsal
}

// advance moves on what the passing of time, or the release of a brake, has changed.
func (b *book) advance(now instant) {
	for e := b.timers.ripe(now); e != nil; e = b.timers.ripe(now) {
		if now < e.deadline {
			e.notified = true
			b.notice(e)
		}
		b.refile(e, now)
	}
	b.hearAppeals()
	for r := range b.holding {
		if r.brake.holds() {
			continue
		}
		delete(b.holding, r)
		for e := range b.all() {
			if e.rule == r && e.phase == phaseParked {
				b.refile(e, now)
			}
		}
	}
}
