package scan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Amount is a number of objects and their estimated size, which is 0 if it is not known.
type Amount struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"estimatedBytes"`
}

func (a *Amount) add(size int) { a.Objects, a.Bytes = a.Objects+1, a.Bytes+int64(size) }

// Finding is a sort of object that could go, or that needs a look.
type Finding struct {
	// ID is also the name of its rule.
	ID    string `json:"id"`
	Title string `json:"title"`
	Kind  string `json:"kind"`
	// Amount is what its rule frees in the end, and Due what it frees at once, where that can be told.
	Amount
	Due *Amount `json:"due,omitempty"`
	// Partial says that only some objects of the kind were read, so there may be more.
	Partial bool `json:"partial,omitempty"`
	// Storage is the size of the volumes behind the objects.
	Storage *resource.Quantity `json:"storage,omitempty"`
	// Ages counts the objects by how long ago they finished, were replaced or were deleted.
	Ages *Ages `json:"ages,omitempty"`
	// GitOps counts the objects that Argo CD or Flux would bring back, and GitOpsExample names one.
	GitOps        int    `json:"gitOps,omitempty"`
	GitOpsExample string `json:"gitOpsExample,omitempty"`
	// Examples are the first few objects.
	Examples []string `json:"examples"`
	// Finalizers are some of those that hold terminating objects.
	Finalizers []string `json:"finalizers,omitempty"`
	// Tools are the other tools whose keys the objects carry.
	Tools []config.Tool `json:"tools,omitempty"`
	// Rule has the lines of its TTL rule, apart from name, namespaces and dryRun. It is nil for what is only reported.
	Rule []string `json:"rule,omitempty"`
	// Caution is what to know before acting on it.
	Caution string `json:"caution,omitempty"`
}

// Ages is a histogram. Each object is in one bucket.
type Ages struct {
	Day   int `json:"underOneDay"`
	Week  int `json:"underSevenDays"`
	Month int `json:"underThirtyDays"`
	Older int `json:"older"`
}

func (a *Ages) add(age time.Duration) {
	switch {
	case age < times.Day:
		a.Day++
	case age < 7*times.Day:
		a.Week++
	case age < 30*times.Day:
		a.Month++
	default:
		a.Older++
	}
}

const maxExamples = 3

// object is what a finding needs to know of one.
type object struct {
	kube.Key
	size   int
	gitOps bool
}

func slim(o *kube.Object) object { return object{o.Key, o.Size(), kube.ManagedBy(o).Tool != ""} }

func (f *Finding) add(o object) {
	f.Amount.add(o.size)
	if len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, o.String())
	}
	if o.gitOps {
		if f.GitOps++; f.GitOps == 1 {
			f.GitOpsExample = o.String()
		}
	}
}

// addAged adds an object to a finding whose rule deletes it after a time.
func (f *Finding) addAged(o object, age, after time.Duration) {
	f.add(o)
	if f.Ages.add(age); age >= after {
		f.Due.add(o.size)
	}
}

func (f *Finding) addStorage(size resource.Quantity) {
	if f.Storage == nil {
		f.Storage = &resource.Quantity{}
	}
	f.Storage.Add(size)
}

// finder looks for one sort of object within a kind.
type finder interface {
	observe(*kube.Object)
	// finish is called once every kind has been read.
	finish() *Finding
}

var volumes = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}

// newKind sets up the finders of a resource, in the order in which their rules are to apply.
func (s *scanner) newKind(r kube.Resource) *kind {
	k := &kind{Resource: r, namespaces: map[string]*Amount{}}
	var runs *finished
	for _, name := range kinds.PresetNames() {
		p := kinds.PresetNamed(name)
		switch {
		case p.Kind != r.Kind || config.APIVersion(p.APIVersion).Group() != r.Group:
			continue
		case p.Revisions != nil:
			k.finders = append(k.finders, s.newRevisions(r, p))
		default:
			runs = s.newFinished(r, p)
			k.finders = append(k.finders, runs)
		}
		k.content = !p.MetadataOnly()
	}
	switch {
	case k.is(kinds.Claims), k.is(kinds.ConfigMaps):
		k.finders = append(k.finders, s.newUnused(r))
	case k.is(kinds.Secrets):
		k.finders = append(k.finders, &failedRevisions{s, map[kube.Key][]revision{}})
	case k.is(volumes):
		k.finders, k.content = append(k.finders, newReleased()), true
	}
	if slices.ContainsFunc(kinds.Referrers(kinds.Claims.Kind), k.is) {
		k.uses, k.content = &uses{targets: map[kinds.Target]bool{}}, true
	}
	k.finders = append(k.finders, s.newOtherTools(r, runs), s.newTerminating(r))
	return k
}

// deletable reports whether any rule could delete the object.
func (s *scanner) deletable(o *kube.Object) bool {
	return !o.Terminating && !o.Kept() && !s.Protected.Match(o.Namespace)
}
