package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/retention"
	"isotach/store/storetest"
)

// A script is the work that the crash tests interrupt: rounds of four steps, each of which may be repeated.
// Its clock follows from the step, so what the store must hold after any step is known.
type script struct {
	analysis bool
	grid     *grid.Grid
}

// The steps of a round.
const (
	ingesting = iota
	building
	expiring
	sweeping
	stepsPerRound
)

var stepNames = [stepsPerRound]string{"ingest", "series building", "expiry", "sweeping"}

const (
	scriptDataset = "gfs"
	timesPerRound = 3
	// A round takes an hour. Runs live for so many rounds, and lose their maps one round earlier.
	lifetime = 3
)

var scriptVariables = []field.Variable{storetest.Surface("t2m", "K"), storetest.Surface("msl", "Pa")}

func newScript(t *testing.T, analysis bool) script {
	return script{analysis, storetest.Grid(t, 40, 70)}
}

// fields returns those that a round brings. The next round revises the first of them.
func (s script) fields(round int, revised bool) (fields []storetest.Field) {
	for _, v := range scriptVariables {
		for i := range timesPerRound {
			key := field.Key{Run: field.Time(round*timesPerRound) * 3600, Member: field.NoMember}
			if s.analysis {
				key.Run += field.Time(i) * 3600
			} else {
				key.Lead = field.Seconds(i) * field.Hour
			}
			revision := 0
			if revised && fields == nil {
				revision = 1
			}
			fields = append(fields, storetest.Sample(s.grid, v, key, revision))
		}
	}
	return fields
}

// after returns what the dataset holds once so many steps are done.
func (s script) after(done int) (fields []storetest.Field) {
	roundsPast := func(step int) int { return (done + stepsPerRound - 1 - step) / stepsPerRound }
	for round := max(0, roundsPast(expiring)-lifetime); round < roundsPast(ingesting); round++ {
		fields = append(fields, s.fields(round, round < roundsPast(ingesting)-1)...)
	}
	return fields
}

func (s script) do(ctx context.Context, st *store.Store, step int) (err error) {
	switch round := step / stepsPerRound; step % stepsPerRound {
	case ingesting:
		fields := s.fields(round, false)
		if round > 0 {
			fields = append(fields, s.fields(round-1, true)[0])
		}
		_, err = storetest.Commit(ctx, st, scriptDataset, store.WriteOptions{Analysis: s.analysis, Replace: true}, store.SealAll, fields...)
	case building:
		err = st.BuildSeries(ctx, scriptDataset, nil)
	case expiring:
		if round == 0 {
			_, err = st.SetPolicy(ctx, scriptDataset, retention.Policy{Lifetime: lifetime * field.Hour, MapLifetime: (lifetime - 1) * field.Hour})
		} else {
			_, err = st.Expire(ctx, scriptDataset, store.ExpireOptions{})
		}
	case sweeping:
		_, err = st.Sweep(ctx)
	}
	return err
}

// format1Steps have been done to the store in testdata/format1, by the release of format 1. The next one migrates it.
const format1Steps = stepsPerRound

func copyFormat1(t *testing.T, to string) {
	require.NoError(t, os.CopyFS(to, os.DirFS("testdata/format1")))
}

// openAt opens a store whose clock shows the time of a step.
func openAt(ctx context.Context, folder string, step *int) (*store.Store, error) {
	driver, err := local.Open(folder)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, driver, store.Options{Now: func() time.Time {
		return time.Date(2027, 1, 1, *step/stepsPerRound, 0, 0, 0, time.UTC)
	}})
}

const (
	childFolder = "ISOTACH_TEST_SCRIPT_FOLDER"
	exitFull    = 7
	exitFailed  = 8
)

