package sweep

import (
	"time"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

func (p policy) calendar() times.Calendar { return times.Calendar{Freezes: p.freezes} }

// thaw moves a decision's deadline out of any freeze.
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

// untilThaw shortens the pause before the next round, so that one comes as a freeze ends.
func (s *Sweeper) untilThaw(pause time.Duration) time.Duration {
	now := s.cluster.Now()
	if left := s.calendar().Next(now).Sub(now); left > 0 {
		return min(pause, left)
	}
	return pause
}
