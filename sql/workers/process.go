package workers

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"isotach/fault"
	"isotach/sql/duck"
)

// worker is the gateway's end of a worker process.
type worker struct {
	*link
	socket *os.File
	shared []byte
	// holders counts the process itself, and whoever uses it. The last to let go frees the socket and the shared memory.
	holders atomic.Int32
	process *exec.Cmd
	// killed holds why the gateway ended it.
	killed atomic.Pointer[error]
	// ended is closed once the process is gone, and lastWords says how it went.
	ended     chan struct{}
	lastWords string
	// stalled holds since when its statement has waited for the client to take rows, or nil.
	stalled atomic.Pointer[time.Time]
	// expiry ends it once it has been idle for long. It is nil until its first use is over.
	expiry *time.Timer
}

func startWorker(memoryBytes int64) (*worker, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	file, shared, err := newShared()
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	defer file.Close()
	half := len(shared) / 2
	w := &worker{link: newLink(ours, shared[:half], shared[half:]), socket: ours, shared: shared, ended: make(chan struct{})}
	w.holders.Store(1)
	w.process = &exec.Cmd{
		Path: program, Args: []string{os.Args[0], workerName}, ExtraFiles: []*os.File{theirs, file},
		// The gateway's own environment holds its passwords and keys.
		Env: []string{
			workerVariable + "=" + strconv.FormatInt(memoryBytes, 10), "GOMAXPROCS=" + strconv.Itoa(runtime.GOMAXPROCS(0)),
			"GOTRACEBACK=none", "TZ=UTC", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"),
		},
		// In a group of its own it does not get the terminal's Ctrl-C, which would look like a crash.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	printed, err := w.process.StderrPipe()
	if err == nil {
		err = w.process.Start()
	}
	if err != nil {
		w.letGo()
		return nil, err
	}
	go w.await(printed)
	return w, nil
}

func (w *worker) letGo() {
	if w.holders.Add(-1) == 0 {
		_, _ = w.socket.Close(), syscall.Munmap(w.shared)
	}
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, end := range ends {
		syscall.CloseOnExec(end)
		// Both only make it quicker, where the system allows them.
		_, _ = syscall.SetNonblock(end, true), syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1<<20)
	}
	return os.NewFile(uintptr(ends[0]), "worker"), os.NewFile(uintptr(ends[1]), "gateway"), nil
}

// await keeps the first line that the process prints, which is where a crash gives its cause.
func (w *worker) await(printed io.Reader) {
	line, _, _ := bufio.NewReader(printed).ReadLine()
	first := fault.Excerpt(strings.TrimSpace(string(line)), 200)
	_, _ = io.Copy(io.Discard, printed)
	_ = w.process.Wait() // its state says the same
	w.lastWords = cmp.Or(first, w.process.ProcessState.String())
	close(w.ended)
}

// kill ends the process. Its statement fails with the first cause that is given.
func (w *worker) kill(cause error) {
	w.killed.CompareAndSwap(nil, &cause)
	_ = w.process.Process.Kill() // it may have ended already
}

func (w *worker) isKilled() bool { return w.killed.Load() != nil }

// killWhenDone has the end of a context end the process, until the result is called.
func (w *worker) killWhenDone(ctx context.Context) (stop func()) {
	kill := func() { w.kill(context.Cause(ctx)) }
	spare := context.AfterFunc(ctx, kill)
	return func() {
		if !spare() {
			kill() // before anyone else can take the worker
		}
	}
}

// lost ends a worker whose link has failed, and returns the statement's error.
func (w *worker) lost() error {
	w.kill(nil)
	<-w.ended
	switch cause := *w.killed.Load(); {
	case cause != nil:
		return cause
	case strings.Contains(w.lastWords, "bad_alloc"), strings.Contains(w.lastWords, "out of memory"):
		return duck.ErrMemory
	}
	return fault.Invalid.Errorf("DuckDB crashed on the statement (%s); a value may be too long, or nested too deeply", w.lastWords)
}

// err returns the error that a worker's answer holds.
func (m *message) err() error {
	if m.Failure == "" {
		return nil
	}
	return m.Failure.Errorf("%s", m.Text)
}