// child returns a process that does the steps in [from, to), and acknowledges each with a byte of output.
func (s script) child(t *testing.T, folder string, from, to int) *exec.Cmd {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestScriptChild$", strconv.FormatBool(s.analysis), strconv.Itoa(from), strconv.Itoa(to))
	// Preemption signals would restart the calls that an interceptor holds.
	child.Env = append(os.Environ(), childFolder+"="+folder, "GODEBUG=asyncpreemptoff=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return child
}

// TestScriptChild is the body of that process. On its own, it runs a script without any accident.
func TestScriptChild(t *testing.T) {
	folder := os.Getenv(childFolder)
	if folder == "" {
		s, folder, steps := newScript(t, false), t.TempDir(), (lifetime+2)*stepsPerRound
		require.NoError(t, s.child(t, folder, 0, steps).Run())
		require.NoError(t, s.verify(t.Context(), folder, steps, exactly))
		require.Error(t, s.verify(t.Context(), folder, steps+1, exactly), "a lost commit is noticed")
		require.Error(t, s.verify(t.Context(), folder, steps-2, exactly), "a lost run is noticed")
		return
	}
	var analysis bool
	var step, to int
	_, err := fmt.Sscan(os.Args[2]+" "+os.Args[3]+" "+os.Args[4], &analysis, &step, &to)
	require.NoError(t, err)
	s := newScript(t, analysis)
	st, err := openAt(t.Context(), folder, &step)
	for ; err == nil && step < to; step++ {
		if err = s.do(t.Context(), st, step); err == nil {
			fmt.Print(".")
		}
	}
	code := 0
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		if code = exitFailed; fault.KindOf(err) == fault.NoSpace {
			code = exitFull
		}
	}
	if st != nil {
		_ = st.Close() // what it fails to tidy is for the next process
	}
	os.Exit(code) // the test framework must print nothing among the acknowledgements
}

// How many steps beyond the acknowledged ones may have taken effect.
const (
	exactly   = 0
	orOneMore = 1
)

// verify opens a store as a restart would, and returns what is wrong with it after so many acknowledged steps.
func (s script) verify(ctx context.Context, folder string, done, leeway int) error {
	st, err := openAt(ctx, folder, &done)
	if err != nil {
		return err
	}
	defer st.Close()
	held, unbuilt, err := readEverything(ctx, st)
	if err != nil {
		return err
	}
	if !s.analysis && unbuilt > 0 && done%stepsPerRound > building {
		return fmt.Errorf("after %d steps, %d fields lack their series", done, unbuilt)
	}
	if !holds(held, s.after(done)) && !holds(held, s.after(done+leeway)) {
		return fmt.Errorf("after %d steps, the store's %d fields are not the %d that it should hold", done, len(held), len(s.after(done)))
	}
	return nil
}

type identity struct {
	variable string
	field.Key
}

// holds reports whether these are all the fields, with the right values in each layout.
func holds(held map[identity][][]float32, fields []storetest.Field) bool {
	for _, f := range fields {
		layouts := held[identity{f.Variable.FullName(), f.Key}]
		if len(layouts) == 0 || !storetest.Same(layouts[0], f.Values) || !storetest.Same(layouts[len(layouts)-1], f.Values) {
			return false
		}
	}
	return len(held) == len(fields)
}

// readEverything decodes each field in each layout that has it. It also checks the replaced ones.
func readEverything(ctx context.Context, st *store.Store) (held map[identity][][]float32, unbuilt int, err error) {
	s, err := st.Snapshot(ctx, scriptDataset, 0)
	if fault.KindOf(err) == fault.NotFound {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	var failures error
	_, err = st.Check(ctx, scriptDataset, func(d store.Damage) { failures = errors.New(d.String()) })
	if err = errors.Join(err, failures); err != nil {
		return nil, 0, err
	}
	held = map[identity][][]float32{}
	for _, v := range s.Variables() {
		for h, err := range s.Holdings(ctx, v.FullName(), field.MinTime, field.MaxTime) {
			if err != nil {
				return nil, 0, err
			}
			for step := range h.Steps {
				f := h.Field(0, 0, step)
				id := identity{v.FullName(), f.Key}
				keep := func(values []float32, err error) {
					held[id], failures = append(held[id], values), errors.Join(failures, err)
				}
				if !f.Map.IsZero() {
					keep(storetest.ReadMap(ctx, s, h, f))
				}
				if f.Series != nil {
					keep(storetest.ReadSeries(ctx, s, f))
				} else if step > 0 { // a revised field is alone in its run, and gets no segment
					unbuilt++
				}
			}
		}
	}
	return held, unbuilt, failures
}
