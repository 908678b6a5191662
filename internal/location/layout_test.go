package location

import (
	"path"
	"strings"
	"testing"
)

const someUID = "0f8fad5b-d9cb-469f-a165-70867728950e"

func TestALayoutThatIsAmbiguousOrLeavesItsRootIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "below the root",
		"/":                        "below the root",
		"/{name}":                  "below the root",
		"{name}/":                  "below the root",
		"../{name}":                "below the root",
		"{name}/..":                "below the root",
		"a//{name}":                "below the root",
		"{namespace}-{name}":       "two ways",
		"{name}{namespace}":        "two ways",
		"{name}-in-{namespace}":    "two ways",
		"{namespace}-{uid}-{name}": "two ways",
		"{name}/{name}":            "twice",
		"{namespace}":              "needs {name}",
		"{namespace}/{uid}":        "needs {name}",
		"{Name}":                   "no placeholder",
		"{name":                    "no placeholder",
		"{name}-*":                 "no wildcards",
		MarkerName + "{name}":      "marker",
	} {
		if _, err := ParseLayout(text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAPathNamesExactlyOneOwnerOrNone(t *testing.T) {
	none := Owner{}
	for _, c := range []struct {
		layout, path string
		want         Owner
	}{
		{"{namespace}/{name}", "a/run-1", Owner{Namespace: "a", Name: "run-1"}},
		{"{namespace}/{name}", "a/run-1-old", Owner{Namespace: "a", Name: "run-1-old"}},
		{"{namespace}.{name}", "a.b.c", Owner{Namespace: "a", Name: "b.c"}},
		{"{name}.{namespace}", "a.b.c", Owner{Namespace: "c", Name: "a.b"}},
		{"{name}.tar", "a.tar.tar", Owner{Namespace: "fixed", Name: "a.tar"}},
		{"{name}-{uid}", "a-" + someUID, Owner{Namespace: "fixed", Name: "a", UID: someUID}},
		{"{name}-{uid}", "a-1234", none},
		{"{name}.tar", "a_tar", none},
		{"{name}", "lost+found", none},
		{"{name}", ".snapshot", none},
		{"{name}", "README", none},
		{"{name}", "a\n", none},
		{"{name}", "..", none},
		{"{name}", strings.Repeat("a", 254), none},
		{".{name}", MarkerName, none},
		{"{namespace}/{name}", "a", none},
		{"{namespace}/{name}", "a/", none},
		{"{namespace}/{name}", "a/b/c", none},
		{"{namespace}/{name}", "a.b/c", none},
	} {
		l, err := ParseLayout(c.layout, "fixed")
		if err != nil {
			t.Fatal(err)
		}
		if got, ok := l.Owner(c.path); ok != (c.want != none) || ok && got != c.want {
			t.Errorf("%q in %q: got %+v (%t), want %+v", c.path, c.layout, got, ok, c.want)
		}
	}
}

func TestAnOwnerWhosePathWouldBeAnothersHasNoItem(t *testing.T) {
	l, _ := ParseLayout("{name}", "fixed")
	for _, owner := range []Owner{{Namespace: "other", Name: "a"}, {Namespace: "fixed"}, {Namespace: "fixed", Name: "../a"}} {
		if item, _, ok := l.Path(owner); ok {
			t.Errorf("%+v has %+v", owner, item)
		}
	}
}

// FuzzLayout holds that in an accepted layout, every valid owner reads back as
// itself, and that no path outside the root has an owner.
func FuzzLayout(f *testing.F) {
	f.Add("{namespace}/{name}", "a", "run-1", "a/run-10")
	f.Add("{namespace}.{name}", "a", "b.c", "a.b.c")
	f.Add("{name}.x{namespace}", "xa", "b.xc", "../a")
	f.Add("{name}{uid}_{namespace}.tar", "a-b", "c-"+someUID, "/")
	f.Add("{namespace}-{name}", "a-b", "c", "a-b-c")
	f.Add("data/{uid}/{name}/cache", "a", "b", "data/"+someUID+"/b/cache")
	f.Add("{{name}}", "", "", "")
	plain, _ := ParseLayout("{namespace}/{name}", "")
	f.Fuzz(func(t *testing.T, text, ns, name, id string) {
		l, err := ParseLayout(text, ns)
		if err != nil {
			return
		}
		if owner, ok := l.Owner(id); ok {
			if item, _, ok := l.Path(owner); !ok || item != id {
				t.Errorf("%q reads as %+v, whose path is %q", id, owner, item)
			}
			if path.Clean("/"+id) != "/"+id {
				t.Errorf("%q has an owner, and is not a plain path below the root", id)
			}
		}
		if _, valid := plain.Owner(ns + "/" + name); valid {
			item, _, ok := l.Path(Owner{Namespace: ns, Name: name, UID: someUID})
			if !ok && !strings.HasPrefix(item, MarkerName) {
				t.Errorf("%s/%s has the path %q, which reads as another owner's", ns, name, item)
			}
		}
	})
}
