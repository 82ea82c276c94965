package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// reportsEvents is set for Python's ingest, which draws the bar and raises the error itself.
var reportsEvents = os.Getenv("ISOTACH_EVENTS") == "json"

// printEvent marks a line of standard error as JSON.
func printEvent(event []byte) { fmt.Fprintf(os.Stderr, "\x1e%s\n", event) }

const progressInterval = 100 * time.Millisecond

// progressBar shows on standard error, if that is a terminal, from the first call of set until clear.
type progressBar struct {
	label       string
	countsBytes bool

	mu       sync.Mutex
	bar      *progressbar.ProgressBar
	reported time.Time
}

// set takes a total of -1 for unknown.
func (p *progressBar) set(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reportsEvents {
		if time.Since(p.reported) >= progressInterval || done == total {
			p.reported = time.Now()
			printEvent(fmt.Appendf(nil, `{"label": %q, "done": %d, "total": %d}`, p.label, done, total))
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(p.countsBytes),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionThrottle(progressInterval),
			progressbar.OptionClearOnFinish(),
		)
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn must not stop the work
}

func (p *progressBar) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil && isTerminal(os.Stderr) {
		_ = p.bar.Clear()
	}
}
