package config

import (
	"cmp"
	"errors"
	"time"
)

// Undo is for how long a deletion can be taken back.
type Undo struct{ Duration }

func (u *Undo) UnmarshalText(text []byte) error {
	if err := u.Duration.UnmarshalText(text); err != nil || u.Duration != forever {
		return err
	}
	return errors.New("it must be finite, or no space would ever be freed; write a duration such as 4d, or 0s for no undo")
}

// UndoOf is a rule's own `undo`, or else the config's.
func (c *Config) UndoOf(own *Undo) time.Duration { return time.Duration(cmp.Or(own, &c.Undo).Duration) }

// UndoOfTTL is 0 also for what has finished, and on nodes and kcp, which have no bin.
func (c *Config) UndoOfTTL(r *TTLRule) time.Duration {
	if r.Preset != nil || r.RunOn == OnNode || c.Clusters != nil && c.Clusters.KCP != nil {
		return 0
	}
	return c.UndoOf(r.Undo)
}
