package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// FillEtcd raises etcd's NOSPACE alarm, until free is called. Use it on a cluster of the test's own.
func (c *Cluster) FillEtcd() (free func()) {
	alarm := func(action string) {
		c.t.Helper()
		request := fmt.Sprintf(`{"action": %q, "alarm": "NOSPACE", "memberID": "1"}`, action)
		response, err := http.Post(c.etcdURL+"/v3/maintenance/alarm", "application/json", strings.NewReader(request))
		Must(c.t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			c.t.Fatalf("etcd's alarm: %s", response.Status)
		}
	}
	alarm("ACTIVATE")
	return func() { alarm("DEACTIVATE") }
}

// ShrinkEtcd does what the runbook says for a full etcd: it compacts physically, defragments and lifts the alarms.
func (c *Cluster) ShrinkEtcd() {
	c.t.Helper()
	var answer struct {
		Header struct{ Revision string }
		Alarms []struct{ MemberID string }
	}
	post := func(path, request string) {
		c.t.Helper()
		response, err := http.Post(c.etcdURL+"/v3/"+path, "application/json", strings.NewReader(request))
		Must(c.t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			c.t.Fatalf("etcd's %s: %s", path, response.Status)
		}
		Must(c.t, json.NewDecoder(response.Body).Decode(&answer))
	}
	post("maintenance/status", "{}")
	post("kv/compaction", fmt.Sprintf(`{"revision": %q, "physical": true}`, answer.Header.Revision))
	post("maintenance/defragment", "{}")
	post("maintenance/alarm", `{"action": "GET"}`)
	for _, alarm := range slices.Clone(answer.Alarms) {
		post("maintenance/alarm", fmt.Sprintf(`{"action": "DEACTIVATE", "alarm": "NOSPACE", "memberID": %q}`, alarm.MemberID))
	}
}
