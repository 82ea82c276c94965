package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sync/semaphore"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/remote"
)

// Downloads run ahead of the decoders by at most this many files and bytes. A larger file waits until all earlier ones have
// been read.
const (
	filesAhead      = 64
	downloadedAhead = 1 << 30
)

// download is a file on a server, which is fetched into a temporary file ahead of its turn.
type download struct {
	address string
	ready   chan struct{}
	// These are set once ready is closed.
	err       error
	content   io.Reader
	size      int64
	published field.Time
	// isPart is set if only some messages were fetched, chosen from an index. undecoded then lists the other fields.
	isPart    bool
	undecoded []undecoded
	notes     []string
	release   func()
}

func (d *download) Read(p []byte) (int, error) { return d.content.Read(p) }

func (d *download) Close() error {
	d.release()
	return nil
}

// open waits for the download, which must have been started or be about to be.
func (d *download) open(ctx context.Context) (io.ReadCloser, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-d.ready:
	}
	if d.err != nil {
		return nil, d.err
	}
	return d, nil
}

// downloader fetches files in the order in which they will be read.
type downloader struct {
	client       *remote.Client
	chooser      *chooser
	files, bytes *semaphore.Weighted
	// turn is closed once the download that was started last has reserved its bytes. Downloads reserve in order: if a later
	// one took the budget first, an earlier one, which must be read first, could wait for ever.
	turn chan struct{}
}

func newDownloader(opts *Options, workers *pool) *downloader {
	d := &downloader{
		client: remote.NewClient(opts.Remote), chooser: newChooser(opts.Settings, workers),
		files: semaphore.NewWeighted(filesAhead), bytes: semaphore.NewWeighted(downloadedAhead), turn: make(chan struct{}),
	}
	close(d.turn)
	return d
}

// start returns once the downloads among the inputs are all under way. They last as long as ctx.
func (d *downloader) start(ctx context.Context, inputs []input) {
	for _, in := range inputs {
		if in.download == nil {
			continue
		}
		if d.files.Acquire(ctx, 1) != nil {
			return
		}
		before, turn := d.turn, make(chan struct{})
		d.turn = turn
		go d.run(ctx, in.download, before, turn)
	}
}

func (d *downloader) run(ctx context.Context, one *download, before <-chan struct{}, turn chan<- struct{}) {
	var reserved int64
	var once sync.Once
	reserve := func(bytes int64) (err error) {
		once.Do(func() {
			defer close(turn)
			<-before
			if err = d.bytes.Acquire(ctx, min(bytes, downloadedAhead)); err == nil {
				reserved = min(bytes, downloadedAhead)
			}
		})
		return err
	}
	spool, err := namelessFile()
	if err == nil {
		err = d.fetch(ctx, one, spool, reserve)
	}
	_ = reserve(0) // passes the turn on, even if nothing was fetched
	if one.err = err; errors.Is(err, syscall.ENOSPC) {
		one.err = fault.NoSpace.Errorf("%s has no room to download it: set TMPDIR to another folder", os.TempDir())
	}
	release := sync.OnceFunc(func() {
		_ = spool.Close() // nothing more is wanted of it
		d.bytes.Release(reserved)
		d.files.Release(1)
	})
	stop := context.AfterFunc(ctx, release)
	if one.release = func() { stop(); release() }; err != nil {
		one.release()
	}
	close(one.ready)
}

// namelessFile returns a temporary file that is gone once it is closed, also if the process is killed.
func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "isotach-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err != nil {
		return file, fault.Unavailable.Errorf("cannot download it into a temporary folder (set TMPDIR to another): %w", err)
	}
	return file, nil
}

// fetch begins again if the file is replaced meanwhile.
func (d *downloader) fetch(ctx context.Context, one *download, to *os.File, reserve func(int64) error) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		file, err := d.client.File(ctx, one.address)
		if err != nil {
			return err
		}
		one.notes = nil
		if err = d.fetchChosen(ctx, one, file, to, reserve); errors.Is(err, remote.ErrBadIndex) {
			one.notes, err = []string{fmt.Sprintf("%v, so the whole file was fetched", err)}, nil
		}
		if err == nil && !one.isPart {
			one.undecoded = nil
			one.size, err = file.Download(ctx, to, reserve)
		}
		if modified := file.Info().Modified; !modified.IsZero() {
			one.published = field.TimeOf(modified)
		}
		if one.content = io.NewSectionReader(to, 0, one.size); !remote.IsChanged(err) || attempt == attempts {
			return err
		}
	}
}

// fetchChosen fetches only the chosen messages and sets isPart. It fetches none if the file has no index, or if all its
// messages are wanted.
func (d *downloader) fetchChosen(ctx context.Context, one *download, file *remote.File, to *os.File, reserve func(int64) error) error {
	if one.isPart = false; !d.chooser.isChoosing() {
		return nil
	}
	entries, err := file.Index(ctx)
	if entries == nil {
		return err
	}
	var messages []remote.Span
	if messages, one.undecoded, err = d.chooser.choose(ctx, file, entries); err != nil || len(one.undecoded) == 0 {
		return remote.BlameIndex(err)
	}
	one.size, err = file.DownloadMessages(ctx, to, messages, reserve)
	one.isPart = err == nil
	return err
}
