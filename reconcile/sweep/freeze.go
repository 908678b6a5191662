package sweep

import (
	"time"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

func (p policy) calendar() times.Calendar { return times.Calendar{Freezes: p.Freezes} }

// thaw moves a decision's deadline out of any freeze. The brake counts before this, or
// a mistake that is made during a freeze would pass.
func (p policy) thaw(d decision, now time.Time) decision {
	if d.state != plan.Due && d.state != plan.Scheduled {
		return d
	}
	if deadline := p.calendar().Deadline(d.deadline, now); !deadline.Equal(d.deadline) {
		if d.deadline, d.frozen = deadline, true; deadline.After(now) {
			d.state = plan.Scheduled
		}
	}
	return d
}

// unfrozen is asked just before each request.
func (s *Sweeper) unfrozen() bool { return s.calendar().Allows(s.cluster.Now()) }

// untilThaw shortens the pause before the next round, so that one comes as a freeze ends.
func (s *Sweeper) untilThaw(pause time.Duration) time.Duration {
	now := s.cluster.Now()
	if left := s.calendar().Next(now).Sub(now); left > 0 {
		return min(pause, left)
	}
	return pause
}
