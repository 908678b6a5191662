package schedule

import (
	"hash/fnv"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// RollbackGrace is the least time between a rollback, with its warning, and the deletion. `kubectl rollout undo` gives
// a Deployment the annotations of its old ReplicaSet, and so undoes a keep or an extension.
const RollbackGrace = time.Hour

// rollout is a Deployment as it was last seen.
type rollout struct {
	uid types.UID
	// template is a hash of who owns which field of the Pod template. It tells of a change from metadata alone.
	template             uint64
	deadline, rolledBack policy.Instant
}

// noticeRollback notes when a rollback has shortened an object's life.
func (b *Schedule) noticeRollback(object *kube.Object, choices []policy.Decision, now policy.Instant) {
	if b.Resource.Group != "apps" || b.Resource.Kind != "Deployment" || len(choices) == 0 {
		return
	}
	current := rollout{uid: object.UID, deadline: math.MaxInt64}
	for _, v := range choices {
		if v.State == policy.Scheduled {
			current.deadline = min(current.deadline, v.Deadline)
		}
	}
	var undone policy.Instant
	current.template, undone = readWriters(object)
	last := b.rollouts.get(object.Key)
	known := last.uid == object.UID
	if !known {
		last = rollout{}
	}
	switch {
	case known && current.template != last.template && current.deadline < last.deadline:
		current.rolledBack = now
	case current.deadline <= undone && undone > last.rolledBack.Add(time.Second) && undone <= now.Add(time.Minute):
		// Had it been overdue before that write, it would have been gone. Unlike the first test, this one holds after a restart.
		current.rolledBack = undone
	default:
		current.rolledBack = last.rolledBack
	}
	b.rollouts.swap(object.Key, current)
}

// readWriters reads managedFields: a hash of the template's fields, and the end of the second in which
// `kubectl rollout undo` last wrote. Other kubectl commands have longer names there, such as kubectl-annotate.
func readWriters(object *kube.Object) (template uint64, undone policy.Instant) {
	for _, w := range object.Writes() {
		if fields := w.Fields.Spec.Template; fields != nil {
			hash := fnv.New64a()
			hash.Write([]byte(w.Manager))
			hash.Write(fields)
			template += hash.Sum64() // Their order changes with each write.
		}
		if strings.TrimSuffix(w.Manager, ".exe") == "kubectl" && w.Operation == "Update" && w.Subresource == "" {
			undone = max(undone, policy.Floor(w.End()))
		}
	}
	return template, undone
}

// NoticePeriod is how long before its deadline an entry is warned of, or 0.
func (e *Entry) NoticePeriod() time.Duration {
	if e.Marks&policy.RolledBack != 0 {
		return max(time.Duration(e.Rule.NotifyBefore), RollbackGrace)
	}
	return time.Duration(e.Rule.NotifyBefore)
}

// withGrace moves a deadline to leave time for the warning that a rollback is owed. It goes by the
// admin's notifyBefore, since an ExpiryRule's has no bound.
func (b *Schedule) withGrace(key kube.Key, v policy.Decision) policy.Decision {
	if at := b.rollouts.get(key).rolledBack; at != 0 && v.State == policy.Scheduled {
		v.Marks = v.Marks&^policy.Graced | policy.RolledBack
		if end := at.Add(max(time.Duration(v.Rule.Admin().NotifyBefore), RollbackGrace)); end >= v.Deadline {
			v.Deadline, v.Marks = end, v.Marks|policy.Graced
		}
	}
	return v
}
