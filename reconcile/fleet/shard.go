package fleet

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Shard is one share of a fleet's clusters. The zero value owns them all.
type Shard struct{ Index, Total int }

// Validate checks the flags that a Shard comes from.
func (s Shard) Validate() error {
	if s.Total < 1 {
		return fmt.Errorf("--total-shards is %d; it must be at least 1", s.Total)
	}
	if s.Index < 0 || s.Index >= s.Total {
		return fmt.Errorf("--shard is %d; with --total-shards=%d it must be from 0 to %d", s.Index, s.Total, s.Total-1)
	}
	return nil
}

// Owns reports whether the cluster is this shard's. The shard with the highest
// hash for the name wins, so a new shard takes clusters and moves no others.
// Replicas of different versions must agree: never change the hash.
func (s Shard) Owns(cluster string) bool {
	winner, best := 0, uint64(0)
	for shard := range s.Total {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", shard, cluster))
		if score := binary.BigEndian.Uint64(sum[:]); score > best {
			winner, best = shard, score
		}
	}
	return winner == s.Index
}
