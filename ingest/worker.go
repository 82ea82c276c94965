package ingest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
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
	grid     *grid.Grid // the last one received
	isGone   bool
	memory   int64 // what the pool has set aside for it
}

// result is a field that a worker has encoded.
type result struct {
	header   field.Header
	producer string
	grid     *grid.Grid
	encoded  tiling.Encoded
	// release is called once the sink has had it.
	release func()
}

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

// do has one part converted. If the worker dies of it, or has to be killed, it is gone afterwards.
func (w *worker) do(ctx context.Context, asked request, data []byte, patience time.Duration) (*result, error) {
	w.printed.reset()
	finished, isHung := make(chan struct{}), make(chan bool, 1)
	go func() { isHung <- w.watch(ctx, finished, patience) }()
	answer, body, err := w.exchange(asked, data)
	close(finished)

	switch hung := <-isHung; {
	case ctx.Err() != nil:
		w.stop()
		return nil, ctx.Err()
	case hung:
		w.stop()
		return nil, fault.Invalid.Errorf("the decoder hung on it for %s, so it is probably damaged", patience)
	case err != nil:
		ending := w.stop()
		return nil, fault.Invalid.Errorf("the decoder crashed on it (%s), so it is probably damaged, unless memory ran out", cmp.Or(w.printed.line(), ending))
	case answer.Failure != "":
		return nil, answer.Kind.Errorf("%s", answer.Failure)
	}
	if answer.Grid != nil {
		if w.grid, err = grid.Unmarshal(answer.Grid); err != nil {
			return nil, err
		}
	}
	r := &result{header: answer.Header, producer: answer.Producer, grid: w.grid}
	return r, r.encoded.Borrow(body)
}

func (w *worker) exchange(asked request, data []byte) (answer reply, body []byte, err error) {
	if err := w.requests.Encode(asked); err != nil {
		return answer, nil, err
	}
	if _, err := w.in.Write(data); err != nil {
		return answer, nil, err
	}
	if err := w.replies.Decode(&answer); err != nil {
		return answer, nil, err
	}
	body = make([]byte, answer.Size)
	_, err = io.ReadFull(w.reader, body)
	return answer, body, err
}

// watch kills the worker if the caller gives up, or reports that it did so because patience ran out.
// It counts ticks, so that time spent suspended does not count.
func (w *worker) watch(ctx context.Context, finished <-chan struct{}, patience time.Duration) bool {
	const ticks = 10
	ticker := time.NewTicker(patience / ticks)
	defer ticker.Stop()
	for range ticks {
		select {
		case <-finished:
			return false
		case <-ctx.Done():
			w.kill()
			return false
		case <-ticker.C:
		}
	}
	w.kill()
	return true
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
