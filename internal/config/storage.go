package config

type Storage struct {
	Limit   Bytes       `yaml:"limit"`
	Runaway RunawayMode `yaml:"runaway"`
	Exempt  []string    `yaml:"exempt"`
}

func (s *Storage) validate(v validator) {
	if s.Runaway == DenyRunaway {
		v.need("limit", "`runaway: deny` needs it, so give etcd's --quota-backend-bytes, such as 2Gi")
	}
	if v.has("limit") && (s.Limit < 1<<20 || s.Limit > 1<<50) {
		v.fail("limit", "write a size of 1Mi or more, such as 8Gi")
	}
}

// RunawayMode says what is done about a writer that would fill etcd.
type RunawayMode string

// DenyRunaway rejects its writes. The default only warns.
const DenyRunaway RunawayMode = "deny"

func (m *RunawayMode) UnmarshalText(text []byte) error { return oneOf(m, text, "warn", DenyRunaway) }
