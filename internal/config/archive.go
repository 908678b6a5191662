package config

import (
	"io"
	"slices"
	"strings"

	"filippo.io/age"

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
		r := &c.TTL[i]
		switch {
		case !r.Archived():
			continue
		case c.Archive == nil && !c.LacksArchive:
			r.at.forbid("the config has no archive; add the section `archive`, with a directory or s3", "archive")
		case c.Archive != nil && c.Archive.Recipients == nil && r.reachesSecrets():
			r.at.warn("kind", "without archive.recipients a Secret is archived without its data, "+
				"and cannot be restored once its undo has ended; add a recipient")
		}
		r.Archive = nil // It is the default, so it must change no digest.
	}
}

func (r *TTLRule) reachesSecrets() bool {
	excluded := slices.ContainsFunc(r.ExcludeKinds, func(kind string) bool { return singular(kind) == "secret" })
	return r.isFor("", "Secret") || r.ForNamespaces() || r.Kind == AnyKind && !excluded
}
