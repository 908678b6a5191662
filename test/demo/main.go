// Demo shows Tidemark at work on a throwaway control plane on loopback.
//
// Each area has a file with one scene. All scenes share one cluster and one daemon.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/tidemark/tidemark/test/rig"
)

// scene is one area's part of the demo. Any of its steps may be nil.
type scene struct {
	order int
	name  string
	title string
	// prepare runs before the daemon starts, and adds to its config and flags.
	prepare func(*stage)
	// play has about ten seconds. It fails the demo if what it tells does not happen.
	play func(*stage)
	// hold runs after the last scene if the demo stays up.
	hold func(*stage)
}

var scenes []scene

// register adds a scene. Call it from the init function of the scene's file.
func register(s scene) { scenes = append(scenes, s) }

func main() {
	hold := flag.Bool("hold", false, "stay up after the last scene, until interrupted")
	only := flag.String("only", "", "play only these scenes (comma-separated names)")
	flag.Parse()
	if err := run(*only, *hold); err != nil {
		fmt.Fprintln(os.Stderr, "demo failed:", err)
		os.Exit(1)
	}
}

func run(only string, hold bool) error {
	slices.SortFunc(scenes, func(a, b scene) int { return cmp.Compare(a.order, b.order) })
	chosen, err := rig.Choose(scenes, only, func(s scene) string { return s.name })
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err = rig.Run(ctx, func(t rig.T) {
		if perform(t, chosen, hold); hold {
			<-t.Context().Done()
		}
	})
	if err != nil {
		return err
	}
	fmt.Println("\nStopped the daemon and the cluster, and removed their files.")
	return nil
}

// perform plays the scenes. What it starts lasts as long as t.
func perform(t rig.T, chosen []scene, hold bool) *stage {
	fmt.Println("Building Tidemark, and starting etcd and kube-apiserver on loopback. Your own cluster is not touched.")
	fmt.Println("The first run fetches and compiles them, which takes a few minutes.")
	rig.Binary(t)
	s := &stage{T: t, cluster: rig.StartCluster(t, rig.ClusterOptions{}), sections: map[string]string{}, offers: map[string]string{}}
	for _, scene := range chosen {
		s.perform(scene.prepare)
	}

	if hold {
		s.flags = append(s.flags, "--web.show-object-names")
	}

	s.heading("Configuration")
	s.show(s.config())
	s.prompt(strings.Join(append([]string{"tidemark --config.file=tidemark.yaml"}, s.flags...), " "))
	s.daemon = s.cluster.Daemon(rig.DaemonOptions{Config: s.config(), Args: s.flags})

	for _, scene := range chosen {
		if scene.play != nil {
			s.heading(scene.title)
			scene.play(s)
		}
	}
	if !hold {
		s.say("To look around for yourself: make demo HOLD=1")
		return s
	}

	s.heading("Still running; Ctrl-C cleans up")
	s.offer("Cluster", "export KUBECONFIG="+s.cluster.Kubeconfig)
	s.offer("kubectl", rig.Program(t, "kubectl"))
	s.offer("Tidemark", rig.Binary(t))
	s.offer("Config", s.daemon.ConfigFile+" (edit it: it reloads)")
	s.offer("Log", s.daemon.LogFile)
	s.offer("Page", s.daemon.URL+"/")
	s.offer("Metrics", s.daemon.URL+"/metrics")
	s.offer("Report", s.daemon.URL+"/api/v1/report")
	for _, scene := range chosen {
		s.perform(scene.hold)
	}
	return s
}
