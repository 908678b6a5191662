package ttl

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// renewNow is left to the shell, so that a command renews from when it is run.
const renewNow = renewedKey + `="$(date -u +%FT%TZ)"`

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

// renewable reports whether renewed-at moves the deadline.
func (v *verdict) renewable() bool { return v.rule.Overrides && !v.source.namesTime() }

func (p *policy) advise(e *entry) advice {
	namespace, object := e.scope.key.Namespace, p.resource.String()+"/"+e.name
	aim, command := "keep it", kubectl(namespace, "label", "--overwrite", object, kube.KeepKey+"=true")
	if e.renewable() {
		aim, command = "start its TTL again", kubectl(namespace, "annotate", "--overwrite", object)+" "+renewNow
	}
	if !isNamespaces(p.resource) {
		return advice{"To " + aim + ", run", command}
	}
	if inside, possible := adviseTenants(e); possible {
		return inside
	}
	return advice{"To " + aim + ", ask a cluster administrator to run", command}
}

// adviseTenants is for a Namespace, whose own admins may not edit it but only what is in it.
func adviseTenants(e *entry) (_ advice, possible bool) {
	var editable []string
	rollouts := false
	for _, kind := range e.rule.Since.Activity {
		// Kubernetes lets them only read ControllerRevisions.
		if kind.Kind != "ControllerRevision" {
			editable = append(editable, kind.String())
		}
		rollouts = rollouts || kind.Kind == "ControllerRevision" || kind.Kind == "ReplicaSet"
	}
	switch {
	case editable != nil && e.renewable():
		return advice{
			"To start its TTL again, create or annotate any " + strings.Join(editable, " or ") + " in it",
			kubectl(e.name, "annotate", "--overwrite", "--all", strings.Join(editable, ",")) + " " + renewNow,
		}, true
	case rollouts && !e.source.namesTime():
		return advice{"To start its TTL again, deploy to it, or run", kubectl(e.name, "rollout", "restart", "deployments,statefulsets,daemonsets")}, true
	}
	return advice{"To keep it, mark any object in it", kubectl(e.name, "label", "--overwrite", "serviceaccount/default", kube.KeepKey+"=true")}, e.rule.KeepHolds
}

// warnTenants raises a Namespace's warning within it. The usual one is in "default", where its tenants may not look.
func (t *tracker) warnTenants(e *entry, event kube.Event) {
	if isNamespaces(t.schedule.resource) {
		event.Namespace = e.name
		event.Message = fmt.Sprintf("Tidemark will delete this namespace, with everything in it, at %s (rule %s). %s", e.deadline, e.rule.Name, t.schedule.advise(e))
		t.raise(e, event)
	}
}
