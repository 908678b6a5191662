package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/pass"
)

// objectFlags make a plan read manifests in place of a cluster.
type objectFlags struct {
	paths, morePaths []string
	at               string
	// given has the kind, namespace and name of each object that was read.
	given map[[3]string]bool
}

func (f *objectFlags) add(command *kingpin.CmdClause) {
	command.Flag("objects", "Read these manifests, and no cluster: files, folders, or - for standard input.").PlaceHolder("PATH").StringsVar(&f.paths)
	command.Flag("at", "With --objects, the time of the plan, such as 2026-12-31T18:00:00Z. Default: now.").
		PlaceHolder("TIME").Action(given("--at", &f.at)).StringVar(&f.at)
	command.Arg("path", "More paths for --objects.").StringsVar(&f.morePaths)
	command.Validate(func(*kingpin.CmdClause) error {
		switch {
		case f.paths == nil && f.morePaths != nil:
			return errors.New("unexpected " + f.morePaths[0]) // As kingpin says it, for fix.
		case slices.Contains(f.paths, "") || slices.Contains(f.morePaths, ""):
			return errors.New("a path of --objects is empty, which is often an unset variable")
		case f.paths == nil && f.at != "":
			return errors.New("--at goes with --objects; on a cluster, --until looks ahead")
		}
		return nil
	})
}

// joinStdin makes a lone dash after --objects a value of that flag, since kingpin would lose it.
func joinStdin(args []string) []string {
	flag := slices.IndexFunc(args, func(arg string) bool { return arg == "--objects" || strings.HasPrefix(arg, "--objects=") })
	dash := slices.Index(args, manifest.Stdin)
	if flag < 0 || dash < flag {
		return args
	}
	start := dash
	if args[dash-1] == "--objects" {
		start--
	}
	return slices.Concat(args[:start], []string{"--objects=" + manifest.Stdin}, args[dash+1:])
}

// read returns nil without --objects.
func (f *objectFlags) read(namespace string) (*pass.Offline, error) {
	if f.paths == nil {
		return nil, nil
	}
	now := time.Now().UTC().Truncate(time.Second)
	offline := &pass.Offline{At: now}
	if f.at != "" {
		at, err := times.ParseTime(f.at)
		if err != nil {
			return nil, fmt.Errorf("--at %q: %w", f.at, err)
		}
		offline.At = at.UTC()
	}
	paths := slices.Concat(f.paths, f.morePaths)
	manifests, err := manifest.Read(paths, os.Stdin)
	if err != nil {
		return nil, err
	}
	if len(manifests) == 0 {
		return nil, fmt.Errorf("--objects %s: there is no object in it", strings.Join(paths, " "))
	}
	offline.Objects, err = manifest.NewServer(manifests, cmp.Or(namespace, "default"), now)
	f.given = map[[3]string]bool{}
	for _, m := range manifests {
		f.given[[3]string{m.GetKind(), m.GetNamespace(), m.GetName()}] = true
	}
	return offline, err
}
