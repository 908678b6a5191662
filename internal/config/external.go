package config

import (
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/internal/times"
)

// External is outside data that belongs to Kubernetes objects.
type External struct {
	Rule
	// Cluster names the owners' cluster in a fleet.
	Cluster string        `yaml:"cluster"`
	Owner   ExternalOwner `yaml:"owner"`

	// Exactly one of these is set.
	Directory *Directory `yaml:"directory"`
	S3        *S3        `yaml:"s3"`
	Exec      *Exec      `yaml:"exec"`

	Every        Duration `yaml:"every"`
	StartupDelay Duration `yaml:"startupDelay"`
	Grace        Duration `yaml:"grace"`
	Brake        Brake    `yaml:"brake"`
	Undo         *Undo    `yaml:"undo"`

	// Layout is that of the directory or the bucket, and nil for exec.
	Layout *location.Layout
}

func (e *External) setDefaults() {
	e.Every, e.StartupDelay, e.Grace = Duration(5*time.Minute), Duration(30*time.Second), Duration(10*time.Minute)
	e.Brake = Brake{Percent: 50, Items: 10}
}

func (e *External) validate(v validator) {
	if !v.has("owner") {
		v.fail("owner", "is missing; name the kind that owns the data, as in {apiVersion: v1, kind: PersistentVolumeClaim}")
	}
	var given []string
	for _, key := range []string{"directory", "s3", "exec"} {
		if v.has(key) {
			given = append(given, key)
		}
	}
	switch {
	case len(given) == 0:
		v.fail("", "says nothing of where the data is; add one of directory, s3 and exec")
	case len(given) > 1:
		v.fail(given[1], "cannot go with %s; write a rule for each", given[0])
	case e.Directory != nil:
		e.Layout, _ = location.ParseLayout(string(e.Directory.Layout), e.Owner.Namespace)
	case e.S3 != nil:
		e.Layout, _ = location.ParseLayout(string(e.S3.Layout), e.Owner.Namespace)
	}
	if e.RunOn == OnNode && e.Directory == nil {
		v.fail("runOn", "only a directory is on a node; remove it")
	}
	if e.Grace == 0 {
		v.fail("grace", "must be more than 0s: it is what protects an owner that is being replaced")
	}
	for i, d := range []Duration{e.Every, e.StartupDelay, e.Grace} {
		if d == Duration(times.Forever) {
			v.fail([]string{"every", "startupDelay", "grace"}[i], "must be finite; `every: 0s` turns the rounds off, and `dryRun: true` the deletions")
		}
	}
	if e.Every > 0 && e.Every < Duration(time.Second) {
		v.fail("every", "must be 1s or more, or 0s for no rounds")
	}
}

// checkExternals makes the checks that need more than one rule's keys.
func (c *Config) checkExternals() {
	inFleet := c.Clusters != nil && c.Clusters.KubeconfigDir != ""
	for _, e := range c.Externals {
		if inFleet && e.Cluster == "" {
			e.at.fail("cluster", "is missing; in a fleet, name the one cluster that has the owners of this data")
		} else if !inFleet && e.Cluster != "" {
			e.at.fail("cluster", "names a file of clusters.kubeconfigDir, which this config lacks; remove it")
		}
	}
	checkExternalRoots(c.Externals)
}

// checkExternalRoots refuses two rules on one root, or one inside the other. They
// would share a marker, and could take each other's items for orphans.
func checkExternalRoots(rules []External) {
	for i := range rules {
		key, root := rules[i].root()
		for j := range i {
			if _, other := rules[j].root(); overlap(root, other) {
				rules[i].at.fail(key, "its root overlaps that of rule %s; give each rule a root of its own", rules[j].Name)
			}
		}
	}
}

// root is a path that ends in a slash, and begins with the store that it is in.
func (e *External) root() (key, root string) {
	switch {
	case e.Directory != nil:
		return "directory", directoryRoot(e.RunOn, e.Directory.Root)
	case e.S3 != nil:
		return "s3", e.S3.root()
	default:
		return "", ""
	}
}

func directoryRoot(place Place, directory string) string {
	if place == OnNode {
		return "node:" + filepath.Clean(directory) + "/"
	}
	return "pod:" + filepath.Clean(directory) + "/"
}

func (b *BucketPrefix) root() string {
	return location.Service(b.Endpoint) + " " + b.Bucket + "/" + strings.TrimSuffix(b.Prefix, "/") + "/"
}

func overlap(root, other string) bool {
	return root != "" && other != "" && (strings.HasPrefix(root, other) || strings.HasPrefix(other, root))
}

// ExternalOwner is the kind whose objects own the data.
type ExternalOwner struct {
	APIVersion APIVersion `yaml:"apiVersion"`
	Kind       string     `yaml:"kind"`
	// Namespace keeps the rule to one namespace, which its items then need not name.
	Namespace string `yaml:"namespace"`
}

func (o *ExternalOwner) validate(v validator) {
	checkKind(v, o.APIVersion, o.Kind)
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		v.fail("namespace", "%q is not the name of a namespace; name one, or remove it for all", o.Namespace)
	}
}

// Brake halts a rule when more than Percent of its items, and more than Items, look ownerless.
type Brake struct {
	Percent int `yaml:"percent"`
	Items   int `yaml:"items"`
}

func (b *Brake) validate(v validator) {
	if b.Percent < 0 || b.Percent > 100 {
		v.fail("percent", "must be from 0 to 100")
	}
	if b.Items < 0 {
		v.fail("items", "must be 0 or more")
	}
}
