package external

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/shared"
)

// ownerName is an owner without its UID: what a live read asks for.
type ownerName struct{ namespace, name string }

func nameOf(o Owner) ownerName { return ownerName{o.Namespace, o.Name} }

func (i Item) owner() ownerName { return nameOf(i.Owner) }

func (n ownerName) compare(m ownerName) int {
	return cmp.Or(strings.Compare(n.namespace, m.namespace), strings.Compare(n.name, m.name))
}

func (n ownerName) with(uid string) Owner { return Owner{n.namespace, n.name, uid} }

func (n ownerName) String() string { return n.with("").String() }

// belongs reports whether an item is the data of the namesake with this UID.
func belongs(item Item, uid string) bool { return item.Owner.UID == "" || item.Owner.UID == uid }

var fingerprintSeed = maphash.MakeSeed()

// fingerprint stands for an item where the items themselves would take too much memory.
func fingerprint(item Item) uint64 { return maphash.String(fingerprintSeed, item.ID) }

type survey struct {
	claim claim
	// ownersAt is when the list of owners began. It knows nothing of later events.
	ownersAt time.Time
	held     []Item
	orphans  []Item
	refused  []Problem
	// listed has the sorted fingerprints of the live and held items, and of the orphans.
	listed []uint64
	// back are live owners that had been absent.
	back []Owner
	// owners has every live owner, for an Ensurer only.
	owners map[ownerName]liveOwner
}

type liveOwner struct {
	uid           string
	live, hasItem bool
}

