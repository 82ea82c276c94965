package main

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressBar shows on standard error, if that is a terminal, from the first call of set until clear.
type progressBar struct {
	label       string
	countsBytes bool

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

// set takes a total of -1 for unknown.
func (p *progressBar) set(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(p.countsBytes),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionThrottle(100*time.Millisecond),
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
