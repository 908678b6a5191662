// Package config reads Tidemark's configuration file strictly: every mistake is refused with its
// file, line, key and cure. Each section's type and checks have a file of their own.
package config

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/times"
)

//go:embed default.yaml
var defaultConfig []byte

// Config is a checked configuration. It is not changed once loaded.
type Config struct {
	// ProtectedNamespaces are all that are protected: the built-in ones, less UnprotectedNamespaces, and those in the file.
	ProtectedNamespaces   Globs `yaml:"protectedNamespaces"`
	UnprotectedNamespaces Globs `yaml:"unprotectedNamespaces"`

	Compat    []Tool     `yaml:"compat"`
	Brake     BrakeMode  `yaml:"brake"`
	Archive   *Archive   `yaml:"archive"`
	Undo      Undo       `yaml:"undo"`
	BinSize   Bytes      `yaml:"binSize"`
	Freezes   []Freeze   `yaml:"freezes"`
	TTL       []TTLRule  `yaml:"ttl"`
	Sweeps    []Sweep    `yaml:"sweeps"`
	Externals []External `yaml:"externals"`
	Clusters  *Clusters  `yaml:"clusters"`

	Alertmanager *Alertmanager `yaml:"alertmanager"`
	Storage      *Storage      `yaml:"storage"`

	// Warnings are the settings that are allowed but probably not meant.
	Warnings []Problem
	// Public is the part of the config that holds no command, URL or credential, as YAML.
	Public string
	// LacksArchive is true for a public part whose config has an archive.
	LacksArchive bool

	// formerlyProtected is what release 78e6da4 protected by the same file.
	formerlyProtected Globs
}

func (c *Config) setDefaults() {
	c.Brake, c.Undo, c.BinSize = StrictBrake, Undo{Duration(4 * times.Day)}, 32<<20
}

func (c *Config) validate(v validator) {
	lines := map[string]int{}
	for _, rule := range c.Rules() {
		if line, taken := lines[rule.Name]; taken {
			rule.at.fail("name", "%q already names the rule on line %d; choose another name", rule.Name, line)
		}
		lines[rule.Name] = rule.at.node.Line
	}
	if len(lines) == 0 {
		v.warn("", "the config has no rules, so nothing will be deleted")
	}
	c.protect(v)
	checkTTLVersions(c.TTL)
	adviseOnTTL(c.TTL)
	c.adviseOnAlerts(v)
	c.applyBrake()
	c.Clusters.admit(c, v)
	c.checkExternals()
	c.checkArchive()
}

// Rules is what the rules of all sections have in common.
func (c *Config) Rules() []*Rule {
	var rules []*Rule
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

// Read returns the bytes of a config file, or of the default config for an empty path.
// It reads no further than it takes Parse to see that the file is too large.
func Read(path string) ([]byte, error) {
	if path == "" {
		return defaultConfig, nil
	}
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err == nil {
		defer file.Close()
		var data []byte
		if data, err = io.ReadAll(io.LimitReader(file, MaxBytes+1)); err == nil {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s: cannot read the config: %w; name a readable YAML file", path, errors.Unwrap(err))
}

// Load reads and parses a config file, or the default config for an empty path.
func Load(path string) (*Config, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse checks a config. Its error is Problems; name is the file they are reported under.
func Parse(name string, data []byte) (*Config, error) {
	config, err := ParseInstalled(name, data)
	if err != nil {
		return nil, err
	}
	if losses := slices.DeleteFunc(slices.Clone(config.Warnings), func(p Problem) bool { return !p.loss }); len(losses) > 0 {
		slices.SortStableFunc(losses, func(a, b Problem) int { return a.Line - b.Line })
		return nil, Problems(losses)
	}
	return config, nil
}

// ParseInstalled is Parse for rules that are or were in force. It only warns of a likely loss, as the release that took them may have.
func ParseInstalled(name string, data []byte) (*Config, error) {
	d := &decoder{file: name}
	config := &Config{}
	if root := d.document(data); root != nil {
		d.decodeRoot(root, config)
		config.Public, config.LacksArchive = publicPart(root), validator{node: root}.has(archiveMark)
	}
	if len(d.problems) > 0 {
		slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Line - b.Line })
		return nil, d.problems
	}
	config.Warnings = d.warnings
	for _, rule := range config.Rules() {
		rule.at = validator{}
	}
	return config, nil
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

// locate is called before a rule's own validate.
func (r *Rule) locate(v validator) {
	r.at = v
	if r.Name == "" {
		v.fail("name", "is missing; give the rule a name, which its metrics and logs will carry")
	} else if !ruleName.MatchString(r.Name) {
		v.fail("name", "%q will not do; use up to 63 letters, digits, dots, dashes and underscores", r.Name)
	}
}

// RunsOn reports whether a process with this --node (empty for none) runs the rule.
func (r *Rule) RunsOn(node string) bool { return (r.RunOn == OnNode) == (node != "") }

// Place says which process runs a rule.
type Place string

// The places. A rule runs on the cluster unless it says otherwise.
const (
	OnCluster Place = "cluster"
	OnNode    Place = "node"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Place) UnmarshalText(text []byte) error { return oneOf(p, text, OnCluster, OnNode) }
