package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// The annotations that set a time.
const (
	ExpiresKey = "tidemark.dev/expires"
	TTLKey     = "tidemark.dev/ttl"
	RenewedKey = "tidemark.dev/renewed-at"
)

type Source uint8

const (
	FromAfter Source = iota
	FromField
	fromTTL
	fromExpires
	fromJanitorTTL
	fromJanitorExpires
	fromTTLController
	fromKyvernoTTL
	fromKyvernoTime
)

var sourceNames = [...]string{
	FromAfter: "the rule", fromTTL: TTLKey, fromExpires: ExpiresKey,
	fromJanitorTTL: janitorTTLKey, fromJanitorExpires: janitorExpiresKey, fromTTLController: controllerTTLKey,
	fromKyvernoTTL: kyvernoTTLKey, fromKyvernoTime: kyvernoTTLKey,
}

func (s Source) NamesTime() bool {
	return s == fromExpires || s == fromJanitorExpires || s == fromKyvernoTime
}

// ttlValue is one TTL: a time, or a length from the start of the clock.
type ttlValue struct {
	source Source
	at     time.Time
	length time.Duration
	// notBefore is a later start that only this ttlValue has.
	notBefore time.Time
}

// Lifetime is what the strongest source asks for. Only other tools' keys give several values.
type Lifetime struct {
	values      []ttlValue
	Renewed     time.Time
	propagation *config.Propagation
}

// Lifetime reads all the values that the rule honours, so that a bad one never lets a weaker one decide.
func (p *Policy) Lifetime(r *Rule, object *kube.Object, now time.Time) (life Lifetime, err error) {
	read := &reader{}
	read.misspeltKeys(object, r.Overrides)
	var expires, ttl, others []ttlValue
	if r.Overrides {
		expires = read.moment(object.Annotations, fromExpires, times.ParseTime)
		ttl = read.length(object.Annotations, fromTTL, times.ParseDuration)
		life.Renewed, _ = value(read, object.Annotations, RenewedKey, times.ParseTime)
		life.propagation = read.kyvernoPropagation(p.compat, object)
		if expires == nil && ttl == nil {
			others = read.otherTools(p.compat, object)
		}
	}
	field := read.field(r.AfterField, object)
	if read.err != nil {
		return life, read.err
	}
	const ahead = "%s is in the future, which would get round maxAfter; write the time of the renewal"
	switch limit := now.Add(times.Day); {
	case r.MaxAfter == nil:
	case life.Renewed.After(limit):
		return life, fmt.Errorf(ahead, RenewedKey)
	case slices.ContainsFunc(others, func(t ttlValue) bool { return t.source == fromTTLController && t.notBefore.After(limit) }):
		return life, fmt.Errorf(ahead, controllerRefreshKey)
	}
	for _, life.values = range [][]ttlValue{expires, ttl, others, field} {
		if life.values != nil {
			return life, nil
		}
	}
	if r.After != nil {
		life.values = []ttlValue{{source: FromAfter, length: time.Duration(*r.After)}}
	}
	return life, nil
}

// Settle gives the verdict the latest deadline of the values, within the rule's cap.
func (l Lifetime) Settle(v *Decision, since time.Time) {
	const never = Instant(math.MaxInt64)
	start := times.Latest(since, l.Renewed)
	for _, t := range l.values {
		from, deadline := times.Latest(start, t.notBefore), never
		if t.source.NamesTime() {
			deadline = Ceil(times.Latest(t.at, since))
		} else if t.length != times.Forever {
			deadline = Ceil(from.Add(t.length))
		}
		if deadline > v.Deadline {
			v.Start, v.Deadline, v.Source = Ceil(from), deadline, t.source
		}
	}
	if limit := v.Rule.MaxAfter; limit != nil && time.Duration(*limit) != times.Forever {
		if last := Ceil(v.Start.Time().Add(time.Duration(*limit))); last < v.Deadline {
			v.Deadline, v.Marks = last, Capped
		}
	}
	if v.State = Scheduled; l.propagation != nil {
		v.Propagation = propagation(slices.Index(propagations, *l.propagation))
	}
	if v.Deadline == never {
		v.State, v.Deadline = Immortal, 0
	}
}

