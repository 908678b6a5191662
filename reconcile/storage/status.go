package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxKinds is how many of the largest kinds a Status has.
	maxKinds = 20
	// maxForecast is the furthest that growth is carried forward.
	maxForecast = 365 * 24 * time.Hour
)

// Status is what one replica knows of one cluster's etcd.
type Status struct {
	Cluster string `json:"cluster,omitempty"`
	// Problem says why the last reading failed.
	Problem string `json:"problem,omitempty"`
	// Size and Limit are 0 if they are not known.
	Size  int64 `json:"sizeBytes"`
	Limit int64 `json:"limitBytes"`
	// Growth is in bytes a second. FullAt is zero unless it would use up the room within a year, and Filling says within an hour.
	Growth  float64   `json:"growthBytesPerSecond"`
	FullAt  time.Time `json:"fullAt,omitzero"`
	Filling bool      `json:"filling"`
	Kinds   []Kind    `json:"kinds"`
	// Suspects are the kinds that are under review, and Runaways the writers that this replica has found among them.
	Suspects []string  `json:"suspects,omitempty"`
	Runaways []Runaway `json:"runaways,omitempty"`
	// Denied counts this replica's denials.
	Denied uint64 `json:"denied"`
}

// Runaway is a writer that would fill etcd.
type Runaway struct {
	Writer
	BytesPerSecond float64 `json:"bytesPerSecond"`
	// Creates is false if it mostly rewrites objects that exist.
	Creates bool `json:"creates"`
	Denied  bool `json:"denied"`
}

func (d *detector) status() Status {
	s := Status{Size: d.size, Limit: d.limit, Growth: d.growth, Filling: d.alarmed()}
	if d.fullWithin(maxForecast, d.size, d.growth) {
		s.FullAt = d.readAt.Add(time.Duration(float64(max(0, d.limit-d.size)) / d.growth * float64(time.Second)))
	}
	if d.episode == nil {
		return s
	}
	for _, resource := range d.episode.reviewed {
		s.Suspects = append(s.Suspects, resource.String())
	}
	for writer, t := range d.episode.writers {
		if t.named || t.denied() {
			s.Runaways = append(s.Runaways, t.runaway(writer))
		}
	}
	slices.SortFunc(s.Runaways, func(a, b Runaway) int { return cmp.Compare(b.BytesPerSecond, a.BytesPerSecond) })
	return s
}

// NearlyFull reports whether the size needs attention, even without growth.
func (s Status) NearlyFull() bool { return s.Limit > 0 && s.Size >= percent(s.Limit, nearlyFull) }

func (s Status) Usage() string {
	if s.Limit == 0 {
		return "etcd holds " + Bytes(s.Size)
	}
	return fmt.Sprintf("etcd holds %s of %s (%d%%)", Bytes(s.Size), Bytes(s.Limit), 100*s.Size/s.Limit)
}

// String adds the growth and the forecast to Usage.
func (s Status) String() string {
	text := s.Usage()
	if s.Growth > 0 {
		text += ", and grows by " + Bytes(int64(s.Growth*3600)) + " an hour"
	}
	if !s.FullAt.IsZero() {
		text += "; it will be full at about " + s.FullAt.UTC().Format("2006-01-02 15:04 UTC")
	}
	if s.Filling && len(s.Suspects) > 0 && len(s.Runaways) == 0 {
		text += "; most is written to " + strings.Join(s.Suspects, ", ")
	}
	return text
}

func (r Runaway) String() string {
	verb, where := "rewrites", ""
	if r.Creates {
		verb = "creates"
	}
	if r.Namespace != "" {
		where = " in namespace " + r.Namespace
	}
	text := fmt.Sprintf("%s %s %s%s at %s a second", r.User, verb, r.Resource, where, Bytes(int64(r.BytesPerSecond)))
	if r.Denied {
		text += ", and is denied until there is room"
	}
	return text
}

// Bytes writes a size for people.
func Bytes(n int64) string {
	value, units := float64(n)/1024, []string{"KiB", "MiB", "GiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}
