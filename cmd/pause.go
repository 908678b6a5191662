package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// maxReasonBytes keeps a reason to what a log line can show.
const maxReasonBytes = 500

func pauseLength(text string) (time.Duration, error) {
	length, err := times.ParseDuration(text)
	if err == nil && length < time.Second {
		err = errors.New("it must be 1s or more")
	}
	return length, err
}

func (p *program) addPause() {
	var (
		pause  state.Pause
		length time.Duration
	)
	command := p.command("pause", "Stop all deletion, on every replica and node. Quotas and warnings go on.", func(ctx context.Context) error {
		if len(pause.Reason) > maxReasonBytes {
			return fmt.Errorf("--reason takes up to %d bytes; shorten it", maxReasonBytes)
		}
		now := time.Now().UTC()
		if pause.Since = now.Truncate(time.Second); length != times.Forever {
			pause.Until = now.Add(length)
		}
		return p.eachStore(ctx, func(store state.Store) error { return p.pause(ctx, store, pause) })
	})
	command.Flag("rule", "Pause only this rule.").PlaceHolder("NAME").StringVar(&pause.Rule)
	parsed(&length, pauseLength, command.Flag("for", "End the pause after this time, such as 2h.").Default("forever"))
	command.Flag("reason", "Say why, for the log, the status page and `tidemark status`.").PlaceHolder("TEXT").StringVar(&pause.Reason)
}

func (p *program) pause(ctx context.Context, store state.Store, pause state.Pause) error {
	installed := false
	err := store.Update(ctx, func(s *state.State) error {
		if installed = len(s.Names) > 0; installed && pause.Rule != "" && !slices.Contains(s.Names, pause.Rule) {
			return fmt.Errorf("no rule %q is installed, so nothing was paused; %s", pause.Rule, suggest.Among(pause.Rule, s.Names))
		}
		s.Pause(pause)
		return nil
	})
	if kube.IsStorageFull(err) {
		return fmt.Errorf("nothing was paused, since etcd is full: %w; "+
			"it still takes a DELETE, so stop Tidemark with `%s`, and install it again afterwards", err, revocation(ctx, store))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(p.stdout, "%s: %s\nTo go on: %s\n", store, pause, p.options.Commands().Resume(pause))
	if !installed {
		p.warn("this may stop nothing: %s", noDaemon(store))
	}
	return nil
}

// revocation is the command that takes away the rights of the Tidemark in a namespace. To delete its Pods would need a write.
func revocation(ctx context.Context, store state.Store) string {
	bindings := kube.Resource{Group: rbacv1.GroupName, Version: "v1", Name: "clusterrolebindings", Kind: "ClusterRoleBinding"}
	var names []string
	// The chart and `tidemark rbac` name a binding after its ServiceAccount. Whoever may not list them gets the default name.
	_ = store.Client.Each(ctx, bindings, kube.Query{Content: true}, func(o *kube.Object) {
		var binding rbacv1.ClusterRoleBinding
		own := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: store.Namespace, Name: o.Name}
		if strings.Contains(o.Name, "tidemark") && o.Decode(&binding) == nil && slices.Contains(binding.Subjects, own) {
			names = append(names, o.Name)
		}
	})
	if names == nil {
		names = []string{"tidemark"}
	}
	return "kubectl delete clusterrolebinding " + state.ShellWords(names...)
}

func (p *program) addResume() {
	var name string
	p.command("resume", "End a pause.", func(ctx context.Context) error {
		return p.eachStore(ctx, func(store state.Store) error { return p.resume(ctx, store, name) })
	}).Flag("rule", "End the pause of this rule. Default: the pause of all rules.").PlaceHolder("NAME").StringVar(&name)
}

func (p *program) resume(ctx context.Context, store state.Store, name string) error {
	var stored *state.State
	paused := false
	err := store.Update(ctx, func(s *state.State) error {
		stored, paused = s, slices.ContainsFunc(s.PausesAt(time.Now()), func(p state.Pause) bool { return p.Rule == name })
		s.Resume(name)
		return nil
	})
	switch {
	case err != nil:
		return err
	case paused:
		fmt.Fprintf(p.stdout, "%s: resumed\n", store)
	case len(stored.Names) == 0:
		return errors.New("nothing was resumed: " + noDaemon(store))
	default:
		fmt.Fprintf(p.stdout, "%s: there was no such pause\n", store)
	}
	for _, line := range p.stopsOf(stored) {
		fmt.Fprintln(p.stdout, "Still:", line)
	}
	return nil
}
