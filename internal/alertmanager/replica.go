package alertmanager

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/internal/times"
)

const (
	// An alert is sent every resendInterval, to last for lifetime. So it outlasts a restart or a change of leader.
	resendInterval = time.Minute
	lifetime       = 15 * time.Minute

	batchSize     = 200
	maxReplyBytes = 8 << 20
	// maxAlertBytes is far more than any alert of ours has.
	maxAlertBytes = 64 << 10
	maxErrorBytes = 1 << 10
)

type replica struct {
	url  string
	sent map[id]alert
	// ahead is at least how far our clock is ahead of the replica's.
	ahead time.Duration
}

// news returns what the replica has yet to hear: alerts that are new, have changed, are due again, or have ended.
func (r *replica) news(firing map[id]alert, now time.Time) (news []alert) {
	for key, a := range firing {
		if old, sent := r.sent[key]; !sent || !maps.Equal(old.Annotations, a.Annotations) || old.EndsAt.Sub(now) <= lifetime-resendInterval {
			a.EndsAt = now.Add(lifetime)
			news = append(news, a)
		}
	}
	for key, a := range r.sent {
		switch _, fires := firing[key]; {
		case fires:
		case a.EndsAt.After(now):
			// Alertmanager ignores an earlier end unless that is past by its own clock, and refuses one before the start.
			a.EndsAt = now.Add(-r.ahead - time.Second)
			a.StartsAt = times.Earliest(a.StartsAt, a.EndsAt)
			news = append(news, a)
		default:
			delete(r.sent, key) // It has run out by itself.
		}
	}
	return news
}

// update sends the news, up to the first failure, and returns the number of alerts that were and were not accepted.
func (r *replica) update(ctx context.Context, client *http.Client, firing map[id]alert, now time.Time) (sent, failed int, err error) {
	news := r.news(firing, now)
	for batch := range slices.Chunk(news, batchSize) {
		body, _ := json.Marshal(batch) //nolint:errchkjson // These are strings and times of our own.
		if err := r.request(ctx, client, http.MethodPost, nil, body, discard); err != nil {
			return sent, len(news) - sent, err
		}
		for _, a := range batch {
			if key := idOf(a.Labels); a.EndsAt.After(now) {
				r.sent[key] = a
			} else {
				delete(r.sent, key)
			}
		}
		sent += len(batch)
	}
	return sent, 0, nil
}

func discard(reply io.Reader) error {
	_, err := io.Copy(io.Discard, reply)
	return err
}

// counted visits the alerts for large groups that the replica has, which an earlier leader may have sent. It holds one at a time.
func (r *replica) counted(ctx context.Context, client *http.Client, visit func(alert)) error {
	query := url.Values{"filter": {`alertname="` + alertName + `"`, `name=""`}}
	return r.request(ctx, client, http.MethodGet, query, nil, func(reply io.Reader) error {
		// To find duplicates, the decoder would keep every name of an object.
		list := jsontext.NewDecoder(reply, jsontext.AllowDuplicateNames(true))
		_, err := list.ReadToken()
		for err == nil && list.PeekKind() == '{' {
			var value jsontext.Value
			if value, err = list.ReadValue(); len(value) > maxAlertBytes || !bytes.Contains(value, []byte(alertName)) {
				continue
			}
			var a alert
			if json.Unmarshal(value, &a) == nil {
				visit(a)
			}
		}
		return err
	})
}

func (r *replica) request(ctx context.Context, client *http.Client, method string, query url.Values, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, r.url+"/api/v2/alerts", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode/100 != 2:
		reply, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return fmt.Errorf("it answered %s: %.200q", response.Status, bytes.TrimSpace(reply))
	case response.Request.Method != method:
		return errors.New("a redirect, such as to https or to a login page, has lost the alerts")
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.ahead = max(0, time.Since(date))
	}
	return read(io.LimitReader(response.Body, maxReplyBytes))
}
