package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/test/rig"
)

// warmUp is the number of creates that open connections before the clock starts.
func warmUp(n int) int { return n / 10 }

// createLoad times n creates of small ConfigMaps.
func createLoad(t rig.T, c *rig.Cluster, namespace string, n, clients int) figures {
	var named, refused atomic.Int64
	prefix := rig.UniqueName("load")
	create := func(count int) {
		var left atomic.Int64
		left.Store(int64(count))
		group, ctx := errgroup.WithContext(t.Context())
		for range clients {
			group.Go(func() error {
				for left.Add(-1) >= 0 {
					body := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"%s-%d"},"data":{"a":"b"}}`, prefix, named.Add(1))
					status, err := send(ctx, c, http.MethodPost, "/api/v1/namespaces/"+namespace+"/configmaps", body)
					if err != nil {
						return err
					}
					if status != http.StatusCreated {
						refused.Add(1)
					}
				}
				return nil
			})
		}
		rig.Must(t, group.Wait())
	}
	create(warmUp(n))
	start := time.Now()
	create(n)
	return figures{createsPerSecond: float64(n) / time.Since(start).Seconds(), "refused": float64(refused.Load())}
}

func send(ctx context.Context, c *rig.Cluster, method, path, body string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

// deleteAtEnd deletes an object from a clean-up, where the turn's context has ended.
func deleteAtEnd(t rig.T, c *rig.Cluster, path string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := send(ctx, c, http.MethodDelete, path, ""); err != nil {
		t.Errorf("cannot delete %s: %v", path, err)
	}
}
