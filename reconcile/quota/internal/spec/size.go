package spec

import (
	"strings"

	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const (
	// envelopeBytes stands for the type, and for the metadata that the API server writes, which differs between a review and what is stored.
	envelopeBytes = 256
	// freeBytes of Tidemark's own keys and of finalizers are not charged, so that a full quota stops nobody from keeping an object.
	freeBytes = 1024
	ownPrefix = "tidemark.dev/"
)

// length is the bytes of a JSON value.
type length int

func (l *length) UnmarshalJSON(value []byte) error {
	*l = length(len(value))
	return nil
}

// size is about the bytes of the object's JSON, without its managedFields.
func (r *Reading) size() (usage Usage) {
	var members map[string]length
	var head struct {
		Metadata struct {
			Name        string            `json:"name"`
			Labels      map[string]length `json:"labels"`
			Annotations map[string]length `json:"annotations"`
			Owners      length            `json:"ownerReferences"`
			Finalizers  length            `json:"finalizers"`
		} `json:"metadata"`
	}
	for _, into := range []any{&members, &head} {
		if err := r.decode(into); err != nil {
			usage.fail("its size cannot be measured:", err, nil)
			return usage
		}
	}
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		delete(members, key)
	}
	meta := &head.Metadata
	charged, own := envelopeBytes+len(meta.Name)+int(meta.Owners), int(meta.Finalizers)
	for _, fields := range []map[string]length{members, meta.Labels, meta.Annotations} {
		for key, value := range fields {
			if bytes := len(`"":,`) + len(key) + int(value); strings.HasPrefix(key, ownPrefix) {
				own += bytes
			} else {
				charged += bytes
			}
		}
	}
	return Usage{Amount: amount.Of(int64(charged + max(0, own-freeBytes)))}
}
