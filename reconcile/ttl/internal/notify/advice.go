package notify

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// renewNow is left to the shell, so that a command renews from when it is run.
const renewNow = policy.RenewedKey + `="$(date -u +%FT%TZ)"`

// advice tells someone with rights in an entry's namespace how to put off its deletion.
type advice struct {
	// lead goes before the command, as in "To keep it, run".
	lead, command string
}

func (a advice) String() string { return fmt.Sprintf("%s: %s", a.lead, a.command) }

func kubectl(namespace string, words ...string) string {
	if namespace != "" {
		words = append([]string{"-n", namespace}, words...)
	}
	return "kubectl " + state.ShellWords(words...)
}

func (n *Notifier) advise(e *schedule.Entry) advice {
	namespace, object := e.Scope.Key.Namespace, n.schedule.Resource.String()+"/"+e.Name
	aim, command := "keep it", kubectl(namespace, "label", "--overwrite", object, kube.KeepKey+"=true")
	if e.Renewable() {
		aim, command = "start its TTL again", kubectl(namespace, "annotate", "--overwrite", object)+" "+renewNow
	}
	if !kinds.IsNamespaces(n.schedule.Resource) {
		return advice{"To " + aim + ", run", command}
	}
	if inside, possible := adviseTenants(e); possible {
		return inside
	}
	return advice{"To " + aim + ", ask a cluster administrator to run", command}
}

// adviseTenants is for a Namespace, whose own admins may not edit it but only what is in it.
func adviseTenants(e *schedule.Entry) (_ advice, possible bool) {
	var editable []string
	rollouts := false
	for _, kind := range e.Rule.Since.Activity {
		// Kubernetes lets them only read ControllerRevisions.
		if kind.Kind != "ControllerRevision" {
			editable = append(editable, kind.String())
		}
		rollouts = rollouts || kind.Kind == "ControllerRevision" || kind.Kind == "ReplicaSet"
	}
	switch {
	case editable != nil && e.Renewable():
		return advice{
			"To start its TTL again, create or annotate any " + strings.Join(editable, " or ") + " in it",
			kubectl(e.Name, "annotate", "--overwrite", "--all", strings.Join(editable, ",")) + " " + renewNow,
		}, true
	case rollouts && !e.Source.NamesTime():
		return advice{"To start its TTL again, deploy to it, or run", kubectl(e.Name, "rollout", "restart", "deployments,statefulsets,daemonsets")}, true
	}
	return advice{"To keep it, mark any object in it", kubectl(e.Name, "label", "--overwrite", "serviceaccount/default", kube.KeepKey+"=true")}, e.Rule.HeldByKeep()
}

// warnTenants raises a Namespace's warning within it. The usual one is in "default", where its tenants may not look.
func (n *Notifier) warnTenants(e *schedule.Entry, event kube.Event) {
	if kinds.IsNamespaces(n.schedule.Resource) {
		event.Namespace = e.Name
		event.Message = fmt.Sprintf("Tidemark will delete this namespace, with everything in it, at %s (rule %s). %s", e.Deadline, e.Rule.Name, n.advise(e))
		n.raise(e, event)
	}
}
