package daemon

import "github.com/tidemark/tidemark/internal/deletion"

// Reclaimer is nil unless a rule that runs on the cluster has `reclaim`.
func (d deadlines) Reclaimer() deletion.Reclaimer {
	if engine := d.engine(); engine != nil {
		return engine.Reclaimer()
	}
	return nil
}
