package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/undo"
)

var errNoRecords = errors.New("give --kubeconfig for the cluster's bin, or the daemon's --config.file for its archive")

// openRecords opens the config's archive, or else the bin.
func (p *program) openRecords(ctx context.Context, f *recordFlags) (*archive.Archive, error) {
	loaded, err := config.Load(p.options.ConfigFile)
	if err != nil {
		return nil, err
	}
	c, unusable := p.clusterAtHand()
	own := p.options.Namespace
	// Someone who types --namespace means what kubectl means by it, unless that namespace has the bin.
	if p.namespaceGiven && f.Namespace == "" && !hasBin(ctx, c, own) {
		f.Namespace, own = own, ownNamespace()
	}
	if loaded.Archive == nil {
		if c == nil {
			return nil, errors.Join(unusable, errNoRecords)
		}
		f.bin = own
		return archive.OpenBin(c.Client, own, p.warnOfSkipped), nil
	}
	a, err := archive.Open(loaded.Archive)
	if err == nil && c != nil && loaded.Archive.Recipients == nil {
		a = a.WithSecretsFrom(archive.OpenBin(c.Client, own, p.warnOfSkipped))
	}
	return a, err
}

func hasBin(ctx context.Context, c *cluster.Cluster, namespace string) bool {
	if c == nil {
		return false
	}
	until, _ := (&archive.Bin{Cluster: c, Namespace: namespace}).Look(ctx) // A bin that cannot be read is of no use.
	return !until.IsZero()
}

// showUndo says what is kept so that deletions can be taken back.
func (p *statusReport) showUndo(ctx context.Context, c *cluster.Cluster) {
	size := func(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }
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
			v.Name, size(v.Bytes), v.Claim, v.Until.UTC().Format(time.RFC3339), v.ReleaseCommand()))
	}
}
