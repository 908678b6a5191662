package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/state"
)

// defaultMaxNewlyOverdue stands in the digest of a rule that gives no limit.
const defaultMaxNewlyOverdue = 100

// ArchiveRule is the name under which the brake knows archive.keep. No rule can have it.
const ArchiveRule = "archive:keep"

// BrakeMode says whether a rule without a limit of its own has a brake.
type BrakeMode string

const (
	StrictBrake BrakeMode = "strict"
	NoBrake     BrakeMode = "none"
)

func (m *BrakeMode) UnmarshalText(text []byte) error { return oneOf(m, text, StrictBrake, NoBrake) }

// Limits are those of a rule that has none of its own.
func (m BrakeMode) Limits() brake.Limits {
	return brake.Limits{Strict: m != NoBrake, Off: m == NoBrake}
}

func EveryRule(*Rule) bool { return true }

func (c *Config) Names(wanted func(*Rule) bool) (names []string) {
	for _, r := range c.Rules() {
		if wanted(r) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Brakes describes each rule to its brake, by name, and archive.keep as ArchiveRule.
func (c *Config) Brakes() map[string]brake.Rule {
	rules := map[string]brake.Rule{}
	versions, former := c.versions(), c.former()
	earlier := map[string]string{}
	for _, r := range c.TTL {
		described := brake.Rule{Limits: r.Limits, Digest: Digest(r.decisive()), Version: versions[r.Name], Group: r.group(), Former: former[r.Name]}
		kind, match := r.group()+"/"+singular(r.Kind), r.matchOnly()
		if r.NeedsApproval() {
			described.Terms = &brake.Terms{
				Match: hash(c.Compat, earlier[kind], earlier[AnyKind+"/"+AnyKind], Digest(match)), Floors: r.floors(),
				Only: r.Namespaces.Texts(), Except: slices.Concat(r.ExcludeNamespaces, c.ProtectedNamespaces).Texts(),
			}
		}
		rules[r.Name], earlier[kind] = described, hash(earlier[kind], Digest(match), r.Namespaces, r.ExcludeNamespaces)
	}
	for _, s := range c.Sweeps {
		name := s.Name
		s.Name, s.DryRun, s.Every = "", false, 0
		rules[name] = brake.Rule{Limits: s.Limits, Digest: Digest(&s), Version: versions[name], Group: s.APIVersion.Group(), Former: former[name]}
	}
	for _, e := range c.Externals {
		match := hash(Digest(&External{Owner: e.Owner, Directory: e.Directory, S3: e.S3, Exec: e.Exec}))
		rules[e.Name] = brake.Rule{
			Limits: e.Limits, Digest: hash(match, e.Grace, e.Limits), Version: hash(c.ProtectedNamespaces, Digest(&e)), Group: "outside", External: true,
			Terms: &brake.Terms{Match: match, Floors: map[string]int64{"grace": int64(e.Grace)}, Except: c.ProtectedNamespaces.Texts()},
		}
	}
	if c.Archive != nil {
		rules[ArchiveRule] = c.ArchiveBrake()
	}
	return rules
}

// ArchiveBrake describes archive.keep, which the config must have.
func (c *Config) ArchiveBrake() brake.Rule {
	limits, keep := c.Brake.Limits(), c.Archive.Keep
	version := hash(root(OnCluster, c.Archive.Directory, c.Archive.S3), keep, limits)
	return brake.Rule{Limits: limits, Digest: version, Version: version, Trusted: true, Terms: &brake.Terms{Floors: map[string]int64{"keep": int64(keep)}}}
}

// NeedsApproval reports whether the rule sets deadlines, and takes data or goes by a state that has lasted.
// A count cannot stop the latter, since all its clocks start together.
func (r *TTLRule) NeedsApproval() bool {
	risky := r.Since.Matched || r.Preset == nil && kinds.HoldsData(r.APIVersion.Group(), r.Kind)
	return risky && (r.After != nil || r.MaxAfter != nil || r.Delegate != nil)
}

// group is AnyKind for a rule for every kind. A kind has several names, so only its group is certain.
func (r *TTLRule) group() string {
	if r.Kind == AnyKind {
		return AnyKind
	}
	return r.APIVersion.Group()
}

// decisive is the rule without the keys that have no say in which objects are overdue.
func (r TTLRule) decisive() *TTLRule {
	r.Name, r.DryRun, r.NotifyBefore, r.Window, r.Announce, r.Archive, r.Undo = "", false, 0, nil, false, nil, nil
	return &r
}

// matchOnly also leaves out the limit, and what brake.Terms can order.
func (r *TTLRule) matchOnly() *TTLRule {
	m := r.decisive()
	m.Limits, m.MaxNewlyOverdue, m.Namespaces, m.ExcludeNamespaces = brake.Limits{}, 0, nil, nil
	m.After, m.MaxAfter, m.Delegate, m.Reclaim, m.KeepHolds, m.KeepLast = nil, nil, nil, nil, nil, nil
	if r.KeepLast != nil && r.KeepLast.GroupBy.Label != "" {
		m.KeepLast = &KeepLast{GroupBy: r.KeepLast.GroupBy}
	}
	return m
}

func (r *TTLRule) floors() map[string]int64 {
	never := forever
	floors := map[string]int64{"after": int64(*cmp.Or(r.After, &never)), "maxAfter": int64(*cmp.Or(r.MaxAfter, &never))}
	// The least time for which tenants and quotas leave an object, and the most that tenants can ask for.
	floors["least"], floors["most"] = floors["after"], floors["after"]
	if d := r.Delegate; d != nil {
		floors["least"], floors["most"] = min(floors["least"], int64(d.Clamp(0))), int64(d.Clamp(never))
	}
	if r.Reclaim != nil {
		floors["least"] = min(floors["least"], int64(r.Reclaim.After))
	}
	if r.KeepLast != nil {
		floors["keepLast"] = int64(r.KeepLast.Count)
	}
	if r.HeldByKeep() {
		floors["keepHolds"] = 1
	}
	return floors
}

// versions has a digest for each TTL rule and sweep, by name. Unlike Digest it also covers the rest of what decides
// which objects the rule deletes: the protected namespaces, and the earlier rules that may take objects from it.
// None equals one of former, since the same file now deletes less, and an edit that takes that back must be counted.
func (c *Config) versions() map[string]string {
	return c.digests(fmt.Sprint(c.ProtectedNamespaces, 2), true)
}

// former has the digests and versions under which release 78e6da4 stored each rule, with `brake: strict` and without.
func (c *Config) former() map[string][]string {
	old, former := *c, map[string][]string{}
	old.TTL = slices.Clone(c.TTL)
	for i, r := range old.TTL {
		if !r.HeldByKeep() {
			old.TTL[i].KeepHolds = nil // It was the default.
		}
	}
	for _, strict := range []bool{true, false} {
		versions := old.digests(fmt.Sprint(c.formerlyProtected), strict)
		for _, r := range old.TTL {
			former[r.Name] = append(former[r.Name], versions[r.Name], digest(&r, strict && r.Limits.Strict))
		}
		for _, s := range old.Sweeps {
			former[s.Name] = append(former[s.Name], versions[s.Name], digest(&s, strict && s.Limits.Strict))
		}
	}
	return former
}

func (c *Config) digests(protected string, withLimits bool) map[string]string {
	versions, earlier, all := map[string]string{}, map[string]string{}, ""
	for _, r := range c.TTL {
		before := all
		if r.Kind != AnyKind {
			before = earlier[r.group()] + earlier[AnyKind]
		}
		versions[r.Name] = hash(protected, c.Compat, before, digest(&r, withLimits && r.Limits.Strict))
		earlier[r.group()], all = hash(earlier[r.group()], versions[r.Name]), hash(all, versions[r.Name])
	}
	for _, s := range c.Sweeps {
		versions[s.Name] = hash(protected, digest(&s, withLimits && s.Limits.Strict))
	}
	return versions
}

func (c *Config) Installed() state.Installed {
	return state.Installed{Names: c.Names(EveryRule), Public: c.Public, Brakes: c.Brakes()}
}

// Digest is equal for two rules that say the same, however they were written or made. Keys with a
// zero value are left out, so that a release which adds a key changes no digest.
func Digest[R TTLRule | Sweep | External](rule *R) string {
	return digest(rule, reflect.ValueOf(*rule).FieldByName("Limits").Interface().(brake.Limits).Strict)
}

func digest[R TTLRule | Sweep | External](rule *R, strict bool) string {
	hash := sha256.New()
	writeValue(hash, reflect.ValueOf(rule))
	if strict {
		fmt.Fprint(hash, StrictBrake)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func writeValue(w io.Writer, value reflect.Value) {
	switch value = reflect.Indirect(value); {
	case len(fields(value.Type())) > 0:
		for _, field := range fields(value.Type()) {
			if inner := value.FieldByIndex(field.Index); !inner.IsZero() {
				fmt.Fprintf(w, "%s(", field.Tag.Get("yaml"))
				writeValue(w, inner)
				fmt.Fprint(w, ")")
			}
		}
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			writeValue(w, value.Index(i))
			fmt.Fprint(w, ",")
		}
	default: // A type that is compiled from text prints that text.
		fmt.Fprintf(w, "%q", fmt.Sprint(value.Interface()))
	}
}

func hash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:8])
}
