package page_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// browser is one tab of a headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int

	loaded bool
	// requested are the URLs that the present page has asked for, and complaints what it put in the console.
	requested, complaints []string
}

type object = map[string]any

func startBrowser(t *testing.T) *browser {
	home := t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir=" + home,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to start as root without it.
	}
	theirCommands, commands, err := os.Pipe()
	rig.Must(t, err)
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	rig.Must(t, err)
	defer theirReplies.Close()

	cmd := exec.Command(rig.Program(t, "chromium"), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Its children share this stream, so Wait returns only when none is left to write to home.
	var log strings.Builder
	cmd.Stderr, cmd.WaitDelay = &log, 10*time.Second
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		commands.Close()
		replies.Close()
		if t.Failed() {
			t.Logf("Chromium's output:\n%s", &log)
		}
	})

	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Network", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	return b
}

type message struct {
	ID            int
	Method        string
	Result, Error json.RawMessage
	Params        struct {
		Request struct{ URL string }
		Entry   struct{ Text string }
	}
}

// read returns the next message, having noted what it says if it is an event.
func (b *browser) read() (m message) {
	b.t.Helper()
	rig.Must(b.t, b.replies.SetReadDeadline(time.Now().Add(rig.Patience)))
	text, err := b.reader.ReadBytes(0)
	rig.Must(b.t, err)
	rig.Must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requested = append(b.requested, m.Params.Request.URL)
	case "Log.entryAdded":
		b.complaints = append(b.complaints, m.Params.Entry.Text)
	}
	return m
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	rig.Must(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	rig.Must(b.t, err)
	m := b.read()
	for m.ID != b.lastID {
		m = b.read()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error)
	}
	if result != nil {
		rig.Must(b.t, json.Unmarshal(m.Result, result))
	}
}

// open loads a page in a window of some width, with the scheme "light" or "dark".
func (b *browser) open(url, scheme string, width int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 600, "deviceScaleFactor": 1.5, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
	b.loaded, b.requested, b.complaints = false, nil, nil
	b.call("Page.navigate", object{"url": url}, nil)
	for !b.loaded {
		b.read()
	}
}

// follow runs a script that leads to another page, and waits for that.
func (b *browser) follow(script string) {
	b.t.Helper()
	b.loaded = false
	for b.eval(script); !b.loaded; {
		b.read()
	}
}

// eval returns the value of some JavaScript as text.
func (b *browser) eval(script string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": script, "returnByValue": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value)
}

// text returns what a reader sees in the matching elements, a line for each.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => (e.innerText ?? e.textContent).trim().replace(/\s+/g, " ")).join("\n")`, selector))
}

// screenshot returns the whole page as a PNG.
func (b *browser) screenshot() []byte {
	var reply struct{ Data []byte }
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &reply)
	return reply.Data
}
