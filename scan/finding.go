package scan

import (
	"cmp"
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

func (a Amount) plus(b Amount) Amount { return Amount{a.Objects + b.Objects, a.Bytes + b.Bytes} }

func (a Amount) mean() int64 { return a.Bytes / int64(max(1, a.Objects)) }

// Finding is a sort of object that could go, or that needs a look.
type Finding struct {
	// ID is also the name of its rule.
	ID    string `json:"id"`
	Title string `json:"title"`
	Kind  string `json:"kind"`
	// Amount is what its rule frees in the end, and Due what it frees at once, where that can be told.
	Amount
	Due *Amount `json:"due,omitempty"`
	// Percent is a bulky kind's share of all that was read.
	Percent int64 `json:"percent,omitempty"`
	// Partial says that only some objects of the kind were read, so there may be more.
	Partial bool `json:"partial,omitempty"`
	// Storage is the size of the volumes behind the objects.
	Storage *resource.Quantity `json:"storage,omitempty"`
	// Ages counts the objects by how long ago they finished, were replaced or were deleted.
	Ages *Ages `json:"ages,omitempty"`
	// UnusedFor counts claims by how long no Pod has used them, where Kubernetes has recorded that.
	UnusedFor *Ages `json:"unusedFor,omitempty"`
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

	// dryRun is for a rule that is not safe until a person has narrowed it.
	dryRun bool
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

type object struct {
	kube.Key
	size   int64
	gitOps bool
}

func (f *Finding) add(o object) {
	f.Amount = f.plus(Amount{1, o.size})
	if len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, o.String())
	}
	if o.gitOps {
		f.GitOps, f.GitOpsExample = f.GitOps+1, cmp.Or(f.GitOpsExample, o.String())
	}
}

// addAged adds an object to a finding whose rule deletes it after a time.
func (f *Finding) addAged(o object, age, after time.Duration) {
	f.add(o)
	if f.Ages.add(age); age >= after {
		*f.Due = f.Due.plus(Amount{1, o.size})
	}
}

func (f *Finding) addStorage(size *resource.Quantity) {
	f.Storage = cmp.Or(f.Storage, &resource.Quantity{})
	f.Storage.Add(*size)
}

type finder struct {
	*Finding
	observe func(o *kube.Object, slim object)
	// finish, if there is one, is called once every kind has been read.
	finish func()
}

// newKind sets up the finders of a resource, in the order in which their rules are to apply.
func (s *scanner) newKind(r kube.Resource) *kind {
	k := &kind{Resource: r, namespaces: map[string]Amount{}}
	var runs *Finding
	for _, name := range kinds.PresetNames() {
		switch p := kinds.PresetNamed(name); {
		case p.Kind != r.Kind || config.APIVersion(p.APIVersion).Group() != r.Group:
		case p.Revisions != nil:
			k.finders = append(k.finders, s.oldRevisions(r, p))
		default:
			finished := s.finishedRuns(r, p)
			k.finders, k.workload, runs = append(k.finders, finished), true, finished.Finding
		}
	}
	switch r.String() {
	case kinds.Claims.String(), kinds.ConfigMaps.String():
		k.finders = append(k.finders, s.unusedObjects(r))
	case kinds.Secrets.String():
		k.finders = append(k.finders, s.failedRevisions())
	case "persistentvolumes":
		k.finders = append(k.finders, releasedVolumes())
	}
	if slices.ContainsFunc(kinds.Referrers(kinds.Claims.Kind), k.is) {
		k.refersTo, k.workload = map[kinds.Target]bool{}, true
	}
	k.finders = append(k.finders, s.otherTools(r, runs), s.stuckTerminating(r))
	return k
}

// deletable reports whether any rule could delete the object.
func (s *scanner) deletable(o *kube.Object) bool {
	return !o.Terminating && !o.Kept() && !s.Protected.Match(o.Namespace)
}
