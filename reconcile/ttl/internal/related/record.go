package related

import (
	"encoding/json"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const recordVersion = 1

// record is a Namespace's last activity, which outlasts both the objects that showed it and the process that saw them.
// It is a stored format, in policy.ActivityKey.
type record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// recordedOn is no earlier than the Namespace's creation. A time in the future is not ours, and would get round maxAfter.
func recordedOn(namespace *kube.Object, now policy.Instant) policy.Instant {
	var r record
	err := json.Unmarshal([]byte(namespace.Annotations[policy.ActivityKey]), &r)
	if err != nil || r.Version != recordVersion || r.Time.Before(namespace.Created) || r.Time.After(now.Add(time.Minute).Time()) {
		return policy.Ceil(namespace.Created)
	}
	return policy.Ceil(r.Time)
}

// Unrecorded returns the record that a Namespace's entry lacks, or nil. One that is due has nothing left to lose.
func (f *Feature) Unrecorded(e *schedule.Entry) *string {
	if e.Phase != schedule.PhaseWaiting || e.Rule.Since.Activity == nil || e.Rule.OnlyLogs {
		return nil
	}
	clock := f.clocks[e.Key()][e.Rule.Name]
	if clock == nil || clock.latest <= clock.recorded {
		return nil
	}
	text, _ := json.Marshal(record{recordVersion, clock.latest.Time()}) //nolint:errchkjson // The time is near the present.
	return new(string(text))
}
