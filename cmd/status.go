package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/quota"
)

func (p *program) addStatus() {
	p.command("status", "Show the leader, pauses, halts and unready quotas, each with its fix.", func(ctx context.Context) error {
		home, err := p.connector().Home()
		if err != nil {
			return err
		}
		defer home.Close()
		err = p.eachStoreIn(ctx, home.Client, func(store state.Store) error { return p.showState(ctx, store) })
		if kube.IsUnreachable(err) {
			return err
		}
		return errors.Join(err, p.showQuotas(ctx, home.Client))
	})
}

func (p *program) show(label, text string) {
	fmt.Fprintf(p.stdout, "%-9s%s\n", label+":", plan.Printable(text))
}

func (p *program) showState(ctx context.Context, store state.Store) error {
	p.show("State", "ConfigMap "+store.String())
	p.show("Leader", describeLeader(ctx, store))
	state, err := store.Read(ctx)
	if err != nil {
		return err
	}
	if len(state.Names) == 0 {
		p.show("Rules", noDaemon(store))
	} else {
		p.show("Rules", strings.Join(state.Names, ", "))
	}
	if overflow := state.Overflow(); overflow != "" {
		p.show("Full", overflow)
	}
	stops := p.stopsOf(state)
	if len(stops) == 0 {
		stops = []string{"no pause, and no halted rule"}
	}
	for _, line := range stops {
		p.show("Stops", line)
	}
	return nil
}

func describeLeader(ctx context.Context, store state.Store) string {
	holder, renewed, err := lease.Holder(ctx, store.Client, store.Namespace, lease.Name(store.Shard))
	switch {
	case apierrors.IsNotFound(err):
		return "no Lease; only a daemon with --leader-elect takes one"
	case err != nil:
		return "not known: " + err.Error()
	case holder == "":
		return fmt.Sprintf("none, so nothing is deleted; see `kubectl get pods -n %s`", store.Namespace)
	case time.Since(renewed) > time.Minute:
		return fmt.Sprintf("none since %s; nothing is deleted, unless etcd is full and %s goes on; see `kubectl get pods -n %s`",
			moment(renewed, time.Now()), holder, store.Namespace)
	}
	return holder + ", renewed at " + moment(renewed, time.Now())
}

// stopsOf has a line for each pause and halt, with its fix.
func (p *program) stopsOf(state *state.State) (lines []string) {
	commands := p.options.Commands()
	for _, pause := range state.PausesAt(time.Now()) {
		format := "%s; to go on, run `%s`"
		if pause.Rule != "" && len(state.Names) > 0 && !slices.Contains(state.Names, pause.Rule) {
			format = "%s, but no rule has that name now, so this stops nothing; to forget it, run `%s`"
		}
		lines = append(lines, plan.Printable(fmt.Sprintf(format, pause, commands.Resume(pause))))
	}
	for _, halt := range state.Standing() {
		verb, fix := "is halted", "correct the rule, or run `"+commands.Approve(halt.ID)+"`"
		if halt.First() {
			verb = "waits"
		} else if halt.Final {
			fix = "the daemon's log says how to adopt it"
		}
		since := halt.Since.UTC().Format(time.RFC3339)
		lines = append(lines, plan.Printable(fmt.Sprintf("%s %s since %s, because %s; %s", describe(halt), verb, since, halt, fix)))
	}
	return lines
}

func (p *program) showQuotas(ctx context.Context, client *kube.Client) error {
	total, unready, err := quota.Unready(ctx, client)
	switch {
	case apierrors.IsNotFound(err):
		p.show("Quotas", "not installed")
	case apierrors.IsForbidden(err):
		p.show("Quotas", "not known: "+err.Error())
	case err != nil:
		return fmt.Errorf("cannot list the quotas: %w", err)
	default:
		p.show("Quotas", fmt.Sprintf("%d of %d are ready", total-len(unready), total))
	}
	for _, line := range unready {
		p.show("Unready", line)
	}
	return nil
}
