package ingest

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/source"
	"isotach/tiling"
)

// A worker reads requests from one pipe and answers them on another. Its standard output is no use
// for that, since libraries print to it. Each gob is followed by Size bytes.
const (
	requestDescriptor = 3
	replyDescriptor   = 4
)

// gridSlots is how many grids both ends keep. Staggered models have three.
const gridSlots = 4

// request is followed by the data of a part.
type request struct {
	Format int
	// IsSurvey asks for the parts of a file, in place of the fields of a part.
	IsSurvey   bool
	Name, Path string
	// Settings is JSON, since gob makes a pointer to zero nil.
	Settings []byte
	// IsLarge asks the worker to give its memory back afterwards.
	IsLarge bool
	Size    int
}

// reply is one of the answers to a request. That for a field is followed by a tiling.Encoded.
type reply struct {
	Header   field.Header
	Producer string
	// IsUndecoded is set for a field that is not chosen, or is only listed. Then GridName stands in for its grid.
	IsUndecoded bool
	GridName    string
	// Grid is left out if the parent has it in that slot already.
	Grid     []byte
	GridSlot int
	Size     int

	// Part is the part that a survey found. In the reply for a field, it holds only the notes and the flags that were used.
	Part                 source.Part
	Failure              string
	Kind                 fault.Kind
	IsSignOfLife, IsLast bool
}

// Work is the whole life of a worker process. It returns when its parent has no more for it.
func Work() error {
	go exitWithParent()
	in := bufio.NewReader(os.NewFile(requestDescriptor, "requests"))
	requests := gob.NewDecoder(in)
	w := &workshop{decoders: map[int]source.Decoder{}, out: bufio.NewWriterSize(os.NewFile(replyDescriptor, "replies"), 32<<10)}
	w.replies = gob.NewEncoder(w.out)
	for {
		var asked request
		if err := requests.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.Invalid.Errorf("a worker is only for ingest to start: %w", err)
		}
		w.part = slices.Grow(w.part[:0], asked.Size)[:asked.Size]
		if _, err := io.ReadFull(in, w.part); err != nil {
			return err
		}
		if err := w.serve(asked); err != nil {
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
	decoders   map[int]source.Decoder
	out        *bufio.Writer
	replies    *gob.Encoder
	part, body []byte
	tiles      [][]byte
	grids      [gridSlots]grid.ID // those that the parent has
	nextSlot   int
	cropper    cropper
	meshes     source.Meshes // of --grid
}

func (w *workshop) serve(asked request) error {
	file := source.File{Name: asked.Name, Path: asked.Path}
	if err := json.Unmarshal(asked.Settings, &file.Settings); err != nil {
		return err
	}
	if len(file.Grids) > 0 && w.meshes == nil {
		meshes, err := readGridFiles(file.Grids)
		if err != nil {
			return cmp.Or(w.send(reply{}, err), w.send(reply{IsLast: true}, nil))
		}
		w.meshes = meshes
	}
	file.Meshes = w.meshes
	d := w.decoders[asked.Format]
	if d == nil {
		d = formats[asked.Format].newDecoder()
		w.decoders[asked.Format] = d
	}
	if surveyor, ok := d.(source.Surveyor); ok && asked.IsSurvey {
		for part, err := range surveyor.Survey(file) {
			if err := w.send(reply{Part: part}, err); err != nil {
				return err
			}
		}
		return w.send(reply{IsLast: true}, nil)
	}
	for f, err := range d.Decode(file, w.part) {
		answer := reply{IsSignOfLife: true}
		if f != nil && err == nil {
			answer, err = w.prepare(f, &file.Settings, formats[asked.Format])
		}
		if err := w.send(answer, err); err != nil {
			return err
		}
	}
	if asked.IsLarge {
		w.part, w.body, w.tiles, w.cropper.values = nil, nil, nil, nil
		d.Release()
		debug.FreeOSMemory()
	}
	return w.send(reply{IsLast: true}, nil)
}

// send sends the failure, if there is one, in place of the answer.
func (w *workshop) send(answer reply, failure error) error {
	if failure != nil {
		answer = reply{Failure: failure.Error(), Kind: fault.KindOf(failure)}
	}
	if err := w.replies.Encode(answer); err != nil {
		return err
	}
	if _, err := w.out.Write(w.body[:answer.Size]); err != nil {
		return err
	}
	return w.out.Flush()
}

// prepare applies the flags that spare work or change values. The parent applies those that describe a field.
func (w *workshop) prepare(f *source.Field, settings *source.Settings, from format) (answer reply, err error) {
	// A survey has chosen its variables already.
	if !settings.WantsPlace(&f.Header) || !from.isSurveyed() && !settings.WantsVariable(f.Variable) {
		return reply{Header: f.Header, IsUndecoded: true}, nil
	}
	about := source.Part{Used: f.Used}
	if settings.MaskMissing(f.Values, f.Hint); len(settings.MissingMarks) == 0 {
		about.Used |= source.MissingFlag
	}
	if period, taken := settings.PeriodOf(f.Run, f.Lead); f.PeriodIsAssumed && taken != 0 && (f.Lead > 0 || settings.Analysis) {
		f.Period, about.Used = period, about.Used|taken
	}
	about.Notes = f.Notes
	if f.Grid == nil {
		return reply{Header: f.Header, IsUndecoded: true, GridName: "unstructured: needs --grid", Part: about}, nil
	}
	if settings.Box != nil && !f.Grid.IsUnstructured() {
		part := *f // the decoder may still need the whole
		if part.Grid, part.Values, err = w.cropper.cut(f.Grid, f.Values, *settings.Box); err != nil {
			return reply{}, err
		}
		f = &part
	}
	if settings.ListOnly {
		return reply{Header: f.Header, IsUndecoded: true, GridName: f.Grid.String(), Part: about}, nil
	}
	answer, err = w.convert(f)
	answer.Part = about
	return answer, err
}

// convert leaves the encoded field in the body.
func (w *workshop) convert(f *source.Field) (reply, error) {
	encoded, err := tiling.EncodeOver(w.tiles, tiling.NewMap(f.Grid.Rows(), f.Grid.Cols()), f.Values, f.Hint)
	if err != nil {
		return reply{}, err
	}
	w.tiles = encoded.Tiles
	if w.body, err = encoded.AppendBinary(w.body[:0]); err != nil {
		return reply{}, err
	}
	answer := reply{Header: f.Header, Producer: f.Producer, Size: len(w.body)}
	if answer.GridSlot = slices.Index(w.grids[:], f.Grid.ID()); answer.GridSlot >= 0 {
		return answer, nil
	}
	if answer.Grid, err = f.Grid.MarshalBinary(); err == nil {
		answer.GridSlot, w.grids[w.nextSlot], w.nextSlot = w.nextSlot, f.Grid.ID(), (w.nextSlot+1)%gridSlots
	}
	return answer, err
}
