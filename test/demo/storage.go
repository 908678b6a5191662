package main

import (
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(scene{order: 60, name: "storage", title: "A runaway is stopped before etcd is full", prepare: prepareStorage, play: playStorage})
}

const realLimit = "limit: 8Gi"

func prepareStorage(s *stage) {
	s.serveQuotas()
	s.configure("storage", realLimit+"\nrunaway: deny")
}

func playStorage(s *stage) {
	c := s.cluster
	limit := fmt.Sprintf("limit: %.0fMi", c.Metrics().Sum("apiserver_storage_size_bytes")/(1<<20)*1.25+40)
	s.say("To be quick, we tell Tidemark that etcd is small (%s). A scanner then rewrites one report, at 2 MiB a second.", limit)
	s.daemon.Reload(strings.Replace(s.config(), realLimit, limit, 1))
	defer s.daemon.Reload(s.config())

	report, deadline := c.Create(rig.ConfigMap(s.namespace("scanner"), "report")), time.Now().Add(time.Minute)
	var err error
	for version, pace := 0, time.Tick(time.Second/4); err == nil && time.Now().Before(deadline); version++ {
		<-pace
		_, err = c.TryPatch(report, fmt.Sprintf("data: {results: v%04d%s}", version, strings.Repeat("x", 512<<10)))
	}
	if !apierrors.IsForbidden(err) {
		s.Fatalf("the scanner got %v", err)
	}
	_, denial, _ := strings.Cut(err.Error(), "denied the request: ")
	s.show(denial)

	s.say("No rule or quota names that kind. It can still be written in any other namespace:")
	s.kubectl("create", "configmap", "settings", "-n", s.namespace("bystander")).OK()
	s.prompt("tidemark status")
	s.show(c.Tidemark("", "status").Output())
	s.metrics("tidemark_storage_runaway", "tidemark_storage_denied_total")
}
