package config

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Storage turns on the watch of etcd's size.
type Storage struct {
	Limit   Size        `yaml:"limit"`
	Runaway RunawayMode `yaml:"runaway"`
	Exempt  []string    `yaml:"exempt"`
}

func (s *Storage) validate(v validator) {
	if s.Runaway == DenyRunaway && s.Limit == 0 {
		v.fail("limit", "is missing, and `runaway: deny` needs it; give etcd's --quota-backend-bytes, such as 2Gi")
	}
}

// Size is a number of bytes.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := resource.ParseQuantity(string(text))
	if *s = Size(parsed.Value()); err != nil || *s < 1<<20 || *s > 1<<50 {
		return errors.New("write a size of 1Mi or more, such as 8Gi")
	}
	return nil
}

// RunawayMode says what is done about a writer that would fill etcd.
type RunawayMode string

// DenyRunaway rejects its writes. The default only warns.
const DenyRunaway RunawayMode = "deny"

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *RunawayMode) UnmarshalText(text []byte) error { return oneOf(m, text, "warn", DenyRunaway) }
