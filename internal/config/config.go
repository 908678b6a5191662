// Package config reads Tidemark's configuration file strictly: every mistake is refused with its
// file, line, key and fix. Each section's type and checks have a file of their own.
package config

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/document"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// Config is a checked configuration. It is not changed once loaded.
type Config struct {
	// ProtectedNamespaces are all that are protected: the built-in ones, less UnprotectedNamespaces, and those in the file.
	ProtectedNamespaces   Globs `yaml:"protectedNamespaces"`
	UnprotectedNamespaces Globs `yaml:"unprotectedNamespaces"`

	Compat    []Tool     `yaml:"compat"`
	Brake     BrakeMode  `yaml:"brake"`
	Archive   *Archive   `yaml:"archive"`
	Undo      Duration   `yaml:"undo"`
	BinSize   Bytes      `yaml:"binSize"`
	Freezes   []Freeze   `yaml:"freezes"`
	TTL       []TTLRule  `yaml:"ttl"`
	Sweeps    []Sweep    `yaml:"sweeps"`
	Externals []External `yaml:"externals"`
	Clusters  *Clusters  `yaml:"clusters"`

	Alertmanager *Alertmanager `yaml:"alertmanager"`
	Storage      *Storage      `yaml:"storage"`

	// Warnings are the settings that are allowed but probably not meant.
	Warnings []document.Error
	// Public is the part of the config that holds no command, URL or credential, as YAML.
	Public string
	// LacksArchive is true for a public part whose config has an archive.
	LacksArchive bool

	// formerlyProtected is what release 78e6da4 protected by the same file.
	formerlyProtected Globs
}

func (c *Config) setDefaults() {
	c.Brake, c.Undo, c.BinSize = StrictBrake, Duration(4*times.Day), 32<<20
}

func (c *Config) validate(v validator) {
	lines := map[string]int{}
	for _, rule := range c.Rules() {
		if line, taken := lines[rule.Name]; taken {
			rule.at.fail("name", "%q already names the rule on line %d; choose another name", rule.Name, line)
		}
		lines[rule.Name] = rule.at.node.Line
		if len(rule.at.given("maxNewlyOverdue", "brake")) == 0 {
			rule.Limits = c.Brake.Limits()
		}
	}
	if len(lines) == 0 {
		v.warn("", "the config has no rules, so nothing will be deleted")
	}
	checkUndo(v, &c.Undo)
	c.protect(v)
	checkTTLVersions(c.TTL)
	adviseOnTTL(c.TTL)
	if c.Alertmanager != nil && !slices.ContainsFunc(c.TTL, func(r TTLRule) bool { return r.Warns() }) {
		v.warn("alertmanager", "no TTL rule has notifyBefore, so no alert will be sent")
	}
	c.checkClusters(v)
	c.checkArchive()
	c.checkRoots()
}

func checkUndo(v validator, undo *Duration) {
	if undo != nil {
		v.finite("undo", *undo, "write a duration such as 4d, or 0s for no undo")
	}
}

// UndoOf is a rule's own `undo`, or else the config's.
func (c *Config) UndoOf(own *Duration) time.Duration { return time.Duration(*cmp.Or(own, &c.Undo)) }

// UndoOfTTL is 0 also for what has finished, and on nodes and kcp, which have no bin.
func (c *Config) UndoOfTTL(r *TTLRule) time.Duration {
	if r.Preset != nil || r.RunOn == OnNode || c.Clusters != nil && c.Clusters.KCP != nil {
		return 0
	}
	return c.UndoOf(r.Undo)
}

// Rules is what the rules of all sections have in common.
func (c *Config) Rules() (rules []*Rule) {
	for i := range c.TTL {
		rules = append(rules, &c.TTL[i].Rule)
	}
	for i := range c.Sweeps {
		rules = append(rules, &c.Sweeps[i].Rule)
	}
	for i := range c.Externals {
		rules = append(rules, &c.Externals[i].Rule)
	}
	return rules
}

// Rule is what every rule has, whatever its section.
type Rule struct {
	Name   string `yaml:"name"`
	DryRun bool   `yaml:"dryRun"`
	RunOn  Place  `yaml:"runOn"`

	// Limits are its own, or else those that the config's `brake` stands for.
	Limits brake.Limits

	// at is the rule's place in the file, while that is being checked.
	at validator
}

var ruleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// validate is the start of each section's own.
func (r *Rule) validate(v validator) {
	r.at = v
	if v.need("name", "give the rule a name, which its metrics and logs will carry") && !ruleName.MatchString(r.Name) {
		v.fail("name", "%q will not do; use up to 63 letters, digits, dots, dashes and underscores", r.Name)
	}
}

// RunsOn reports whether a process with this --node (empty for none) runs the rule.
func (r *Rule) RunsOn(node string) bool { return (r.RunOn == OnNode) == (node != "") }

type Place string

// The places. A rule runs on the cluster unless it says otherwise.
const (
	OnCluster Place = "cluster"
	OnNode    Place = "node"
)

func (p *Place) UnmarshalText(text []byte) error { return oneOf(p, text, OnCluster, OnNode) }

var BuiltInProtected = Globs{"kube-system", "kube-public", "kube-node-lease"}

// protect adds the built-in namespaces to those that the file protects.
func (c *Config) protect(v validator) {
	for _, name := range c.UnprotectedNamespaces {
		if !slices.Contains(BuiltInProtected, name) {
			v.fail("unprotectedNamespaces", "%q is not in the built-in list; %s", name, suggest.Among(string(name), BuiltInProtected.Texts()))
		}
	}
	written := c.ProtectedNamespaces
	builtIn := slices.DeleteFunc(slices.Clone(BuiltInProtected), func(name Glob) bool {
		return slices.Contains(c.UnprotectedNamespaces, name) || slices.Contains(written, name)
	})
	c.ProtectedNamespaces, c.formerlyProtected = slices.Concat(builtIn, written), written
	if written == nil {
		c.formerlyProtected = builtIn
	}
}

func (c *Config) Protecting(namespace string) *Config {
	protecting := *c
	protecting.ProtectedNamespaces = append(slices.Clip(c.ProtectedNamespaces), Glob(namespace))
	protecting.formerlyProtected = append(slices.Clip(c.formerlyProtected), Glob(namespace))
	return &protecting
}
