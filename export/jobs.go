package export

import (
	"context"
	"crypto/rand"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"isotach/access"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/store"
)

const (
	// One job keeps every core busy. A second lets a short job pass a long one.
	jobsAtOnce = 2
	// maxUnfinished bounds the jobs that run or wait, and maxFinished those that are remembered afterwards.
	maxUnfinished = 32
	maxFinished   = 1000
)

// Jobs runs exports in the background for a gateway's clients, who may write only where the operator allows.
type Jobs struct {
	// Anywhere, unless nil, opens whichever destination is named: for a caller who is the operator too.
	Anywhere func(ctx context.Context, to string) (Destination, error)

	store   *store.Store
	allowed []Destination
	log     *slog.Logger
	slots   chan struct{}

	ctx     context.Context
	stop    context.CancelCauseFunc
	working sync.WaitGroup

	mutex    sync.Mutex
	jobs     map[string]*job
	finished []string // oldest first
}

type job struct {
	// owner names the token that started it. To any other, there is no such job.
	owner  string
	cancel context.CancelCauseFunc
	ended  chan struct{}
	// Guarded by the mutex of Jobs.
	status Status
	export *Export // nil before the job is prepared, and once it has ended
}

// NewJobs accepts exports to the allowed destinations and to anything below them.
func NewJobs(st *store.Store, allowed []Destination, log *slog.Logger) *Jobs {
	j := &Jobs{store: st, allowed: allowed, log: log, slots: make(chan struct{}, jobsAtOnce), jobs: map[string]*job{}}
	j.ctx, j.stop = context.WithCancelCause(context.Background())
	return j
}

// Close stops the jobs, and waits until they have let go of the store.
func (j *Jobs) Close() {
	j.mutex.Lock()
	j.stop(fault.Unavailable.Errorf("the gateway is stopping; run the export again later to finish it"))
	j.mutex.Unlock()
	j.working.Wait()
}

// resolve finds a client's destination below an allowed one. Only its name comes from the client:
// a bucket's endpoint and credentials are always the operator's.
func (j *Jobs) resolve(to string) (Destination, error) {
	if j.Anywhere != nil {
		return j.Anywhere(j.ctx, to)
	}
	if len(j.allowed) == 0 {
		return nil, fault.Invalid.Keyf("to", "this gateway exports nowhere; its operator can allow a folder or a bucket with `isotach serve --export-to`")
	}
	var roots []string
	for _, allowed := range j.allowed {
		root := strings.TrimSuffix(allowed.String(), "/") + "/"
		roots = append(roots, root)
		name, isBelow := strings.CutPrefix(strings.TrimSuffix(to, "/")+"/", root)
		name = strings.TrimSuffix(name, "/")
		switch {
		case !isBelow:
		case strings.TrimSuffix(to, "/")+"/" == root:
			return allowed, nil
		case fs.ValidPath(name) && name != "." && !strings.ContainsAny(name, `\?#%`) && !strings.ContainsFunc(name, unicode.IsControl):
			return allowed.Below(name), nil
		default:
			return nil, fault.Invalid.Keyf("to", `%q is not a plain name below %s: it may have no empty part, no "." or "..", and none of \ ? # %%`, name, root)
		}
	}
	return nil, fault.Invalid.Keyf("to", "%q is not below a destination that this gateway allows: %s", to, strings.Join(roots, ", "))
}

// Start checks a request and its destination, and returns as soon as the job is queued.
func (j *Jobs) Start(ctx context.Context, request *query.Request, to string, options Options) (Status, error) {
	if err := access.CheckExport(ctx); err != nil {
		return Status{}, err
	}
	destination, err := j.resolve(to)
	if err != nil {
		return Status{}, err
	}
	caller := access.CallerOf(ctx)
	jobCtx, cancel := context.WithCancelCause(access.With(j.ctx, caller))
	jobCtx = admission.HandOver(ctx, jobCtx)
	added := &job{
		owner: caller.Name(), cancel: cancel, ended: make(chan struct{}),
		status: Status{Job: strings.ToLower(rand.Text()), To: destination.String(), State: Queued},
	}
	if err := j.admit(added); err != nil {
		cancel(nil)
		return Status{}, err
	}
	var export *Export
	detach := context.AfterFunc(ctx, func() { cancel(ctx.Err()) })
	err = guarded(func() (err error) {
		export, err = Prepare(jobCtx, j.store, request, destination, options)
		return err
	})()
	if detach(); err != nil {
		j.finish(added, err)
		return Status{}, err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	added.export = export
	go func() { j.finish(added, j.run(jobCtx, added, export)) }()
	return added.describe(), nil
}

func (j *Jobs) admit(added *job) error {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	for id, other := range j.jobs {
		if other.status.To == added.status.To && !other.status.Ended() {
			return fault.Conflict.Keyf("to", "the job %s is writing to %s; wait for it, or cancel it", id, other.status.To)
		}
	}
	if len(j.jobs)-len(j.finished) >= maxUnfinished {
		return fault.Unavailable.Errorf("the gateway has %d exports under way, which is its limit; try again later", maxUnfinished)
	}
	j.jobs[added.status.Job] = added
	j.working.Add(1)
	return nil
}

func (j *Jobs) run(ctx context.Context, running *job, export *Export) error {
	select {
	case j.slots <- struct{}{}:
		defer func() { <-j.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	j.mutex.Lock()
	running.status.State = Running
	j.mutex.Unlock()
	err := guarded(func() error { return export.Run(ctx) })()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		j.log.Error("export failed", "to", export.to.String(), "error", err)
	}
	return err
}

func (j *Jobs) finish(ended *job, err error) {
	defer j.working.Done()
	j.mutex.Lock()
	defer j.mutex.Unlock()
	ended.status, ended.export = ended.describe(), nil
	if ended.status.State = Done; err != nil {
		ended.status.State, ended.status.Error, ended.status.ErrorKind = Failed, err.Error(), fault.KindOf(err)
	}
	if ended.status.ErrorKind == fault.Canceled {
		ended.status.State = Canceled
	}
	ended.cancel(nil)
	close(ended.ended)
	if j.finished = append(j.finished, ended.status.Job); len(j.finished) > maxFinished {
		delete(j.jobs, j.finished[0])
		j.finished = slices.Delete(j.finished, 0, 1)
	}
}

func (j *job) describe() Status {
	status := j.status
	if j.export != nil {
		status.Progress = j.export.Progress()
	}
	return status
}

func (j *Jobs) find(ctx context.Context, id string) (*job, error) {
	if err := access.CheckExport(ctx); err != nil {
		return nil, err
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if found := j.jobs[id]; found != nil && found.owner == access.CallerOf(ctx).Name() {
		return found, nil
	}
	return nil, fault.NotFound.Keyf("job", "the gateway knows no job %q, and forgets them all when it restarts; running the same export again finishes it", id)
}

// Status describes a job, once it has ended or patience has run out.
func (j *Jobs) Status(ctx context.Context, id string, patience time.Duration) (Status, error) {
	found, err := j.find(ctx, id)
	if err != nil {
		return Status{}, err
	}
	select {
	case <-found.ended:
	case <-time.After(patience):
	case <-ctx.Done():
		return Status{}, ctx.Err()
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return found.describe(), nil
}

// Cancel stops a job, and returns when it writes nothing more. The files that it has finished stay.
func (j *Jobs) Cancel(ctx context.Context, id string) (Status, error) {
	found, err := j.find(ctx, id)
	if err != nil {
		return Status{}, err
	}
	found.cancel(fault.Canceled.Errorf("the export was cancelled; running it again finishes it"))
	return j.Status(ctx, id, time.Minute)
}
