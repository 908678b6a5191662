// Package page_test reads the status page of real daemons in headless Chromium.
package page_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the page; light.png is docs/status.png")

const desktop, phone = 1200, 390

func TestThePage(t *testing.T) {
	b := startBrowser(t)
	s := newScene(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser, scene)
	}{
		{"TheLeaderShowsTheTrueFigures", trueFigures},
		{"LightAndDarkAreLegible", lightAndDark},
		{"ThePageFitsAPhone", onAPhone},
		{"AStandbySaysSo", standby},
		{"AReplicaThatCannotWorkIsNotGreen", withoutRights},
		{"LinksAndRefreshWorkUnderAPrefixAndAFragment", underAPrefix},
		{"ObjectsAreNamedOnlyBehindTheFlag", names},
		{"AllOfItWorksWithoutJavaScript", withoutScript},
		{"TextFromOutsideStaysText", hostileText},
		{"ThePageAndThePlanAgree", agreesWithPlan},
		{"ARuleWithoutTheRightToDeleteHasNothingGoing", withoutTheRightToDelete},
		{"ARejectionByTheStandbyComesFirstAndAnOverrideHasBothLimits", rejections},
		{"ADeletionCanBeLookedUpUnderTheNextLeader", nextLeader},
	} {
		t.Run(test.name, func(t *testing.T) {
			b.t, s.t, s.Cluster = t, t, s.For(t)
			test.run(t, b, s)
		})
	}
}

// shows reloads a page until each selector's text matches its pattern, and checks that it then needs nothing else.
func (b *browser) shows(d *rig.Daemon, patterns map[string]string) {
	b.t.Helper()
	b.showsAt(d.URL+"/", patterns)
}

func (b *browser) showsAt(address string, patterns map[string]string) {
	b.t.Helper()
	rig.Until(b.t, func() error {
		b.open(address, "light", desktop)
		for selector, pattern := range patterns {
			if text := b.text(selector); !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("%s does not match %q:\n%s", selector, pattern, text)
			}
		}
		return nil
	})
	for _, url := range b.requested {
		if url != address && url != "data:," {
			b.t.Errorf("the page asked for %s", url)
		}
	}
	if len(b.requested) == 0 || len(b.complaints) > 0 {
		b.t.Errorf("the browser saw the requests %q, and complained of %q", b.requested, b.complaints)
	}
}

func (b *browser) save(name string) {
	if *screenshots != "" {
		rig.WriteFile(b.t, filepath.Join(*screenshots, name+".png"), string(b.screenshot()))
	}
}

func trueFigures(t *testing.T, b *browser, s scene) {
	b.shows(s.leader, map[string]string{
		"header .pill":   "^Leader$",
		"#verdict":       "^One thing needs attention research-gpus Nearly full$",
		".figures dd":    "^74\n119\n57\n93% research-gpus$",
		".timeline text": "^0\n2\n4\n21\n47\n12\\+8\n24\n1\n0$",
		"#expiries tr":   `When\nJob etl/export-1 jobs in \d+ min\nJob etl/export-2 jobs in \d+ min\nPod vision/explore notebooks in \d+ min\n`,
		"#rules tr":      `\nfailed-jobs Ready Job 36 0 0 0 0 0 none in .*\njobs Ready Job 69 0 0 0 0 17 .* ago\nnotebooks Ready Pod 4 .*\npreviews dry run Ready Namespace 8 `,
		"#quotas tr":     `\nresearch-gpus global Nearly full Expiry frees 4 in \d+ min, and 15 in all 93% 15 0 16\nvision/memory warn only Has room .* 40% 104Gi 48Gi 256Gi\netl/jobs Has room .* 52% 105 0 200$`,
		"#sweeps tr":     `\nflyte Ready FlyteWorkflow \d+ 0 0 40 `,
		"#externals tr":  `\nscratch Ready ConfigMap 14 2 0 0 0 `,
		"#clusters li":   "^Up This cluster$",
	})
	// The bar of vision/memory as it is drawn: the track, then allocated, then used.
	const widths = `[...document.querySelectorAll("#quotas tr:nth-last-child(2) rect")].map(r => r.getBoundingClientRect().width).map((w, _, all) => Math.round(256 * w / all[0]))`
	if got := b.eval(widths); got != "[256 152 104]" {
		t.Errorf("the bar shows %s Gi", got)
	}
}

