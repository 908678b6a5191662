package cmd

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/state"
)

func (p *program) addApprove() {
	var wanted state.ID
	command := p.command("approve", "Let a halted TTL rule or sweep go on, as it was written when it halted.", func(ctx context.Context) error {
		found := false
		err := p.eachStore(ctx, func(store state.Store) error {
			approved, err := approve(ctx, store, wanted)
			for _, halt := range approved {
				found = true
				fmt.Fprintf(p.stdout, "Approved %s: %d objects will be deleted\n", describe(halt.ID), halt.Objects)
			}
			return err
		})
		if err == nil && !found {
			err = fmt.Errorf("%s has no halt to approve in namespace %s; `%s` shows what is halted", describe(wanted), p.options.Namespace, p.options.Commands().Status())
		}
		return err
	})
	command.Arg("rule", "The rule's name.").Required().StringVar(&wanted.Rule)
	command.Flag("cluster", "In a fleet, approve it only on this cluster.").PlaceHolder("NAME").Action(given("--cluster", &wanted.Cluster)).StringVar(&wanted.Cluster)
}

func approve(ctx context.Context, store state.Store, wanted state.ID) (approved []state.Halt, err error) {
	err = store.Update(ctx, func(s *state.State) error {
		approved = nil
		for i, halt := range s.Halts {
			if halt.Rule == wanted.Rule && (wanted.Cluster == "" || wanted.Cluster == halt.Cluster) {
				s.Halts[i].Approved, approved = true, append(approved, halt)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return approved, nil
}

func describe(id state.ID) string {
	if id.Cluster == "" {
		return "rule " + id.Rule
	}
	return "rule " + id.Rule + " on cluster " + id.Cluster
}
