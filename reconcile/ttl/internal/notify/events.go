package notify

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

func (n *Notifier) Invalid(e *schedule.Entry) {
	problem := e.Problem
	n.LogSome(slog.LevelWarn, e.Rule, e.Key(), "Keeping an object whose TTL cannot be read", "err", *problem)
	n.raise(e, kube.Event{
		Reason: "InvalidTTL", Message: "Tidemark keeps this object, because it cannot tell when it expires: " + *problem,
		Holds: n.whether(e, func() bool { return e.SameProblem(&policy.Decision{Problem: problem}) }),
	})
}

func (n *Notifier) Soon(e *schedule.Entry) {
	fix := "To keep it, label it " + keepIt
	if e.Renewable() {
		fix += "; to start its TTL again, set the annotation " + policy.RenewedKey + " to the current time"
	}
	if e.Marks&policy.RolledBack != 0 {
		fix = "Note that " + policy.AfterRollback + ". " + fix
	}
	deadline := e.Deadline
	event := kube.Event{
		Reason: "ExpiresSoon", Message: fmt.Sprintf("Tidemark will delete this object at %s (rule %s). %s.", deadline, e.Rule.Name, fix),
		Deadline: deadline.Time(), Holds: n.whether(e, func() bool { return e.Deadline == deadline }),
	}
	n.raise(e, event)
	// That of a Namespace is in "default", where its tenants may not look.
	if kinds.IsNamespaces(n.schedule.Resource) {
		lead, command := n.advise(e)
		event.Namespace = e.Name
		event.Message = fmt.Sprintf("Tidemark will delete this namespace, with everything in it, at %s (rule %s). %s: %s",
			deadline, e.Rule.Name, lead, command)
		n.raise(e, event)
	}
}

// whether returns a test, for other goroutines, that an entry is still in the schedule and meets a condition.
func (n *Notifier) whether(e *schedule.Entry, condition func() bool) func() bool {
	return func() (holds bool) {
		n.schedule.Inspect(func() { holds = n.schedule.Get(e.Key()) == e && condition() })
		return holds
	}
}

// raise queues an Event, which is about the entry's object unless it names another. The caller holds the lock.
func (n *Notifier) raise(e *schedule.Entry, event kube.Event) {
	// An Event about an Event could be judged in turn, without end.
	if kinds.Stored(n.schedule.Resource).String() == "events" {
		return
	}
	if event.UID == "" {
		event.Resource, event.Key, event.UID = n.schedule.Resource, e.Key(), e.Identity().UID
	}
	r := e.Rule
	event.Dropped = func() { n.schedule.CountError(r, health.ReasonEvent) }
	n.cluster.Events.Raise(event)
}

// Recreated puts the Event on the controller, if there is one: that is what has to change.
func (n *Notifier) Recreated(e *schedule.Entry, object *kube.Object) {
	event := kube.Event{Reason: "Recreated"}
	what, fix := "this object", cmp.Or(kube.ManagedBy(object).Warning(), "Change its TTL where it is created from, or stop what creates it")
	if owner := object.Controller(); owner != nil {
		version, _ := schema.ParseGroupVersion(owner.APIVersion) // The API server has validated it.
		event.Resource, event.UID = kube.Resource{Group: version.Group, Version: version.Version, Kind: owner.Kind}, owner.UID
		event.Key = object.Key
		event.Key.Name = owner.Name
		what, fix = "a "+n.schedule.Resource.Kind+" of this "+owner.Kind, "Take the TTL out of the template, and put it on the object that you created"
	}
	event.Message = fmt.Sprintf("Each time Tidemark deletes %s (rule %s), it is created again, already expired. "+
		"Tidemark now waits longer each time. %s.", what, e.Rule.Name, fix)
	n.LogSome(slog.LevelWarn, e.Rule, e.Key(), "A deleted object keeps coming back, already expired; backing off", "fix", fix)
	n.raise(e, event)
}

func (n *Notifier) Deleted(e *schedule.Entry, object deletion.Object, why string) {
	if e.Rule.Announce {
		n.raise(e, kube.Event{
			Resource: object.Resource, Key: object.Key, UID: object.UID, Reason: "Deleted", Normal: true,
			Message: fmt.Sprintf("Tidemark has deleted this object (rule %s): %s.", e.Rule.Name, why),
		})
	}
}

const (
	keepIt = kube.KeepKey + "=true"
	// renewNow is left to the shell, so that a command renews from when it is run.
	renewNow = policy.RenewedKey + `="$(date -u +%FT%TZ)"`
)

func kubectl(namespace string, words ...string) string {
	if namespace != "" {
		words = append([]string{"-n", namespace}, words...)
	}
	return "kubectl " + state.ShellWords(words...)
}

// advise tells someone with rights in an entry's namespace how to put off its deletion. lead is as in "To keep it, run".
func (n *Notifier) advise(e *schedule.Entry) (lead, command string) {
	namespace, object := e.Scope.Key.Namespace, n.schedule.Resource.String()+"/"+e.Name
	aim, command := "To keep it", kubectl(namespace, "label", "--overwrite", object, keepIt)
	if e.Renewable() {
		aim, command = "To start its TTL again", kubectl(namespace, "annotate", "--overwrite", object)+" "+renewNow
	}
	if !kinds.IsNamespaces(n.schedule.Resource) {
		return aim + ", run", command
	}
	// The admins of a Namespace may not edit it, but only what is in it. Kubernetes lets them only read ControllerRevisions.
	var editable []string
	rollouts := false
	for _, kind := range e.Rule.Since.Activity {
		if kind.Kind != "ControllerRevision" {
			editable = append(editable, kind.String())
		}
		rollouts = rollouts || kind.Kind == "ControllerRevision" || kind.Kind == "ReplicaSet"
	}
	switch {
	case editable != nil && e.Renewable():
		return "To start its TTL again, create or annotate any " + strings.Join(editable, " or ") + " in it",
			kubectl(e.Name, "annotate", "--overwrite", "--all", strings.Join(editable, ",")) + " " + renewNow
	case rollouts && !e.Source.NamesTime():
		return "To start its TTL again, deploy to it, or run", kubectl(e.Name, "rollout", "restart", "deployments,statefulsets,daemonsets")
	case e.Rule.HeldByKeep():
		return "To keep it, mark any object in it", kubectl(e.Name, "label", "--overwrite", "serviceaccount/default", keepIt)
	}
	return aim + ", ask a cluster administrator to run", command
}
