package config

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/internal/times"
)

// Directory is outside data on a disk.
type Directory struct {
	Root   string     `yaml:"root"`
	Layout PathLayout `yaml:"layout"`
}

func (d *Directory) validate(v validator) {
	checkGiven(v, "root", location.CheckRoot(d.Root))
	checkGiven(v, "layout", nil)
}

// BucketPrefix is a place in an S3 bucket.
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

// S3 is outside data in a bucket.
type S3 struct {
	BucketPrefix
	Layout PathLayout `yaml:"layout"`
}

func (s *S3) validate(v validator) {
	s.BucketPrefix.validate(v)
	checkGiven(v, "layout", nil)
}

// checkGiven refuses a key that is missing, or whose value has the given flaw.
func checkGiven(v validator, key string, flaw error) {
	if !v.has(key) {
		v.fail(key, "is missing; it has no default, since it decides what is deleted")
	} else if flaw != nil {
		v.fail(key, "%v", flaw)
	}
}

// PathLayout says how the path of an item names its owner.
type PathLayout string

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *PathLayout) UnmarshalText(text []byte) error {
	*l = PathLayout(text)
	_, err := location.ParseLayout(string(text), "")
	return err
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
	if e.Timeout == 0 || e.Timeout == Duration(times.Forever) {
		v.fail("timeout", "must be finite and more than 0s")
	}
}

// Bytes is a size, written as a Kubernetes quantity.
type Bytes int64

var byteSize = regexp.MustCompile(`^[1-9][0-9]{0,8}(k|M|G|Ki|Mi|Gi)?$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	if !byteSize.Match(text) {
		return errors.New("it is not a size; write one such as 512Ki or 16Mi")
	}
	size := resource.MustParse(string(text))
	*b = Bytes(size.Value())
	return nil
}
