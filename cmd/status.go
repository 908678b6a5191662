package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/storage"
)

func (p *program) addStatus() {
	const help = "Show the leader, pauses, halts, unready quotas and how full etcd is. Exits 1 if anything needs attention."
	p.command("status", help, func(ctx context.Context) error {
		home, err := p.connector.Home()
		if err != nil {
			return err
		}
		r := &statusReport{program: p}
		err = p.eachStore(ctx, func(store state.Store) error { return r.showState(ctx, store) })
		if kube.IsUnreachable(err) {
			return err
		}
		r.showUndo(ctx, home)
		err = errors.Join(err, r.showQuotas(ctx, home.Client))
		if r.showStorage(ctx, home.Client); err == nil && r.troubles != nil {
			return fmt.Errorf("these lines need attention: %s", strings.Join(slices.Compact(r.troubles), ", "))
		}
		return err
	})
}

type statusReport struct {
	*program
	// troubles are the labels of the lines that need attention.
	troubles []string
	// limit is etcd's in the installed config, or 0.
	limit int64
}

func (p *statusReport) alert(label, text string) {
	p.show(label, text)
	p.troubles = append(p.troubles, label)
}

func (p *statusReport) show(label, text string) {
	fmt.Fprintf(p.stdout, "%-9s%s\n", label+":", plan.Printable(text))
}

func (p *statusReport) showState(ctx context.Context, store state.Store) error {
	p.show("State", "ConfigMap "+store.String())
	p.showLeader(ctx, store)
	state, err := store.Read(ctx)
	if err != nil {
		return err
	}
	if len(state.Names) == 0 && state.Rules == "" {
		p.alert("Rules", noDaemon(store))
	} else {
		p.show("Rules", cmp.Or(strings.Join(state.Names, ", "), "none"))
	}
	if overflow := state.Overflow(); overflow != "" {
		p.alert("Full", overflow)
	}
	if installed, err := installedRules(store, state); err == nil && installed.Storage != nil && installed.Clusters == nil {
		p.limit = int64(installed.Storage.Limit)
	}
	stops := p.stopsOf(state)
	if len(stops) == 0 {
		p.show("Stops", "no pause, and no halted rule")
	}
	for _, line := range stops {
		p.alert("Stops", line)
	}
	return nil
}

func (p *statusReport) showLeader(ctx context.Context, store state.Store) {
	switch holder, renewed, err := lease.Holder(ctx, store.Client, store.Namespace, lease.Name(store.Shard)); {
	case apierrors.IsNotFound(err):
		p.show("Leader", "no Lease; only a daemon with --leader-elect takes one")
	case err != nil:
		p.show("Leader", "not known: "+err.Error())
	case holder == "":
		p.alert("Leader", fmt.Sprintf("none, so nothing is deleted; see `kubectl get pods -n %s`", store.Namespace))
	case time.Since(renewed) > time.Minute:
		p.alert("Leader", fmt.Sprintf("none since %s; nothing is deleted, unless etcd is full and %s goes on; see `kubectl get pods -n %s`",
			moment(renewed), holder, store.Namespace))
	default:
		p.show("Leader", holder+", renewed at "+moment(renewed))
	}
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

func (p *statusReport) showQuotas(ctx context.Context, client *kube.Client) error {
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
		p.alert("Unready", line)
	}
	return nil
}

func (p *statusReport) showStorage(ctx context.Context, client *kube.Client) {
	sample, err := storage.Read(ctx, client)
	switch status := (storage.Status{Size: sample.Size, Limit: p.limit}); {
	case err != nil:
		p.show("Storage", "not known: "+err.Error())
	case p.limit == 0:
		p.show("Storage", status.Usage()+"; for a forecast, set storage.limit in the config to its quota")
	case status.NearlyFull():
		p.alert("Storage", status.Usage()+", and refuses every write at its limit; run `tidemark scan`")
	default:
		p.show("Storage", status.Usage())
	}
	var largest []string
	for _, kind := range sample.Kinds() {
		if kind.Bytes > 0 && len(largest) < 3 {
			largest = append(largest, kind.Resource+" "+storage.Bytes(kind.Bytes))
		}
	}
	if largest != nil {
		p.show("Largest", strings.Join(largest, ", "))
	}
	if p.limit == 0 {
		return
	}
	warnings, err := storage.Warnings(ctx, client, p.options.Namespace)
	if err != nil {
		p.show("Growth", "not known: "+err.Error())
	}
	for _, warning := range warnings {
		p.alert("Growth", warning)
	}
}

// showUndo says what is kept so that deletions can be taken back.
func (p *statusReport) showUndo(ctx context.Context, c *cluster.Cluster) {
	bin := &archive.Bin{Cluster: c, Namespace: p.options.Namespace}
	switch until, err := bin.Look(ctx); {
	case err != nil:
		p.show("Bin", "not known: "+errors.Unwrap(err).Error())
	case until.IsZero():
		p.show("Bin", "empty")
	default:
		p.show("Bin", fmt.Sprintf("%d KiB of records, the last until %s", bin.Bytes()>>10, until.UTC().Format(time.RFC3339)))
	}
	volumes, err := undo.Retained(ctx, c.Client)
	if err != nil {
		p.show("Volumes", "not known: "+err.Error())
	}
	for _, v := range volumes {
		p.show("Volume", fmt.Sprintf("%s (%s) of claim %s is retained until %s; to let it go now, with its data, run `%s`",
			v.Name, resource.NewQuantity(v.Bytes, resource.BinarySI), v.Claim, v.Until.UTC().Format(time.RFC3339), v.ReleaseCommand()))
	}
}