// survey lists the outside first. The other way round, an owner created
// between the two lists would leave an item that looks ownerless.
func (r *Runner) survey(ctx context.Context, c claim) (*survey, error) {
	items, refused, err := r.listItems(ctx)
	if err != nil {
		return nil, err
	}
	s := &survey{claim: c, ownersAt: time.Now(), refused: refused, owners: map[ownerName]liveOwner{}}
	named, owned := make([]bool, len(items)), make([]bool, len(items))
	var sample Owner
	err = r.cluster.List(ctx, func(o Owner) {
		sample = o
		hasItem := false
		first, mine := itemsOf(items, nameOf(o))
		for i, item := range mine {
			named[first+i], owned[first+i] = true, belongs(*item, o.UID)
			hasItem = hasItem || owned[first+i]
		}
		if _, absent := r.knownOrphans(o); absent {
			s.back = append(s.back, o)
		}
		if r.ensurer != nil && !r.opts.Ignore(o) {
			s.owners[nameOf(o)] = liveOwner{o.UID, true, hasItem}
		}
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, fmt.Errorf("list the owners: %w", err)
	}

	s.listed = make([]uint64, 0, len(items))
	for i := range items {
		switch item := *items[i]; {
		case owned[i]:
			s.listed = append(s.listed, fingerprint(item))
		case named[i]:
			s.held = append(s.held, item)
		case sample.Name != "" && (sample.Namespace == "") != (item.Owner.Namespace == ""):
			s.refused = append(s.refused, Problem{item, "refused: its owner must have a namespace exactly when the kind has one"})
		default:
			s.orphans = append(s.orphans, item)
		}
	}
	if r.finder != nil && !c.foreign() {
		s.orphans = r.withoutPhantoms(ctx, s.orphans)
	}
	for _, item := range slices.Concat(s.held, s.orphans) {
		s.listed = append(s.listed, fingerprint(item))
	}
	slices.Sort(s.listed)
	return s, ctx.Err()
}

// knownOrphans returns the items of an owner that is absent, and whether it is.
func (r *Runner) knownOrphans(owner Owner) ([]Item, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, absent := r.absent[nameOf(owner)]
	return cmp.Or(a, &absence{}).items, absent
}

// withoutPhantoms asks the Finder about each new orphan. Some stores go on listing
// a prefix that has been emptied, and those would add up until they tripped the brake.
func (r *Runner) withoutPhantoms(ctx context.Context, orphans []Item) []Item {
	orphans = shared.Map(orphans, workers, func(item Item) Item {
		if known, _ := r.knownOrphans(item.Owner); !slices.Contains(known, item) && ctx.Err() == nil {
			// An orphan that could not be looked up stands.
			if found, err := r.finder.Find(ctx, item.Owner); err == nil && !slices.Contains(found, item) {
				return Item{}
			}
		}
		return item
	})
	return slices.DeleteFunc(orphans, func(item Item) bool { return item == Item{} })
}

// listItems returns the provider's items, sorted by owner. As values they would be copied whenever the slice grows.
func (r *Runner) listItems(ctx context.Context) ([]*Item, []Problem, error) {
	var items []*Item
	if err := cmp.Or(r.provider.List(ctx, func(item Item) { items = append(items, &item) }), ctx.Err()); err != nil {
		return nil, nil, fmt.Errorf("list the items: %w", err)
	}
	items, refused := r.screen(items)
	return items, refused, nil
}

// screen drops, in place, what must never reach Delete, and sorts the rest by owner.
func (r *Runner) screen(items []*Item) (fit []*Item, refused []Problem) {
	slices.SortFunc(items, func(a, b *Item) int { return strings.Compare(a.ID, b.ID) })
	items = slices.CompactFunc(items, func(a, b *Item) bool { return *a == *b })
	repeated := map[string]bool{}
	for i := 1; i < len(items); i++ {
		if items[i].ID == items[i-1].ID {
			repeated[items[i].ID] = true
		}
	}
	fit = slices.DeleteFunc(items, func(item *Item) bool {
		reason := flaw(*item)
		if repeated[item.ID] {
			reason = "it is listed with more than one owner"
		}
		if reason != "" {
			refused = append(refused, Problem{*item, "refused: " + reason})
		}
		return reason != "" || r.opts.Ignore(item.Owner)
	})
	slices.SortFunc(fit, func(a, b *Item) int { return cmp.Or(a.owner().compare(b.owner()), strings.Compare(a.ID, b.ID)) })
	return fit, refused
}

const namespaceLetters = "-0123456789abcdefghijklmnopqrstuvwxyz"

func flaw(item Item) string {
	if strings.Trim(item.ID, "/ \t\r\n") == "" {
		return "its ID is empty, or names the root"
	}
	if parts := "/" + item.ID + "/"; strings.Contains(parts, "/./") || strings.Contains(parts, "/../") {
		return "its ID has . or .. as a path element"
	}
	o := item.Owner
	// No object has such a name, so a live read would always call it gone.
	if o.Name == "" || o.Name == "." || o.Name == ".." || strings.ContainsAny(o.Name, "/%") ||
		o.Name != strings.TrimSpace(o.Name) || strings.Trim(o.Namespace, namespaceLetters) != "" {
		return "its owner is not the name of a Kubernetes object"
	}
	return ""
}

// itemsOf finds one owner's part of items, which are sorted by owner.
func itemsOf[T interface{ owner() ownerName }](items []T, name ownerName) (first int, mine []T) {
	first, _ = slices.BinarySearchFunc(items, name, func(item T, n ownerName) int { return item.owner().compare(n) })
	end := first
	for end < len(items) && items[end].owner() == name {
		end++
	}
	return first, items[first:end]
}

// Plan is what a round would do.
type Plan struct {
	// Items counts all items, owned or not.
	Items int
	// Orphans would be deleted after the grace period, unless Halted is set.
	Orphans []Item
	// Kept are left alone although their owner is not there.
	Kept []Problem
	// Halted gives the cause and cure of a halt, or is empty.
	Halted string
}

// Plan looks at both sides and changes nothing.
func (r *Runner) Plan(ctx context.Context) (Plan, error) {
	c, err := r.readClaim(ctx)
	if err != nil {
		return Plan{}, err
	}
	s, err := r.survey(ctx, c)
	if err != nil {
		return Plan{}, err
	}
	p := Plan{Items: len(s.listed), Orphans: s.orphans, Kept: s.refused, Halted: r.decide(s, r.limit(ctx, s), false).explanation}
	for _, item := range s.held {
		p.Kept = append(p.Kept, Problem{item, heldReason})
	}
	return p, nil
}
