package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

type Sample struct {
	At time.Time
	// Size is that of one etcd member's file. Where Events have an etcd of their own, it is the larger of the two.
	Size int64

	// server tells one run of one API server from any other, whose counters are not comparable.
	server float64
	kinds  map[schema.GroupResource]usage
}

// usage is what a sample says of one kind.
type usage struct {
	// stored is false for a kind that is only answered, such as a TokenReview.
	stored         bool
	objects, bytes float64
	// These are counters. requests and sent are of this API server's clients, and changes is of all.
	requests, sent, changes float64
}

// Kind is what etcd holds of one resource, without its history. Bytes is 0 before Kubernetes 1.34.
type Kind struct {
	Resource string `json:"resource"`
	Objects  int64  `json:"objects"`
	Bytes    int64  `json:"bytes"`
}

// Kinds returns those that have objects, the largest first.
func (s Sample) Kinds() (kinds []Kind) {
	for resource, u := range s.kinds {
		if u.objects > 0 {
			kinds = append(kinds, Kind{resource.String(), int64(u.objects), int64(u.bytes)})
		}
	}
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Objects, a.Objects), cmp.Compare(a.Resource, b.Resource))
	})
	return kinds
}

// MeanSize is that of a resource's objects, or 0 if it is not known.
func (s Sample) MeanSize(resource schema.GroupResource) int64 {
	if u := s.kinds[resource]; u.objects > 0 {
		return int64(u.bytes / u.objects)
	}
	return 0
}

// Read takes a sample. It holds one line of the metrics at a time. Without the size, it returns the rest and an error.
func Read(ctx context.Context, client *kube.Client) (Sample, error) {
	s := Sample{kinds: map[schema.GroupResource]usage{}}
	err := client.Metrics(ctx, s.read)
	s.At = time.Now()
	switch {
	case apierrors.IsForbidden(err):
		return Sample{At: s.At}, fmt.Errorf("%w; grant `get` on the nonResourceURL /metrics", err)
	case err != nil:
		return Sample{At: s.At}, fmt.Errorf("cannot read the API server's /metrics: %w", err)
	case s.Size == 0:
		return s, errors.New("the API server's /metrics have no apiserver_storage_size_bytes: etcd did not answer, or the provider hides it")
	}
	return s, nil
}

func (s *Sample) read(metrics io.Reader) error {
	lines := bufio.NewScanner(metrics)
	lines.Buffer(make([]byte, 32<<10), 1<<20)
	for lines.Scan() {
		line := series(lines.Bytes())
		switch string(line[:max(0, bytes.IndexAny(line, "{ "))]) {
		case "process_start_time_seconds":
			s.server = line.value()
		case "apiserver_storage_size_bytes":
			s.Size = max(s.Size, int64(line.value()))
		case "apiserver_resource_objects", "apiserver_storage_objects":
			s.update(line, func(u *usage) { u.stored, u.objects = true, line.value() })
		case "apiserver_resource_size_estimate_bytes":
			s.update(line, func(u *usage) { u.bytes = line.value() })
		case "apiserver_storage_events_received_total":
			s.update(line, func(u *usage) { u.changes += line.value() })
		case "apiserver_request_body_size_bytes_sum":
			s.update(line, func(u *usage) { u.sent += line.value() })
		case "apiserver_request_total":
			if line.countsWrites() {
				s.update(line, func(u *usage) { u.requests += line.value() })
			}
		}
	}
	return lines.Err()
}

func (s *Sample) update(line series, change func(*usage)) {
	// Before Kubernetes 1.34 most series have the group as part of the resource.
	resource := schema.ParseGroupResource(string(line.label(`resource="`)))
	resource.Group = cmp.Or(resource.Group, string(line.label(`group="`)))
	u := s.kinds[resource]
	change(&u)
	s.kinds[resource] = u
}

// series is one line of Prometheus' text format. No label that is read here can hold a quote or a comma.
type series []byte

// label takes the name with its equals sign and opening quote.
func (s series) label(start string) []byte {
	for pair := range bytes.SplitSeq(s[bytes.IndexByte(s, '{')+1:], []byte(",")) {
		if rest, found := bytes.CutPrefix(pair, []byte(start)); found {
			return rest[:max(0, bytes.IndexByte(rest, '"'))]
		}
	}
	return nil
}

// value is 0 for what is not known, which the server gives as -1.
func (s series) value() float64 {
	text := bytes.TrimSpace(s[max(bytes.LastIndexByte(s, '}')+1, bytes.IndexByte(s, ' ')):])
	text, _, _ = bytes.Cut(text, []byte(" ")) // A timestamp may follow.
	if value, err := strconv.ParseFloat(string(text), 64); err == nil && value > 0 && value < 1<<62 {
		return value
	}
	return 0
}

func (s series) countsWrites() bool {
	return slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY"}, string(s.label(`verb="`))) &&
		bytes.HasPrefix(s.label(`code="`), []byte("2")) && len(s.label(`dry_run="`)) == 0
}
