package ttl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
)

const keyPrefix = ownGroup + "/"

// ownKeys are the keys that people write on objects, without their prefix.
var ownKeys = []string{
	kube.KeepKey[len(keyPrefix):], ttlKey[len(keyPrefix):], expiresKey[len(keyPrefix):], renewedKey[len(keyPrefix):],
}

// strays fails on one of our keys that is misspelt, or is a label where an annotation is read.
// Ignoring it would delete by the rule an object that someone meant to keep for longer.
func (r *reader) strays(object *kube.Object, overrides bool) {
	var problems []string
	inspect := func(metadata map[string]string, labels bool) {
		for key := range metadata {
			name, ours := strings.CutPrefix(key, keyPrefix)
			if !ours || key == kube.KeepKey {
				continue
			}
			switch meant := keyPrefix + suggest.Nearest(name, ownKeys); {
			case meant == keyPrefix || meant != kube.KeepKey && !overrides:
			case meant != key:
				problems = append(problems, fmt.Sprintf("%s is not a key; did you mean %s?", key, meant))
			case labels && object.Annotations[key] == "":
				problems = append(problems, key+" is a label, where it is not read; make it an annotation")
			}
		}
	}
	inspect(object.Labels, true)
	inspect(object.Annotations, false)
	if problems != nil && r.err == nil {
		r.err = errors.New(slices.Min(problems))
	}
}
