package cmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/pass"
)

// objects are the manifests that a plan reads in place of a cluster, and what is expected of them.
type objects struct {
	paths, morePaths []string
	expect           string
	at               time.Time

	offline  *pass.Offline
	expected []plan.Expectation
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

// read does nothing without --objects.
func (o *objects) read(namespace string) error {
	if o.paths == nil {
		return nil
	}
	paths := slices.Concat(o.paths, o.morePaths)
	manifests, err := manifest.Read(paths, os.Stdin)
	if err != nil || len(manifests) == 0 {
		return cmp.Or(err, fmt.Errorf("--objects %s: there is no object in it", strings.Join(paths, " ")))
	}
	now := time.Now().UTC().Truncate(time.Second)
	o.offline = &pass.Offline{At: cmp.Or(o.at, now).UTC()}
	if o.offline.Objects, err = manifest.NewServer(manifests, cmp.Or(namespace, "default"), now); err != nil || o.expect == "" {
		return err
	}
	name, data, err := manifest.ReadFile(o.expect, os.Stdin)
	if err != nil {
		return fmt.Errorf("--expect: %w", err)
	}
	given := map[[3]string]bool{}
	for _, m := range manifests {
		given[[3]string{m.GetKind(), m.GetNamespace(), m.GetName()}] = true
	}
	o.expected, err = plan.ParseExpectations(name, data)
	for _, e := range o.expected {
		if !given[[3]string{e.Kind, e.Namespace, e.Name}] { // A misspelt one would pass as not deleted.
			return fmt.Errorf("%s: no manifest is %s; check its kind, namespace and name", name, e)
		}
	}
	return err
}
