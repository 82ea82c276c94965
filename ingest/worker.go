package ingest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/source"
	"isotach/station"
	"isotach/tiling"
)

// workerSettings come before the user's environment, which overrides them.
var workerSettings = []string{
	// ecCodes allocates and frees megabytes for each field. By default glibc maps them afresh each
	// time, and the page faults cost as much as the decoding.
	"MALLOC_MMAP_THRESHOLD_=33554432", "MALLOC_TRIM_THRESHOLD_=67108864", "MALLOC_ARENA_MAX=1",
	"GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
	// The other cores have workers of their own.
	"GOMAXPROCS=2",
}

// worker is the parent's end of a worker process.
type worker struct {
	process  *exec.Cmd
	in, out  *os.File
	requests *gob.Encoder
	replies  *gob.Decoder
	reader   *bufio.Reader
	printed  firstWords
	grids    [gridSlots]struct {
		*grid.Grid
		err error
	}
	silence atomic.Int64 // ticks since its last reply
	isGone  bool
	memory  int64 // what the pool has set aside for it
}

// result is an encoded field, a table of reports, a whole file, a surveyed part or a failure.
type result struct {
	header   field.Header
	producer string
	grid     *grid.Grid
	encoded  tiling.Encoded
	body     *[]byte // what encoded borrows
	size     int64

	// undecoded are fields that are not chosen, or are only listed.
	undecoded []undecoded

	reports *station.Table
	file    io.Reader
	skipped string // the name of a member of an archive
	err     error
	// part is a surveyed part. With any other kind of result, or alone, it holds the notes and the flags that were used.
	part source.Part
	// release, unless nil, is called once the sink has had it.
	release func()
}

type undecoded struct {
	header field.Header
	grid   string
}

// bodies saves the page faults of new memory for each field.
var bodies = sync.Pool{New: func() any { return new([]byte) }}

func startWorker(command []string) (*worker, error) {
	theirIn, in, err := newPipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	out, theirOut, err := newPipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer theirOut.Close()

	w := &worker{process: exec.Command(command[0], command[1:]...), in: in, out: out, reader: bufio.NewReader(out)}
	w.requests, w.replies = gob.NewEncoder(in), gob.NewDecoder(w.reader)
	w.process.Env = append(workerSettings, os.Environ()...)
	w.process.ExtraFiles = []*os.File{theirIn, theirOut}
	w.process.Stdout, w.process.Stderr = &w.printed, &w.printed
	// In a group of its own it does not get the terminal's Ctrl-C, which would look like a crash.
	w.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := w.process.Start(); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	return w, nil
}

func (w *worker) kill() { _ = w.process.Process.Kill() } // it may have ended already

// stop ends the process, which holds nothing worth saving, and says how it ended.
func (w *worker) stop() string {
	if !w.isGone {
		w.isGone = true
		w.kill()
		_, _, _ = w.process.Wait(), w.in.Close(), w.out.Close()
	}
	return w.process.ProcessState.String()
}

// do sends one request and emits what comes of it. If the worker dies of it, or has to be killed, it is gone afterwards.
func (w *worker) do(ctx context.Context, asked request, data []byte, patience time.Duration, emit func(*result)) error {
	w.printed.reset()
	finished, isHung := make(chan struct{}), make(chan bool, 1)
	go func() { isHung <- w.watch(ctx, finished, patience) }()
	err := w.exchange(asked, data, emit)
	close(finished)

	switch hung := <-isHung; {
	case ctx.Err() != nil:
		w.stop()
		return ctx.Err()
	case hung:
		w.stop()
		return fault.Invalid.Errorf("the decoder hung on it for %s, so it is probably damaged", patience)
	case err != nil:
		ending := w.stop()
		return fault.Invalid.Errorf("the decoder crashed on it (%s), so it is probably damaged, unless memory ran out", cmp.Or(w.printed.line(), ending))
	}
	return nil
}

func (w *worker) exchange(asked request, data []byte, emit func(*result)) error {
	w.silence.Store(0)
	if err := w.requests.Encode(asked); err != nil {
		return err
	}
	if _, err := w.in.Write(data); err != nil {
		return err
	}
	for {
		var answer reply
		if err := w.replies.Decode(&answer); err != nil || answer.IsLast {
			return err
		}
		body := new([]byte)
		if answer.Size > 0 {
			body, _ = bodies.Get().(*[]byte)
			*body = slices.Grow((*body)[:0], answer.Size)[:answer.Size]
		}
		if _, err := io.ReadFull(w.reader, *body); err != nil {
			return err
		}
		if !answer.IsSignOfLife {
			w.silence.Store(math.MinInt64) // waiting for the sink is not the worker's fault
			emit(w.result(answer, body))
		}
		w.silence.Store(0)
	}
}

func (w *worker) result(answer reply, body *[]byte) *result {
	r := &result{header: answer.Header, producer: answer.Producer, part: answer.Part, body: body}
	switch {
	case answer.Failure != "":
		r.err = answer.Kind.Errorf("%s", answer.Failure)
	case answer.IsUndecoded:
		r.undecoded = []undecoded{{answer.Header, answer.GridName}}
	case answer.Size > 0:
		slot := &w.grids[answer.GridSlot]
		if answer.Grid != nil {
			slot.Grid, slot.err = grid.Unmarshal(answer.Grid)
		}
		r.grid, r.size, r.err = slot.Grid, int64(answer.Size), cmp.Or(slot.err, r.encoded.Borrow(*body))
	}
	return r
}

// watch kills the worker if the caller gives up, or reports that it did so because patience ran out.
// It counts ticks, so that time spent suspended does not count.
func (w *worker) watch(ctx context.Context, finished <-chan struct{}, patience time.Duration) bool {
	const ticks = 10
	ticker := time.NewTicker(patience / ticks)
	defer ticker.Stop()
	for {
		select {
		case <-finished:
			return false
		case <-ctx.Done():
			w.kill()
			return false
		case <-ticker.C:
			if w.silence.Add(1) >= ticks {
				w.kill()
				return true
			}
		}
	}
}

// firstWords keeps the start of what a process prints, which is where a crash gives its cause.
type firstWords struct {
	mu   sync.Mutex
	text []byte
}

func (f *firstWords) Write(p []byte) (int, error) {
	const kept = 300
	f.mu.Lock()
	defer f.mu.Unlock()
	f.text = append(f.text, p[:min(len(p), kept-len(f.text))]...)
	return len(p), nil
}

func (f *firstWords) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.text = f.text[:0]
}

func (f *firstWords) line() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	line, _, _ := strings.Cut(strings.TrimSpace(string(f.text)), "\n")
	return line
}
