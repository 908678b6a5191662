// Package location says where data outside the cluster lies: its root in a directory or an S3 bucket, and the paths below that.
package location

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// MarkerName is the marker's name, directly under a root. No name that begins with it is ever an item.
const MarkerName = ".tidemark-root.json"

// TrashName is the folder, directly under a root, in which deleted items lie for a while. It is never an item either.
const TrashName = ".tidemark-trash"

func isReserved(path string) bool {
	return strings.HasPrefix(path, MarkerName) || strings.HasPrefix(path, TrashName)
}

// ErrNestedRoot refuses an item that has a marker in it, or between it and the root.
var ErrNestedRoot = errors.New("is the marker of another root, whose data may be another cluster's; move that root, or remove its marker")

const (
	namespace = "{namespace}"
	name      = "{name}"
	uid       = "{uid}"

	dnsLabel = `[a-z0-9](?:[-a-z0-9]*[a-z0-9])?`
)

var (
	patterns = map[string]string{
		namespace: `(?P<namespace>[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)`,
		name:      `(?P<name>` + dnsLabel + `(?:\.` + dnsLabel + `)*)`,
		uid:       `(?P<uid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`,
	}
	token   = regexp.MustCompile(`\{[^{}]*\}|[^{}]+|[{}]`)
	literal = regexp.MustCompile(`^[-A-Za-z0-9._=+@:,]+$`)
	// A namespace holds none of these, so the nearest one shows where it ends.
	separator = regexp.MustCompile(`[^-a-z0-9]`)
)

// Layout is a path with placeholders, such as {namespace}/{name}.
type Layout struct {
	text      string
	segments  []*regexp.Regexp
	namespace string
}

// ParseLayout refuses a layout that could be read two ways or could leave its root.
// When the layout has no {namespace}, owners are in defaultNamespace.
func ParseLayout(text, defaultNamespace string) (*Layout, error) {
	l := &Layout{text: text, namespace: defaultNamespace}
	for segment := range strings.SplitSeq(text, "/") {
		re, err := compile(segment)
		if err != nil {
			return nil, err
		}
		l.segments = append(l.segments, re)
	}
	for _, p := range []string{namespace, name, uid} {
		if strings.Count(text, p) > 1 {
			return nil, fmt.Errorf("%s appears twice; use it once", p)
		}
	}
	if !strings.Contains(text, name) {
		return nil, errors.New("the layout needs {name}: an owner is looked up by name before its data goes, and known by name after a restore")
	}
	if strings.HasPrefix(text, MarkerName) {
		return nil, fmt.Errorf("%s is the name of the marker; begin with something else", MarkerName)
	}
	if i, j := strings.Index(text, namespace), strings.Index(text, name); i >= 0 {
		between := text[min(i+len(namespace), j+len(name)):max(i, j)]
		if !separator.MatchString(strings.ReplaceAll(between, uid, "")) {
			return nil, errors.New(`the layout could be read two ways, since a namespace and a name may both hold letters, digits and "-"; ` +
				`put "/" or "_" between them`)
		}
	}
	return l, nil
}

func compile(segment string) (*regexp.Regexp, error) {
	if segment == "" || segment == "." || segment == ".." {
		return nil, errors.New(`a layout is a path below the root, such as "{namespace}/{name}", ` +
			`with no "/" at either end and no empty, "." or ".." element`)
	}
	var pattern strings.Builder
	for _, t := range token.FindAllString(segment, -1) {
		switch {
		case patterns[t] != "":
			pattern.WriteString(patterns[t])
		case strings.ContainsAny(t, "{}"):
			return nil, fmt.Errorf("%q is no placeholder; there are {namespace}, {name} and {uid}", t)
		case !literal.MatchString(t):
			return nil, fmt.Errorf("%q: a layout has no wildcards, and holds only letters, digits and - . _ = + @ : ,", t)
		default:
			pattern.WriteString(regexp.QuoteMeta(t))
		}
	}
	return regexp.Compile("^" + pattern.String() + "$")
}

func (l *Layout) Depth() int { return len(l.segments) }

func (l *Layout) HasNamespace() bool { return strings.Contains(l.text, namespace) }

// TakesFiles reports whether a single file can be an item. That needs a fixed
// ending such as ".tar": otherwise a stray notes.txt would pass for an owner's.
func (l *Layout) TakesFiles() bool {
	return !strings.HasSuffix(l.text, name) && !strings.HasSuffix(l.text, namespace)
}

// Fits reports whether element can stand at this depth, counted from 0, of an item's path.
func (l *Layout) Fits(depth int, element string) bool {
	return depth < len(l.segments) && !isReserved(element) && l.segments[depth].MatchString(element)
}

type Owner struct{ Namespace, Name, UID string }

// Owner reads a path. It reports false for one that does not fit.
func (l *Layout) Owner(path string) (Owner, bool) {
	elements, owner := strings.Split(path, "/"), Owner{Namespace: l.namespace}
	if len(elements) != len(l.segments) || isReserved(path) {
		return Owner{}, false
	}
	fields := map[string]*string{"namespace": &owner.Namespace, "name": &owner.Name, "uid": &owner.UID}
	for depth, re := range l.segments {
		match := re.FindStringSubmatch(elements[depth])
		if match == nil {
			return Owner{}, false
		}
		for i, group := range re.SubexpNames()[1:] {
			*fields[group] = match[i+1]
		}
	}
	return owner, len(owner.Name) <= 253
}

// Path returns the path that an owner would have, and the owner as that path names it. It reports false if that is another.
func (l *Layout) Path(owner Owner) (string, Owner, bool) {
	path := strings.NewReplacer(namespace, owner.Namespace, name, owner.Name, uid, owner.UID).Replace(l.text)
	if !strings.Contains(l.text, uid) {
		owner.UID = ""
	}
	read, ok := l.Owner(path)
	return path, owner, ok && read == owner
}

// Check is the last look before a deletion: the path must be its owner's.
func (l *Layout) Check(path string, owner Owner) error {
	if read, ok := l.Owner(path); !ok || read != owner {
		return fmt.Errorf("%q is not the path of %q in the layout %s", path, strings.TrimPrefix(owner.Namespace+"/"+owner.Name, "/"), l.text)
	}
	return nil
}
