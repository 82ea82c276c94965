//go:build cgo && linux

package workers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/sql/batches"
	"isotach/sql/duck"
)

const (
	leastMemory = 16 << 20
	// uninterruptible takes hours within one call of a function.
	uninterruptible = "SELECT levenshtein(repeat('a', 1000000), repeat('b', 1000000 + range)) FROM range(1)"
	endlessRows     = "FROM range(10000000000000)"
)

func newPool(t *testing.T, memoryBytes int64) *Pool {
	p := NewPool(memoryBytes)
	t.Cleanup(p.Close)
	return p
}

func stream(ctx context.Context, p *Pool, text string, emit batches.Emit) error {
	q, err := p.Prepare(ctx, text, nil)
	if err != nil {
		return err
	}
	defer q.Close()
	return q.Stream(ctx, emit)
}

// last returns the first column of the last row.
func last(ctx context.Context, p *Pool, text string) (value string, err error) {
	err = stream(ctx, p, text, func(rows arrow.RecordBatch) error {
		value = strings.Clone(rows.Column(0).ValueStr(int(rows.NumRows()) - 1))
		return nil
	})
	return value, err
}

// warm runs a statement, and returns the worker that the next will get.
func warm(t *testing.T, p *Pool) *worker {
	value, err := last(t.Context(), p, "SELECT 42")
	require.NoError(t, err)
	require.Equal(t, "42", value)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.idle[len(p.idle)-1]
}

func requireEnds(t *testing.T, w *worker) {
	select {
	case <-w.ended:
	case <-time.After(time.Minute):
		require.Fail(t, "the worker still runs")
	}
}

func TestAWorkerIsKeptButNothingThatAStatementSets(t *testing.T) {
	p := newPool(t, leastMemory)
	first, drawn := warm(t, p), map[string]bool{}
	for range 3 {
		_, err := last(t.Context(), p, "SELECT setseed(0.5)")
		require.NoError(t, err)
		value, err := last(t.Context(), p, "SELECT random()")
		require.NoError(t, err)
		drawn[value] = true
		for _, wrong := range []string{"SELECT nothing", "SELECT error('late' || range) FROM range(1)"} {
			_, err = last(t.Context(), p, wrong)
			require.Equal(t, fault.Invalid, fault.KindOf(err))
		}
	}
	assert.Len(t, drawn, 3)
	assert.Same(t, first, warm(t, p))
}

func TestACrashIsTheStatementsError(t *testing.T) {
	p := newPool(t, leastMemory)
	w := warm(t, p)
	err := stream(t.Context(), p, endlessRows, func(arrow.RecordBatch) error {
		_ = w.process.Process.Signal(syscall.SIGABRT) // it may have ended already
		return nil
	})
	assert.ErrorContains(t, err, "DuckDB crashed on the statement (SIGABRT")

	// One that dies while it is idle is nobody's.
	for range 3 {
		require.NoError(t, warm(t, p).process.Process.Kill())
	}
	warm(t, p)
}

func TestAWorkerEndsWithItsCallAndWithThePool(t *testing.T) {
	p := newPool(t, leastMemory)
	w := warm(t, p)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := last(ctx, p, uninterruptible)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	requireEnds(t, w)

	w = warm(t, p)
	time.AfterFunc(100*time.Millisecond, p.Close)
	_, err = last(t.Context(), p, uninterruptible)
	assert.Equal(t, errClosed, err)
	requireEnds(t, w)
}

func TestTheLimitHoldsWhatDuckDBDoesNotCount(t *testing.T) {
	p := newPool(t, leastMemory)
	for _, text := range []string{
		"SELECT length(repeat('x', 2000000000 + range)) FROM range(1)",
		"SELECT length(range(100000000 + range)) FROM range(1)",
		"SELECT max(length(repeat('x', 200000 + range))) FROM range(40960)",
		"SELECT range % 10000, mode(range) FROM range(20000000) GROUP BY 1", // in small blocks alone
	} {
		_, err := last(t.Context(), p, text)
		assert.ErrorContains(t, err, "--sql-memory", text)
		assert.Equal(t, fault.TooLarge, fault.KindOf(err), text)
	}
	warm(t, p)
}

