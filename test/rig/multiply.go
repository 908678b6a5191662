package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// First ends the name of an object that Multiply can copy.
const First = "-0000000"

// Numbered returns the name that Multiply gives copy i of the object named first.
func Numbered(first string, i int) string {
	return fmt.Sprintf("%s-%07d", strings.TrimSuffix(first, First), i)
}

// etcd's default limits on one transaction, the size with room to spare.
const maxTxnOps, maxTxnBytes = 128, 1 << 20

// watchable is the most copies that each get a resourceVersion of their own.
const watchable = 3_000

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// Multiply turns one stored object, whose name ends in First, into n that
// differ only in name and UID. It copies the API server's own bytes within
// etcd, which is many times faster than creating them, and passes no admission.
//
// Make more than 3,000 only before their reader starts. They share resourceVersions,
// as real objects never do, so a watch that resumes among them would skip some.
func (c *Cluster) Multiply(original *Object, n int) {
	c.t.Helper()
	name := original.GetName()
	if !strings.HasSuffix(name, First) {
		c.t.Fatalf("to multiply %s, end its name in rig.First", describe(original))
	}
	stored := c.storedForm(original)
	uid := []byte(c.Get(original).GetUID())

	batch := 1
	if n > watchable {
		batch = min(maxTxnOps, max(1, maxTxnBytes/len(stored.Value)))
	}
	for from := 1; from < n; from += batch {
		var puts []map[string]keyValue
		for i := from; i < min(from+batch, n); i++ {
			// Names and UIDs keep their length, so protobuf's framing stays valid.
			rename := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(name), []byte(Numbered(name, i))) }
			value := bytes.ReplaceAll(rename(stored.Value), uid, []byte(uuid.NewUUID()))
			puts = append(puts, map[string]keyValue{"request_put": {Key: rename(stored.Key), Value: value}})
		}
		c.callEtcd("txn", map[string]any{"success": puts})
	}

	// A read at resourceVersion 0 comes from the API server's cache, and so shows that it has caught up.
	Until(c.t, func() error {
		_, err := c.Client(original).Get(c.t.Context(), Numbered(name, max(0, n-1)), metav1.GetOptions{ResourceVersion: "0"})
		return err
	})
}

func (c *Cluster) storedForm(o *Object) keyValue {
	c.t.Helper()
	suffix := c.discover(o.GroupVersionKind()).Name + "/" + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
	for _, prefix := range []string{"/registry/", "/registry/" + o.GroupVersionKind().Group + "/"} {
		var reply struct {
			Found []keyValue `json:"kvs"`
		}
		Must(c.t, json.Unmarshal(c.callEtcd("range", keyValue{Key: []byte(prefix + suffix)}), &reply))
		if len(reply.Found) == 1 {
			return reply.Found[0]
		}
	}
	c.t.Fatalf("%s is not in etcd under a usual key", describe(o))
	return keyValue{}
}

func (c *Cluster) callEtcd(method string, request any) []byte {
	c.t.Helper()
	body, err := json.Marshal(request)
	Must(c.t, err)
	response, err := http.Post(c.etcdURL+"/v3/kv/"+method, "application/json", bytes.NewReader(body))
	Must(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	Must(c.t, err)
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("etcd %s: %s: %s", method, response.Status, reply)
	}
	return reply
}
