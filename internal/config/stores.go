package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/location"
)

type Directory struct {
	Root   string `yaml:"root"`
	Layout string `yaml:"layout"`
}

func (d *Directory) validate(v validator) {
	checkGiven(v, "root", location.CheckRoot(d.Root))
	checkLayout(v, d.Layout)
}

type BucketPrefix struct {
	Endpoint string `yaml:"endpoint"`
	Region   string `yaml:"region"`
	Bucket   string `yaml:"bucket"`
	Prefix   string `yaml:"prefix"`
}

func (s *BucketPrefix) validate(v validator) {
	if err := location.CheckEndpoint(s.Endpoint); err != nil {
		v.fail("endpoint", "%v", err)
	}
	checkGiven(v, "bucket", location.CheckBucket(s.Bucket))
	checkGiven(v, "prefix", location.CheckPrefix(s.Prefix))
}

type S3 struct {
	BucketPrefix
	Layout string `yaml:"layout"`
}

func (s *S3) validate(v validator) {
	s.BucketPrefix.validate(v)
	checkLayout(v, s.Layout)
}

func checkLayout(v validator, layout string) {
	_, flaw := location.ParseLayout(layout, "")
	checkGiven(v, "layout", flaw)
}

// checkGiven refuses a key that is missing, or whose value has the given flaw.
func checkGiven(v validator, key string, flaw error) {
	if v.need(key, "it has no default, since it decides what is deleted") && flaw != nil {
		v.fail(key, "%v", flaw)
	}
}

// Exec is outside data that programs list and delete. Each command is a program and its arguments.
type Exec struct {
	List        []string `yaml:"list"`
	Delete      []string `yaml:"delete"`
	Ensure      []string `yaml:"ensure"`
	ReadMarker  []string `yaml:"readMarker"`
	WriteMarker []string `yaml:"writeMarker"`
	Timeout     Duration `yaml:"timeout"`
	OutputLimit Bytes    `yaml:"outputLimit"`
}

func (e *Exec) setDefaults() { e.Timeout, e.OutputLimit = Duration(time.Minute), 16<<20 }

func (e *Exec) validate(v validator) {
	checkGiven(v, "list", nil)
	checkGiven(v, "delete", nil)
	keys := []string{"list", "delete", "ensure", "readMarker", "writeMarker"}
	for i, argv := range [][]string{e.List, e.Delete, e.Ensure, e.ReadMarker, e.WriteMarker} {
		if len(argv) == 1 && strings.Contains(argv[0], " ") && !filepath.IsAbs(argv[0]) {
			v.fail(keys[i], "no shell splits %q; write the program and each argument as an item of the list", argv[0])
		}
	}
	if (e.ReadMarker == nil) != (e.WriteMarker == nil) {
		v.fail("", "readMarker and writeMarker go together; give both")
	} else if e.ReadMarker == nil {
		v.warn("", "without readMarker and writeMarker nothing records which cluster the data is of, or a halt; each start judges it afresh")
	}
	if e.Timeout == 0 || e.Timeout == forever {
		v.fail("timeout", "must be finite and more than 0s")
	}
}

// root is a path that ends in a slash, and begins with the store that it is in.
func root(place Place, directory string, bucket *BucketPrefix) string {
	switch {
	case bucket != nil:
		return location.Service(bucket.Endpoint) + " " + bucket.Bucket + "/" + strings.TrimSuffix(bucket.Prefix, "/") + "/"
	case place == OnNode:
		return "node:" + filepath.Clean(directory) + "/"
	}
	return "pod:" + filepath.Clean(directory) + "/"
}

// checkRoots refuses two rules on one root, or one inside the other. They would share a marker,
// and could take each other's items for orphans, or the archive's records.
func (c *Config) checkRoots() {
	type rooted struct {
		*Rule
		key, root string
	}
	var all []rooted
	for _, e := range c.Externals {
		if e.Directory != nil {
			all = append(all, rooted{&e.Rule, "directory", root(e.RunOn, e.Directory.Root, nil)})
		} else if e.S3 != nil {
			all = append(all, rooted{&e.Rule, "s3", root(e.RunOn, "", &e.S3.BucketPrefix)})
		}
	}
	// In this order, a root is followed at once by one that is inside it, if any is.
	slices.SortStableFunc(all, func(a, b rooted) int { return strings.Compare(a.root, b.root) })
	for i, e := range all {
		if i > 0 && overlap(e.root, all[i-1].root) {
			e.at.fail(e.key, "its root overlaps that of rule %s; give each rule a root of its own", all[i-1].Name)
		}
		if c.Archive != nil && overlap(e.root, root(e.RunOn, c.Archive.Directory, c.Archive.S3)) {
			e.at.fail(e.key, "its root overlaps the archive, whose records it would take for orphans; give each a root of its own")
		}
	}
}

func overlap(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