func TestStatementsShareTheLimit(t *testing.T) {
	p := newPool(t, 128<<20)
	// This holds over half of what the workers may, for as long as it runs.
	const large = "SELECT levenshtein(repeat('a', 140000000 + range), repeat('b', 10000)) FROM range(1)"
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	outcomes := make(chan error)
	start := func() {
		go func() {
			_, err := last(ctx, p, large)
			outcomes <- err
		}()
	}
	start()
	require.Eventually(t, func() bool {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return len(p.busy) == 1 && p.busy[0].residentBytes() > 140e6
	}, time.Minute, watchPeriod)
	start()
	assert.Equal(t, duck.ErrMemory, <-outcomes)
	time.AfterFunc(10*watchPeriod, cancel)
	assert.ErrorIs(t, <-outcomes, context.Canceled, "one of them fits")
}

func TestAStalledClientGivesWayToStatementsThatWait(t *testing.T) {
	p := newPool(t, leastMemory)
	p.stallLimit = 50 * time.Millisecond
	var stalled, clients sync.WaitGroup
	resume, outcomes := make(chan struct{}), make(chan error, cap(p.places))
	for range cap(p.places) {
		stalled.Add(1)
		stall := sync.OnceFunc(func() { stalled.Done(); <-resume })
		clients.Go(func() {
			outcomes <- stream(t.Context(), p, "FROM range(1000000)", func(arrow.RecordBatch) error { stall(); return nil })
		})
	}
	stalled.Wait()
	warm(t, p)
	close(resume)
	clients.Wait()
	assert.ElementsMatch(t, []error{errStalled, nil}, []error{<-outcomes, <-outcomes})
}

func TestRowsArriveWholeWhetherOrNotTheyFitASlot(t *testing.T) {
	row := 0
	text := fmt.Sprintf("SELECT repeat(chr(97 + range::INT %% 26), if(range %% 5 = 4, %d, 600000)) FROM range(20)", slotBytes)
	require.NoError(t, stream(t.Context(), newPool(t, 256<<20), text, func(rows arrow.RecordBatch) error {
		time.Sleep(5 * time.Millisecond) // so that the slots run out too
		for i := range int(rows.NumRows()) {
			want := strings.Repeat(string(rune('a'+row)), map[bool]int{true: slotBytes, false: 600000}[row%5 == 4])
			assert.True(t, want == rows.Column(0).ValueStr(i), "row %d", row)
			row++
		}
		return nil
	}))
	assert.Equal(t, 20, row)
}

// With many threads, it is seldom the one that fetches the result that meets the error.
func TestAnErrorIsNeverHiddenByAnInterrupt(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	p := newPool(t, 256<<20)
	for i := range 60 {
		_, err := last(t.Context(), p, fmt.Sprintf("SELECT if(k = %d, error('late'), k) FROM (SELECT DISTINCT range AS k FROM range(400000))", i))
		require.EqualError(t, err, "Invalid Input Error: late")
	}
}

func TestAnswersThatAreTooLargeStayInTheWorker(t *testing.T) {
	p := newPool(t, 1<<30)
	_, err := last(t.Context(), p, "SELECT error(repeat('x', 20000000))")
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 5000)
	_, err = p.Text(t.Context(), "SELECT repeat('x', 20000000)")
	assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	_, err = last(t.Context(), p, "SELECT "+strings.Repeat("{a: ", 70)+"1"+strings.Repeat("}", 70))
	assert.Equal(t, fault.Unsupported, fault.KindOf(err), err)
}

func TestAWorkerIsConfined(t *testing.T) {
	const fileVariable = "ISOTACH_TEST_FILE"
	if file := os.Getenv(fileVariable); file != "" {
		confine(1 << 30)
		_, opening := os.Open(file)
		_, making := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		fmt.Print(opening, "; ", making)
		syscall.Exit(0)
	}
	file := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	t.Setenv(fileVariable, file)
	printed, err := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$").Output()
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("open %s: %v; %[2]v", file, syscall.ENOSYS), string(printed))

	about := fmt.Sprint("/proc/", warm(t, newPool(t, leastMemory)).process.Process.Pid)
	status, err := os.ReadFile(about + "/status")
	require.NoError(t, err)
	assert.Contains(t, string(status), "Seccomp:\t2")
	environment, err := os.ReadFile(about + "/environ")
	require.NoError(t, err)
	assert.NotContains(t, string(environment), fileVariable)
}
