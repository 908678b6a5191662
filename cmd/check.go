package cmd

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/document"
	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/reconcile/quota"
)

func (p *program) addCheck() {
	var (
		files  []string
		strict bool
	)
	command := p.command("check", "Validate config files and quota manifests, without a cluster.", func(context.Context) error {
		if len(files) == 0 && p.options.ConfigFile != "" {
			files = []string{p.options.ConfigFile}
		}
		if len(files) == 0 {
			return errors.New("nothing to check; name one or more config files")
		}
		var errs []error
		for _, file := range files {
			errs = append(errs, p.check(file, strict))
		}
		return errors.Join(errs...)
	})
	command.Arg("file", "A config file, or a file of quota manifests.").StringsVar(&files)
	command.Flag("strict", "Fail on warnings too.").BoolVar(&strict)
}

func (p *program) check(file string, strict bool) error {
	data, err := config.Read(file)
	if err != nil {
		return err
	}
	loaded, err := config.Parse(file, data)
	if err != nil {
		return p.checkManifests(file, data, err)
	}
	if strict && len(loaded.Warnings) > 0 {
		return config.Problems(loaded.Warnings)
	}
	for _, warning := range loaded.Warnings {
		p.warn("%s", warning)
	}
	fmt.Fprintf(p.stdout, "%s: ok (ttl: %d, sweeps: %d, externals: %d)\n", file, len(loaded.TTL), len(loaded.Sweeps), len(loaded.Externals))
	return nil
}

// topLevelType marks a file of manifests even if it is broken. A config has the key only within rules.
var topLevelType = regexp.MustCompile(`(?m)^apiVersion:`)

// checkManifests checks the quotas in a file that is no config. If it is not a file of manifests either, it returns notConfig.
func (p *program) checkManifests(file string, data []byte, notConfig error) error {
	manifests, err := manifest.Parse(file, data)
	switch {
	case len(manifests) == 0 && !topLevelType.Match(data):
		return notConfig
	case len(data) > config.MaxBytes:
		return fmt.Errorf("%s is larger than 1 MiB; split it", file)
	case err != nil:
		return err
	}
	quotas := slices.DeleteFunc(manifests, func(m *manifest.Manifest) bool {
		return m.GetKind() != v1alpha1.KindCustomQuota && m.GetKind() != v1alpha1.KindGlobalCustomQuota
	})
	var problems config.Problems
	for _, m := range quotas {
		raw, _ := m.MarshalJSON() // It was read from JSON.
		errs := quota.CheckManifest(m.GetKind(), raw)
		if m.GetAPIVersion() != v1alpha1.GroupVersion.String() {
			errs = append(errs, errors.New("apiVersion: must be "+v1alpha1.GroupVersion.String()))
		}
		for _, err := range errs {
			problems = append(problems, document.Error{File: file, Line: m.Line, Message: m.GetKind() + " " + m.GetName() + ": " + err.Error()})
		}
	}
	switch {
	case problems != nil:
		return problems
	case len(quotas) == 0:
		return fmt.Errorf("%s has manifests, but no CustomQuota or GlobalCustomQuota; name a config, or a file with quotas", file)
	}
	fmt.Fprintf(p.stdout, "%s: ok (quotas: %d)\n", file, len(quotas))
	return nil
}
