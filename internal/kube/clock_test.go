package kube

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"
)

func TestAClockThatIsAheadByOverTwoSecondsNeverRunsAheadOfTheServer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var clock serverClock
		local := time.Unix(1_800_000_000, random.Int64N(1e9))
		first := time.Duration(random.Int64N(int64(20*time.Second))) - 10*time.Second
		// The second stretch is a server whose clock was set in between.
		for _, lead := range []time.Duration{first, first + time.Duration(random.IntN(2)*6-3)*time.Second} {
			for range 30 {
				sent := local.Add(time.Duration(random.Int64N(int64(5 * time.Second))))
				local = sent.Add(10 * time.Millisecond)
				clock.observe(sent, local, sent.Add(5*time.Millisecond-lead).UTC().Format(http.TimeFormat))
			}
			now, server := clock.correct(local), local.Add(-lead)
			switch {
			case lead > 2*time.Second && (now.After(server) || server.Sub(now) > 2*time.Second):
				t.Fatalf("ahead by %v: used %v, and the server is at %v", lead, now, server)
			case lead < 0 && !now.Equal(local):
				t.Fatalf("behind by %v: used %v in place of %v", -lead, now, local)
			case (clock.skew(local) - lead).Abs() > 2*time.Second:
				t.Fatalf("ahead by %v: reported %v", lead, clock.skew(local))
			}
		}
	}
}
