package leader

import (
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
)

// respellAfter is how soon a schema is asked again that was unknown, or lacked a field.
const respellAfter = time.Minute

// spelled is what the kinds' schemas say of a quota's sources.
type spelled struct {
	readiness
	basis string
	// until is zero if the finding lasts as long as the basis.
	until time.Time
}

// spell finds the misspelt paths of a quota that was stored while no replica could reject it. Its other sources are still enforced.
func (l *Leader) spell(q *quota) {
	if s := q.spelled; s != nil && s.basis == q.Basis && (s.until.IsZero() || time.Now().Before(s.until)) {
		return
	}
	q.spelled = &spelled{readiness: enforcing, basis: q.Basis}
	if !l.Home.ServesObjects() {
		return
	}
	for _, meter := range q.Meters {
		problems, err := l.Spelling.Check(l.ctx, meter)
		if err != nil || len(problems) > 0 {
			q.spelled.until = time.Now().Add(respellAfter)
		}
		if len(problems) > 0 {
			q.spelled.readiness = readiness{reason: v1alpha1.ReasonInvalidSpec, message: "A source can find nothing: " + problems[0].Detail}
		}
	}
}
