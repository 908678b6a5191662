package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// Rule is a rule of the config, ready to be applied. It lasts through every reload that leaves its digest as it is.
type Rule struct {
	*config.TTLRule
	Digest string
	// Active is false for a rule that another process runs. It still holds the objects that it
	// matches, or a later rule would delete them by the wrong deadline.
	Active bool
	// OnlyLogs is true if the rule or the process is in dry run.
	OnlyLogs bool
	// Tenant is set on a rule that was derived for an ExpiryRule.
	Tenant *Delegation
	// Reads are the kinds that it reads beside its own.
	Reads []config.RelatedKind
	// tests is its MatchDigest. Its stamps count only if they have that, and are not from before stampsFrom.
	tests      string
	stampsFrom time.Time
}

// Compile returns a config's rules. It reuses those of known that have not changed.
func Compile(c *config.Config, known []*Rule, runs func(*config.Rule) bool, dryRun bool) []*Rule {
	byDigest := make(map[string]*Rule, len(known))
	for _, r := range known {
		byDigest[r.Digest] = r
	}
	rules := make([]*Rule, len(c.TTL))
	for i, spec := range c.TTL {
		digest := config.Digest(&spec)
		if rules[i] = byDigest[digest]; rules[i] == nil {
			rules[i] = &Rule{TTLRule: new(spec), Digest: digest, Active: runs(&spec.Rule), OnlyLogs: dryRun || spec.DryRun}
			if spec.Since.Matched || spec.Since.Activity != nil {
				rules[i].Reads, rules[i].tests = spec.Related(), spec.MatchDigest()
			}
		}
	}
	return rules
}

func (r *Rule) Wildcard() bool { return r.Kind == config.AnyKind }

func (r *Rule) Scoped() bool { return r.Namespaces != nil || r.NamespaceSelector != nil }

func (r *Rule) needsContent() bool {
	since := r.Since
	return r.Preset != nil && !r.Preset.MetadataOnly() || since.Conditions != nil ||
		since.Field != nil && !since.Field.MetadataOnly() || since.CEL != nil && !since.CEL.MetadataOnly() ||
		r.When != nil && !r.When.MetadataOnly() || r.AfterField != nil && !r.AfterField.MetadataOnly()
}

func (r *Rule) when(object *kube.Object) (bool, error) {
	if r.When == nil {
		return true, nil
	}
	content, err := object.Content()
	if err != nil {
		return false, err
	}
	holds, err := r.When.Holds(content)
	if err != nil {
		return false, fmt.Errorf("when: %w", err)
	}
	return holds, nil
}

func (r *Rule) AddReads(kinds []config.RelatedKind) []config.RelatedKind {
	for _, kind := range r.Reads {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (r *Rule) Reclaims() bool { return r.Active && !r.OnlyLogs && r.Reclaim != nil }

// revisions is nil unless the rule's objects are numbered versions, as Helm's and a Deployment's are.
func (r *Rule) revisions() *kinds.Revisions {
	if r.Preset == nil {
		return nil
	}
	return r.Preset.Revisions
}

// KeepsCurrent reports whether the newest of each group is in use, whatever it looks like.
func (r *Rule) KeepsCurrent() bool {
	return r.revisions() != nil && r.revisions().NewestIsCurrent
}

func (r *Rule) Spares() (count int) {
	if r.KeepLast != nil {
		count = r.KeepLast.Count
	}
	if r.KeepsCurrent() {
		count++
	}
	return count
}

// rank gives a readable object its group, if the rule spares any. A revision that is still in use
// is ranked too, or the one before it would pass for the current one.
func (r *Rule) rank(v *Decision, object *kube.Object) {
	switch {
	case r.Spares() == 0 || object.Terminating:
	case r.revisions() != nil:
		revision, _ := r.revisions().Of(object)
		v.Group, v.Revision = unique.Make(revision.Group), revision.Number
	case v.Since != 0:
		v.Group = unique.Make(groupOf(r.KeepLast.GroupBy, object))
	}
}

// groupOf is the object's group. Those without the owner or the label form one of their own.
func groupOf(by config.GroupBy, object *kube.Object) string {
	if by.Label != "" {
		return object.Labels[string(by.Label)]
	}
	if len(object.Owners) > 0 {
		return string(cmp.Or(object.Controller(), &object.Owners[0]).UID)
	}
	return ""
}

func (r *Rule) Sparing() string {
	switch {
	case r.KeepsCurrent() && r.KeepLast == nil:
		return "it is the current revision"
	case r.KeepsCurrent():
		return fmt.Sprintf("keepLast spares the current revision and the %d before it", r.KeepLast.Count)
	}
	return fmt.Sprintf("keepLast spares the newest %d of its group", r.KeepLast.Count)
}
