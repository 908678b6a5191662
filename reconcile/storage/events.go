package storage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	reasonFilling, reasonRunaway = "StorageFilling", "StorageRunaway"
	// repeatEvery is how often an Event is raised while its cause lasts, so that Warnings can tell that it does.
	repeatEvery = 2 * time.Minute
)

// announce logs each finding once, and raises its Events: in Tidemark's namespace, and in the writer's.
func (w *Watcher) announce(s Status, now time.Time) {
	announced := map[Runaway]time.Time{}
	tell := func(subject Runaway, reason, message string) {
		last, known := w.announced[subject]
		if announced[subject] = last; now.Sub(last) < repeatEvery {
			return
		}
		if announced[subject] = now; !known {
			w.Cluster.Log.Warn("etcd is filling up; see docs/storage.md", "finding", message)
		}
		event := kube.Event{Resource: kube.Namespaces, Reason: reason, Message: "At " + now.UTC().Format("15:04:05 UTC") + ": " + message}
		for _, namespace := range []string{w.Namespace, subject.Namespace} {
			if event.Key.Name, event.Namespace = namespace, namespace; namespace != "" {
				w.Cluster.Events.Raise(event)
			}
		}
	}
	if s.Filling && w.Leading() {
		tell(Runaway{}, reasonFilling, s.String())
	}
	for _, r := range s.Runaways {
		tell(Runaway{Writer: r.Writer, Denied: r.Denied}, reasonRunaway, r.String()+"; "+s.Usage())
	}
	w.announced = announced
}

// Warnings returns the latest that any replica in a namespace has found of growth and of a runaway, if that still holds.
func Warnings(ctx context.Context, client *kube.Client, namespace string) (warnings []string, err error) {
	for _, reason := range []string{reasonFilling, reasonRunaway} {
		latest, since := "", time.Now().Add(-repeatEvery-time.Minute)
		query := kube.Query{Namespace: namespace, FieldSelector: "reason=" + reason, Content: true}
		err = client.Each(ctx, kube.CoreEvents, query, func(o *kube.Object) {
			var event corev1.Event
			if o.Decode(&event) == nil && event.LastTimestamp.After(since) {
				latest, since = event.Message, event.LastTimestamp.Time
			}
		})
		if err != nil {
			return warnings, err
		}
		if latest != "" {
			warnings = append(warnings, latest)
		}
	}
	return warnings, nil
}
