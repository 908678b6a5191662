package config

import (
	"io"
	"reflect"
	"slices"
	"strings"

	"filippo.io/age"
	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/internal/times"
)

// Archive is where TTL rules store each object before they delete it.
type Archive struct {
	Directory string        `yaml:"directory"`
	S3        *BucketPrefix `yaml:"s3"`
	Keep      Duration      `yaml:"keep"`
	// Recipients are age's public keys. They are plain text here, so that no error repeats a private one.
	Recipients []string `yaml:"recipients"`
}

func (a *Archive) setDefaults() { a.Keep = Duration(30 * times.Day) }

func (a *Archive) validate(v validator) {
	if v.has("directory") == v.has("s3") {
		v.fail("", "needs one place for its records; give either directory or s3")
	} else if v.has("directory") {
		checkGiven(v, "directory", location.CheckRoot(a.Directory))
	}
	if a.Keep == 0 {
		v.fail("keep", "must be more than 0s; write a duration such as 30d, or forever")
	} else if a.Keep < Duration(times.Day) {
		v.warn("keep", "records are removed after %s, which leaves little time to notice a mistake", a.Keep)
	}
	if a.Recipients == nil {
		return
	}
	if recipients, err := a.PublicKeys(); err != nil {
		v.fail("recipients", "each must be a public key as `age-keygen -y FILE` prints it; keys of SSH or of a plugin (age1yubikey1) do not work")
	} else if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
		v.fail("recipients", "%v", err)
	}
}

// PublicKeys reads the recipients.
func (a *Archive) PublicKeys() ([]age.Recipient, error) {
	if a.Recipients == nil {
		return nil, nil
	}
	return age.ParseRecipients(strings.NewReader(strings.Join(a.Recipients, "\n")))
}

// Archived reports whether the rule stores what it deletes, if the config has an archive.
func (r *TTLRule) Archived() bool { return r.Archive == nil || *r.Archive }

// checkArchive makes the checks that need the archive and the rules.
func (c *Config) checkArchive() {
	for i := range c.TTL {
		switch r := &c.TTL[i]; {
		case !r.Archived():
		case c.Archive == nil && r.Archive != nil:
			r.at.fail("archive", "the config has no archive; add the section `archive`, with a directory or s3")
		case c.Archive != nil && c.Archive.Recipients == nil && r.reachesSecrets():
			r.at.warn("kind", "without archive.recipients a Secret is archived without its data, and cannot be restored once its undo has ended; add a recipient")
		}
		if c.TTL[i].Archived() {
			c.TTL[i].Archive = nil // So its digest is the same in the public part, which has no archive.
		}
	}
	if c.Archive == nil {
		return
	}
	for _, e := range c.Externals {
		if key, root := e.root(); overlap(root, c.Archive.root(e.RunOn)) {
			e.at.fail(key, "its root overlaps the archive, whose records it would take for orphans; give each a root of its own")
		}
	}
}

func (r *TTLRule) reachesSecrets() bool {
	return r.isFor("", "Secret") || r.ForNamespaces() || r.Kind == AnyKind && !r.excludes("Secret")
}

func (r *TTLRule) excludes(kind string) bool {
	return slices.ContainsFunc(r.ExcludeKinds, func(excluded string) bool { return singular(excluded) == singular(kind) })
}

// root is as External.root, for the process that runs the rules of a place.
func (a *Archive) root(place Place) string {
	if a.S3 != nil {
		return a.S3.root()
	}
	return directoryRoot(place, a.Directory)
}

// withoutArchive takes `archive: true` off the rules of a public part, which could not be read with it.
func withoutArchive(rules *yaml.Node) {
	for _, rule := range rules.Content {
		for i := 0; i+1 < len(rule.Content); i += 2 {
			var on bool
			if rule.Content[i].Value == "archive" && decodeScalar(rule.Content[i+1].Value, reflect.ValueOf(&on).Elem()) && on {
				rule.Content = slices.Delete(rule.Content, i, i+2)
			}
		}
	}
}