// colors measures the page's brightness, and the least contrast of any text with what lies behind it, as WCAG defines them.
const colors = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = layers => {
		for (const color of ["white", ...layers]) { canvas.fillStyle = color; canvas.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	};
	const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	const contrasts = [...document.body.querySelectorAll("*")].filter(e => e.innerText).map(e => {
		const pair = [luminance(behind(e)) + 0.05, luminance([getComputedStyle(e).color]) + 0.05];
		return Math.max(...pair) / Math.min(...pair);
	});
	return luminance(behind(document.body)) + " " + Math.min(...contrasts);
})()`

func (b *browser) checkColors(d *rig.Daemon, picture string) {
	b.t.Helper()
	for _, scheme := range []string{"light", "dark"} {
		b.open(d.URL+"/", scheme, desktop)
		var brightness, contrast float64
		_, err := fmt.Sscan(b.eval(colors), &brightness, &contrast)
		rig.Must(b.t, err)
		if brightness > 0.5 != (scheme == "light") || contrast < 4.5 {
			b.t.Errorf("the %s page has the brightness %.2f, and text with the contrast %.2f", scheme, brightness, contrast)
		}
		b.save(picture + scheme)
	}
}

func lightAndDark(_ *testing.T, b *browser, s scene) { b.checkColors(s.leader, "") }

func onAPhone(t *testing.T, b *browser, s scene) {
	b.open(s.leader.URL+"/", "light", phone)
	if width := b.eval("document.documentElement.scrollWidth"); width != strconv.Itoa(phone) {
		t.Errorf("the page is %s px wide in a window of %d", width, phone)
	}
	const hidden = `[...document.querySelectorAll("td")].filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.innerText)`
	if cells := b.eval(hidden); cells != "[]" {
		t.Errorf("off the screen: %s", cells)
	}
	const tiny = `[...document.body.querySelectorAll("*")].filter(e => e.getClientRects().length && (
		[...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim()) && parseFloat(getComputedStyle(e).fontSize) < 13 ||
		e.matches("a, input, button") && e.getBoundingClientRect().height < 40)).map(e => e.outerHTML)`
	if elements := b.eval(tiny); elements != "[]" {
		t.Errorf("too small to read or to touch: %s", elements)
	}
	b.save("phone")
}

func standby(_ *testing.T, b *browser, s scene) {
	b.shows(s.standby, map[string]string{
		"header .pill":                        "^Standby$",
		"#standby":                            "^This replica is a standby.* The leader is \\S+_\\w+, by the Lease tidemark-system/tidemark",
		"#verdict, .figures, #rules, #quotas": "^$",
	})
	b.save("standby")
}

func withoutRights(t *testing.T, b *browser, s scene) {
	address := rig.Address(t)
	d := s.Daemon(rig.DaemonOptions{NoWait: true, Config: "{}", Kubeconfig: s.User("[]").Kubeconfig, Args: []string{
		"--leader-elect", "--webhook.listen-address=" + address, "--webhook.url=https://" + address,
	}})
	d.WaitLog("Cannot compete")
	b.shows(d, map[string]string{"#verdict": "Webhook Not ready Lease Unusable", "#notices": "(?s)secrets.*forbidden.*leases.*forbidden", "#standby": "^$"})
}

func underAPrefix(t *testing.T, b *browser, s scene) {
	target, err := url.Parse(s.leader.URL)
	rig.Must(t, err)
	var down atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(*http.Response) error {
		if down.Load() {
			return errors.New("the replica is restarting")
		}
		return nil
	}
	front := httptest.NewServer(http.StripPrefix("/tidemark", proxy))
	defer front.Close()
	b.open(front.URL+"/tidemark#rules", "light", desktop)
	for link, want := range map[string]string{"metrics": "tidemark_leader 1", "report": `"leader": true`} {
		if body, err := rig.Fetch(t, b.eval(`document.querySelector('nav a[href*="`+link+`"]').href`)); !strings.Contains(body, want) {
			t.Errorf("the link to the %s gives %v and %.80q", link, err, body)
		}
	}
	var script struct{ Identifier string }
	const hurried = "{const every = setInterval; setInterval = work => every(work, 200)}"
	b.call("Page.addScriptToEvaluateOnNewDocument", object{"source": hurried}, &script)
	b.open(front.URL+"/tidemark?q=etl#rules", "light", desktop)
	const place = `[scrollY, document.activeElement.innerText, document.querySelector("input").value].join()`
	b.eval(`window.first = document.querySelector("main"); document.querySelector("#filter a").focus(); scrollTo(0, 150)`)
	refreshed := func() bool { return b.eval("!first.isConnected") == "true" }
	if rig.Eventually(t, "a refresh", refreshed); b.eval(place) != "150,Show everything,etl" {
		t.Errorf("the reader is at %s", b.eval(place))
	}
	for _, fails := range []bool{true, false} {
		down.Store(fails)
		rig.Eventually(t, "the page to say whether it is current", func() bool { return b.eval("!stale.hidden") == fmt.Sprint(fails) })
		if rules := b.text("#rules tr"); !strings.Contains(rules, "jobs") || strings.Contains(rules, "notebooks") {
			t.Errorf("the rules of etl are %q", rules)
		}
	}
	b.call("Page.removeScriptToEvaluateOnNewDocument", object{"identifier": script.Identifier}, nil)
	b.open(s.leader.URL+"/", "light", desktop)
}

func withoutScript(t *testing.T, b *browser, s scene) {
	b.call("Emulation.setScriptExecutionDisabled", object{"value": true}, nil)
	defer b.call("Emulation.setScriptExecutionDisabled", object{"value": false}, nil)
	b.shows(s.leader, map[string]string{"noscript": "^Without JavaScript", "#expiries td.empty": "^and 112 more"})
	b.follow(`document.querySelector("#expiries a").click()`)
	if rows := strings.Count(b.text("#expiries tr"), "\n"); rows != 119 {
		t.Errorf("the whole list has %d rows", rows)
	}
	b.follow(`document.querySelector("input").value = "vision"; document.querySelector("button").click()`)
	if got := b.eval("location.search") + " " + b.text("#tracked, #rules b, #quotas b"); got != "?q=vision 4\nnotebooks\nresearch-gpus\nmemory" {
		t.Errorf("the filter gives %q", got)
	}
}

func names(t *testing.T, b *browser, s scene) {
	d := s.Daemon(rig.DaemonOptions{Config: s.config, Args: []string{"--dry-run"}})
	b.shows(d, map[string]string{
		".banner":      "^This is a dry run",
		".figures dd":  "^0\n119\n0$",
		"#expiries tr": `When\nJob first of 69 jobs dry run in \d+ min\nPod first of 4 notebooks dry run in \d+ min\nData of ConfigMap first of 2 scratch dry run in \d+ min\nJob first of 36 failed-jobs dry run in \d+ h\nNamespace first of 8 previews dry run in \d+ days\ntidemark plan names them all$`,
	})
	if name := regexp.MustCompile(`export-|hourly-|explore|preview-|run-\d|vision`).FindString(b.eval("document.documentElement.outerHTML")); name != "" {
		t.Errorf("the page has %q", name)
	}
}

// A ClusterRole's name may hold markup. So may a file's name, and an API server's error.
func hostileText(t *testing.T, b *browser, s scene) {
	const markup = `<img src=x onerror=document.title='ran'>`
	s.Annotate(s.Create(rig.Ref("rbac.authorization.k8s.io/v1", "ClusterRole", "", markup)), "tidemark.dev/ttl", "1h")
	proxy, dir := s.Proxy(), t.TempDir()
	proxy.Inject(rig.Match{Resource: "secrets"}, rig.Fault{
		Status: 500, Body: fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 500, "message": %q}`, "</td></table><script>alert(1)</script>"+markup),
	})
	rig.WriteFile(t, filepath.Join(dir, "eu.yaml"), rig.ReadFile(t, proxy.Kubeconfig))
	rig.WriteFile(t, filepath.Join(dir, "us.yaml"), rig.KubeconfigText("https://"+rig.Address(t), s.CA, "token"))
	rig.WriteFile(t, filepath.Join(dir, markup+".yaml"), "not a kubeconfig")
	d := rig.StartDaemon(t, rig.DaemonOptions{Args: []string{"--web.show-object-names"}, Config: fmt.Sprintf(`
clusters: {kubeconfigDir: %q}
ttl:
  - {name: roles, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  - {name: secrets, apiVersion: v1, kind: Secret}`, dir)})

	literal := regexp.QuoteMeta(markup)
	b.shows(d, map[string]string{
		"#expiries code": literal, "#rules .cause": `<script>alert\(1\)</script>` + literal, "#notices": literal,
		"#clusters li": "^Down us\nUp eu$", "#verdict": "^4 things need attention us Down Fleet Incomplete eu · secrets Not ready State Unavailable$",
	})
	if count, title := b.eval(`document.querySelectorAll("img, main script").length`), b.eval("document.title"); count != "0" || !strings.HasSuffix(title, "Tidemark") {
		t.Errorf("the page has %s elements from outside, and the title %q", count, title)
	}
	b.checkColors(d, "trouble-")
}
