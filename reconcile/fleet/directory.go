package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/logonce"
)

// Directory is a fleet with a cluster for each kubeconfig in a directory. It is polled, which sees
// a mounted Secret's swap of symbolic links as well as a plain write.
type Directory struct {
	options  Options
	path     string
	files    map[string]*kubeconfig // by cluster; only scan touches it
	logged   logonce.States
	monitor  monitor
	problems problems
}

func NewDirectory(path string, options Options) *Directory {
	return &Directory{options: options, path: path, files: map[string]*kubeconfig{}}
}

func (d *Directory) Run(ctx context.Context, serve Serve) {
	m := &d.monitor
	m.log = d.options.Log
	m.connect = func(name string, config *rest.Config) (*cluster.Cluster, error) {
		return d.options.Connect(config, name, nil)
	}
	m.serve = func(ctx context.Context, _ string, c *cluster.Cluster) { serve(ctx, c) }
	m.members = func() map[string]*rest.Config {
		d.problems.set(d.options.Log, d.scan())
		return d.configs()
	}
	m.run(ctx, nil)
}

func (d *Directory) Open(context.Context) (clusters []*cluster.Cluster, _ error) {
	problems, configs := d.scan(), d.configs()
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if c, err := d.options.Connect(configs[name], name, nil); err != nil {
			problems = append(problems, fmt.Errorf("cluster %s: %w", name, err))
		} else {
			clusters = append(clusters, c)
		}
	}
	return clusters, errors.Join(problems...)
}

func (d *Directory) Snapshot() Snapshot { return newSnapshot(d.monitor.status(), d.problems.current()) }

func (d *Directory) configs() map[string]*rest.Config {
	configs := map[string]*rest.Config{}
	for name, file := range d.files {
		if file.config != nil {
			configs[name] = file.config
		}
	}
	return configs
}

// scan brings files up to date. Only a file that is known to be gone takes its cluster away.
func (d *Directory) scan() (problems []error) {
	paths, err := d.list()
	if err != nil {
		return []error{fmt.Errorf("cannot read clusters.kubeconfigDir: %w", err)}
	}
	// That is no fault, since clusters may come and go, but it is also what a wrong mount looks like.
	if d.logged.Began("empty", len(paths) == 0) {
		d.options.Log.Warn("No cluster to serve: the directory has no kubeconfig, or none for this shard. Subdirectories are not read",
			"dir", d.path)
	}
	maps.DeleteFunc(d.files, func(name string, _ *kubeconfig) bool { return paths[name] == nil })
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		if len(paths[name]) > 1 {
			problems = append(problems, fmt.Errorf("%s name the same cluster: keep one", strings.Join(paths[name], " and ")))
			continue
		}
		path := paths[name][0]
		if !utf8.ValidString(name) {
			problems = append(problems, fmt.Errorf("skipping %q: rename it, since a cluster's name must be UTF-8", path))
			continue
		}
		d.files[name] = cmp.Or(d.files[name], &kubeconfig{})
		file := d.files[name]
		if file.reload(path); file.err != nil && file.config != nil {
			problems = append(problems, fmt.Errorf("keeping the last good contents of %s: %w", path, file.err))
		} else if file.err != nil {
			problems = append(problems, fmt.Errorf("skipping %s: %w", path, file.err))
		}
	}
	return problems
}

// setAside are the endings that editors, kubectl and people give a file that is not meant to be used.
// Taken for a kubeconfig, "eu.yaml.disabled" would go on deleting in eu, as the cluster "eu.yaml".
var setAside = []string{"~", "#", ".bak", ".backup", ".disabled", ".lock", ".new", ".off", ".old", ".orig", ".save", ".swp", ".tmp"}

func isIgnored(file string) bool {
	return strings.HasPrefix(file, ".") ||
		slices.ContainsFunc(setAside, func(ending string) bool { return strings.HasSuffix(strings.ToLower(file), ending) })
}

// list returns this shard's regular files by cluster.
func (d *Directory) list() (map[string][]string, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	paths := map[string][]string{}
	for _, entry := range entries {
		file := entry.Name()
		name := strings.TrimSuffix(file, filepath.Ext(file))
		if isIgnored(file) || !d.options.Shard.Owns(name) {
			continue
		}
		path := filepath.Join(d.path, file)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			continue
		}
		paths[name] = append(paths[name], path)
	}
	return paths, nil
}