// reader reads values from an object, and remembers the first that it cannot.
type reader struct{ err error }

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

func value[T any](r *reader, metadata map[string]string, key string, parse func(string) (T, error)) (parsed T, present bool) {
	text, present := metadata[key]
	if present {
		var err error
		if parsed, err = parse(text); err != nil {
			r.fail(fmt.Errorf("%s is %.64q: %w", key, text, err))
		}
	}
	return parsed, present
}

func (r *reader) moment(metadata map[string]string, from Source, parse func(string) (time.Time, error)) []ttlValue {
	if at, present := value(r, metadata, sourceNames[from], parse); present {
		return []ttlValue{{source: from, at: at}}
	}
	return nil
}

func (r *reader) length(metadata map[string]string, from Source, parse func(string) (time.Duration, error)) []ttlValue {
	if length, present := value(r, metadata, sourceNames[from], parse); present {
		return []ttlValue{{source: from, length: length}}
	}
	return nil
}

// field reads afterField: a number of seconds, or a duration.
func (r *reader) field(path *config.Path, object *kube.Object) []ttlValue {
	if path == nil {
		return nil
	}
	values, err := ValuesAt(object, path)
	if err == nil && len(values) == 0 {
		return nil
	}
	var length time.Duration
	if err == nil {
		length, err = secondsOrDuration(values)
	}
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", path.String(), err))
	}
	return []ttlValue{{source: FromField, length: length}}
}

func secondsOrDuration(values []any) (time.Duration, error) {
	if len(values) > 1 {
		return 0, errors.New("it finds several values; point afterField at one")
	}
	switch value := values[0].(type) {
	case int64:
		return times.ParseDuration(strconv.FormatInt(value, 10) + "s")
	case float64:
		return times.ParseDuration(strconv.FormatFloat(value, 'f', -1, 64) + "s")
	case string:
		if _, err := strconv.ParseUint(value, 10, 64); err == nil {
			value += "s"
		}
		return times.ParseDuration(value)
	}
	return 0, errors.New("it is neither a number of seconds nor a duration like 1d12h")
}

const keyPrefix = ownGroup + "/"

// ownKeys are the keys that people write on objects, without their prefix.
var ownKeys = []string{"keep", "ttl", "expires", "renewed-at"}

// misspeltKeys fails on one of our keys that is misspelt, or is a label where an annotation is read.
// Ignoring it would delete by the rule an object that someone meant to keep for longer.
func (r *reader) misspeltKeys(object *kube.Object, overrides bool) {
	var problems []string
	inspect := func(metadata map[string]string, labels bool) {
		for key := range metadata {
			name, ours := strings.CutPrefix(key, keyPrefix)
			if !ours || key == kube.KeepKey {
				continue
			}
			switch meant := keyPrefix + suggest.Nearest(name, ownKeys); {
			case meant == keyPrefix || meant != kube.KeepKey && !overrides:
			case meant != key:
				problems = append(problems, fmt.Sprintf("%s is not a key; did you mean %s?", key, meant))
			case labels && object.Annotations[key] == "":
				problems = append(problems, key+" "+misplacedLabel)
			}
		}
	}
	inspect(object.Labels, true)
	inspect(object.Annotations, false)
	if problems != nil {
		r.fail(errors.New(slices.Min(problems)))
	}
}

// RenewedAt reads when an object's clock was restarted.
func RenewedAt(object *kube.Object) (at time.Time, present bool, err error) {
	read := &reader{}
	at, present = value(read, object.Annotations, RenewedKey, times.ParseTime)
	return at, present, read.err
}
