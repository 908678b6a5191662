package config

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/location"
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

	Every        Duration  `yaml:"every"`
	StartupDelay Duration  `yaml:"startupDelay"`
	Grace        Duration  `yaml:"grace"`
	Brake        Brake     `yaml:"brake"`
	Undo         *Duration `yaml:"undo"`

	// Layout is that of the directory or the bucket, and nil for exec.
	Layout *location.Layout
}

func (e *External) setDefaults() {
	e.Every, e.StartupDelay, e.Grace = Duration(5*time.Minute), Duration(30*time.Second), Duration(10*time.Minute)
	e.Brake = Brake{Percent: 50, Items: 10}
}

func (e *External) validate(v validator) {
	e.Rule.validate(v)
	e.Limits = brake.Limits{Objects: e.Brake.Items, Percent: e.Brake.Percent}
	v.need("owner", "name the kind that owns the data, as in {apiVersion: v1, kind: PersistentVolumeClaim}")
	switch given := v.given("directory", "s3", "exec"); {
	case len(given) == 0:
		v.fail("", "says nothing of where the data is; add one of directory, s3 and exec")
	case len(given) > 1:
		v.fail(given[1], "cannot go with %s; write a rule for each", given[0])
	case e.Directory != nil:
		e.Layout, _ = location.ParseLayout(e.Directory.Layout, e.Owner.Namespace)
	case e.S3 != nil:
		e.Layout, _ = location.ParseLayout(e.S3.Layout, e.Owner.Namespace)
	}
	if e.RunOn == OnNode && e.Directory == nil {
		v.fail("runOn", "only a directory is on a node; remove it")
	}
	if e.Grace == 0 {
		v.fail("grace", "must be more than 0s: it is what protects an owner that is being replaced")
	}
	checkUndo(v, e.Undo)
	const toTurnOff = "`every: 0s` turns the rounds off, and `dryRun: true` the deletions"
	v.finite("every", e.Every, toTurnOff)
	v.finite("startupDelay", e.StartupDelay, toTurnOff)
	v.finite("grace", e.Grace, toTurnOff)
	if e.Every > 0 && e.Every < Duration(time.Second) {
		v.fail("every", "must be 1s or more, or 0s for no rounds")
	}
}

// ExternalOwner is the kind whose objects own the data.
type ExternalOwner struct {
	APIVersion APIVersion `yaml:"apiVersion"`
	Kind       string     `yaml:"kind"`
	// Namespace keeps the rule to one namespace, which its items then need not name.
	Namespace string `yaml:"namespace"`
}

func (o *ExternalOwner) validate(v validator) {
	checkKind(v, o.Kind)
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
	if b.Percent > 100 {
		v.fail("percent", "must be from 0 to 100")
	}
}
