package ingest

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/tiling"
)

// A worker reads requests from one pipe and answers each on another. Its standard output is no use
// for that, since libraries print to it. Each gob is followed by Size bytes.
const (
	requestDescriptor = 3
	replyDescriptor   = 4
)

// request is followed by the data of a part.
type request struct {
	Format int
	// IsLarge asks the worker to give its memory back afterwards.
	IsLarge bool
	Size    int
}

// reply is followed by a tiling.Encoded, unless it has a Failure.
type reply struct {
	Header   field.Header
	Producer string
	// Grid is left out if it is that of the previous reply.
	Grid    []byte
	Failure string
	Kind    fault.Kind
	Size    int
}

// Work is the whole life of a worker process. It returns when its parent has no more for it.
func Work() error {
	go exitWithParent()
	in := bufio.NewReader(os.NewFile(requestDescriptor, "requests"))
	out := os.NewFile(replyDescriptor, "replies")
	requests, replies := gob.NewDecoder(in), gob.NewEncoder(out)
	w := &workshop{decoders: make([]decoder, len(formats))}
	for i, f := range formats {
		w.decoders[i] = f.newDecoder()
	}
	for {
		var asked request
		if err := requests.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.Invalid.Errorf("a worker is only for ingest to start: %w", err)
		}
		w.buffer = slices.Grow(w.buffer[:0], asked.Size)[:asked.Size]
		if _, err := io.ReadFull(in, w.buffer); err != nil {
			return err
		}
		answer, err := w.convert(w.decoders[asked.Format])
		if err != nil {
			answer = reply{Failure: err.Error(), Kind: fault.KindOf(err)}
		}
		if asked.IsLarge {
			w.decoders[asked.Format].Release()
			debug.FreeOSMemory()
		}
		if err := replies.Encode(answer); err != nil {
			return err
		}
		if _, err := out.Write(w.buffer[:answer.Size]); err != nil {
			return err
		}
	}
}

// exitWithParent ends a worker that hangs in a library after its parent was killed.
func exitWithParent() {
	for parent := os.Getppid(); os.Getppid() == parent; {
		time.Sleep(time.Second)
	}
	os.Exit(1)
}

type workshop struct {
	decoders []decoder
	buffer   []byte
	grid     *grid.Grid // the last one sent
}

// convert replaces the part in the buffer with its encoded field.
func (w *workshop) convert(d decoder) (reply, error) {
	f, err := d.Decode(w.buffer)
	if err != nil {
		return reply{}, err
	}
	encoded, err := tiling.Encode(tiling.NewMap(f.Grid.Rows(), f.Grid.Cols()), f.Values, f.Hint)
	if err != nil {
		return reply{}, err
	}
	if w.buffer, err = encoded.AppendBinary(w.buffer[:0]); err != nil {
		return reply{}, err
	}
	answer := reply{Header: f.Header, Producer: f.Producer, Size: len(w.buffer)}
	if f.Grid != w.grid {
		w.grid = f.Grid
		answer.Grid, err = f.Grid.MarshalBinary()
	}
	return answer, err
}
