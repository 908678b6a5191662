package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/internal/shared"
)

const maxReads = 16

// Filter selects records. A field that is empty selects all.
type Filter struct {
	// Kind is as kubectl takes it, with an optional ".group".
	Kind, Name string
	// Namespace selects the objects in it, and the Namespace itself.
	Namespace     string
	Rule, Cluster string
	Since         time.Time
}

// shortNames are those of the built-in kinds. There may be no cluster to ask for others.
var shortNames = map[string]string{
	"cj": "cronjobs", "cm": "configmaps", "crd": "customresourcedefinitions", "deploy": "deployments", "ds": "daemonsets",
	"hpa": "horizontalpodautoscalers", "ing": "ingresses", "netpol": "networkpolicies", "no": "nodes", "ns": "namespaces",
	"pdb": "poddisruptionbudgets", "po": "pods", "pv": "persistentvolumes", "pvc": "persistentvolumeclaims",
	"rs": "replicasets", "sa": "serviceaccounts", "sts": "statefulsets", "svc": "services",
}

func (f Filter) matches(h *Header) bool {
	either := func(want, got string) bool { return want == "" || want == got }
	// As with kubectl, a namespace means nothing for a named object that is in none.
	inNamespace := either(f.Namespace, h.Namespace) || h.Namespace == "" && (f.Name != "" || h.IsNamespace() && h.Name == f.Namespace)
	sameCause := either(f.Rule, h.Rule) && either(f.Cluster, h.Cluster) && !h.Time.Before(f.Since)
	kind, group, qualified := strings.Cut(strings.ToLower(f.Kind), ".")
	sameKind := either(kind, strings.ToLower(h.Kind)) || kind == h.Resource || shortNames[kind] == h.Resource
	return inNamespace && sameCause && sameKind && (!qualified || group == h.GroupKind().Group) && either(f.Name, h.Name)
}

func (f Filter) mayMatch(key string, at time.Time) bool {
	if isContent(key) && f.Name == "" && f.Namespace == "" || at.Add(time.Second).Before(f.Since) {
		return false
	}
	if f.Name != "" {
		return strings.Contains(key, "_"+part(f.Name)+"_")
	}
	return strings.Contains(key, part(f.Namespace))
}

type Entry struct {
	Header
	// WithNamespace is true for an object that went because its Namespace did.
	WithNamespace bool `json:"withNamespace,omitempty"`
	// File is the path or URL of the record.
	File string `json:"file"`

	key string
}

// Find returns the records that a filter selects, oldest first, and the last of each object. The contents of
// Namespaces are among them only if the filter names an object or a namespace. Each file that should be a
// record and is not is passed to skipped.
func (a *Archive) Find(ctx context.Context, f Filter, skipped func(error)) ([]Entry, error) {
	names, err := a.top(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no archive at %s; if the daemon has written one, run this where that is mounted", a.Locate(""))
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the archive at %s: %w", a.Locate(""), err)
	}
	var keys []string
	folders := map[string]bool{}
	for _, name := range names {
		if day, foreign := time.Parse(dayLayout, name); foreign != nil {
			skipped(a.about(name, errForeign))
		} else if day.AddDate(0, 0, 1).After(f.Since) {
			err = errors.Join(err, a.walk(ctx, name, func(key string) error {
				if at, own := timeOf(key); !own {
					skipped(a.about(key, errForeign))
				} else if path.Ext(key) == extension && f.mayMatch(key, at) {
					keys = append(keys, key)
				}
				if strings.Contains(key, "_Namespace_") {
					folders[folderOf(key)] = true
				}
				return ctx.Err()
			}))
		}
	}
	// Contents without their Namespace's record are of an attempt that was broken off.
	keys = slices.DeleteFunc(keys, func(key string) bool { return isContent(key) && !folders[path.Dir(key)] })
	entries := a.readAll(ctx, keys, f.matches, skipped)
	// A UID alone will not do: OpenShift's ImageStreamTags have that of their ImageStream.
	return Latest(entries, func(e Entry) string { return e.Cluster + " " + string(e.UID) + " " + e.Subject() }), cmp.Or(err, ctx.Err())
}

// Latest keeps the last of the entries that have the same identity.
func Latest(entries []Entry, identity func(Entry) string) []Entry {
	last := map[string]string{}
	for _, e := range entries {
		last[identity(e)] = e.key
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return last[identity(e)] != e.key })
}

// Contents returns what was in a Namespace. With an error it is what could be read of that.
func (a *Archive) Contents(ctx context.Context, namespace Entry, skipped func(error)) ([]Entry, error) {
	var keys []string
	err := a.walk(ctx, folderOf(namespace.key), func(key string) error {
		if _, own := timeOf(key); own && path.Ext(key) == extension {
			keys = append(keys, key)
		}
		return ctx.Err()
	})
	entries := a.readAll(ctx, keys, func(h *Header) bool { return h.Namespace == namespace.Name }, skipped)
	if err == nil && len(entries) < namespace.Contents {
		err = fmt.Errorf("%s was archived with %d objects, of which %d can be read", namespace.Subject(), namespace.Contents, len(entries))
	}
	return entries, err
}

// Object returns the object of an entry, as it was deleted.
func (a *Archive) Object(ctx context.Context, e Entry, identities []age.Identity) (object *unstructured.Unstructured, _ error) {
	r, err := a.read(ctx, e.key)
	if err == nil {
		object, err = r.object(identities)
	}
	if err != nil {
		return nil, a.about(e.key, err)
	}
	return object, nil
}

func (a *Archive) readAll(ctx context.Context, keys []string, wanted func(*Header) bool, skipped func(error)) (entries []Entry) {
	var mu sync.Mutex
	shared.Each(keys, maxReads, func(key string) {
		if ctx.Err() != nil {
			return
		}
		r, err := a.read(ctx, key)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			skipped(a.about(key, err))
		} else if wanted(&r.Header) {
			entries = append(entries, Entry{r.Header, isContent(key), a.Locate(key), key})
		}
	})
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(folderOf(a.key), folderOf(b.key)))
	})
	return entries
}

func (a *Archive) read(ctx context.Context, key string) (*record, error) {
	file, err := a.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := decode(file)
	// The record does without its data if need be, since reading an archive takes no right in the cluster.
	if err == nil && r.Redacted && a.Bin != nil {
		if bin, unread := a.Bin(); unread == nil {
			whole, _ := bin.read(ctx, key)
			r = cmp.Or(whole, r)
		}
	}
	return r, err
}

func (a *Archive) about(key string, err error) error { return fmt.Errorf("%s: %w", a.Locate(key), err) }
