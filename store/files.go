package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"isotach/fault"
	"isotach/field"
	"isotach/store/internal/catalog"
)

// File is bytes that the store keeps without understanding them. It is identified by its path and its time.
type File struct {
	// Path names a series of files, such as "FY4A/C012". It is never a place in a file system.
	Path string
	Time field.Time
	// Name is what the file was called, if anything.
	Name string

	// The rest is set in the files that a snapshot lists.
	Size int64
	// Digest is the content's XXH3 of 128 bits.
	Digest    [16]byte
	Available time.Time
	tiles     Blob
}

func (f File) String() string { return fmt.Sprintf("the file of %s at %s", f.Path, f.Time) }

const (
	fileTileBytes = 256 << 10 // of content, in each tile but the last
	// MaxFileBytes is the size of the largest file.
	MaxFileBytes = 16 << 30
	maxPathBytes = 1000
	maxNameBytes = 255
)

func isFileName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxNameBytes && utf8.ValidString(name) &&
		!strings.ContainsAny(name, `/\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// Check refuses a path, name or time that cannot be stored. Readers may make folders and files of the first two.
func (f File) Check() error {
	const rule = `has 1 to 255 bytes of UTF-8 without slashes, backslashes or control characters, and is not "." or ".."`
	if len(f.Path) > maxPathBytes || slices.ContainsFunc(strings.Split(f.Path, "/"), func(part string) bool { return !isFileName(part) }) {
		return fault.Invalid.Keyf("path", "%.100q is not a path such as radar/Z9010: it has up to %d bytes, and each part %s", f.Path, maxPathBytes, rule)
	}
	if f.Name != "" && !isFileName(f.Name) {
		return fault.Invalid.Keyf("name", "%.100q is not a file's name, which %s", f.Name, rule)
	}
	return checkTime(f.Time)
}

// AddFile stages a file, of which it holds one tile in memory at a time. If reading it fails, the piece is as it was.
func (p *Piece) AddFile(ctx context.Context, f File, content io.Reader) error {
	if err := f.Check(); err != nil {
		return err
	}
	p.adding.RLock()
	defer p.adding.RUnlock()
	if err := p.beginParcels(ctx, Files); err != nil {
		return err
	}
	// Only a file of several tiles gets an object of its own.
	own := p.write.newDocumentWriter()
	s := &staged{key: parcelKey(f.Time)}
	tiles, err := p.write.spill(ctx, content, own, &s.version)
	s.adds, s.label = 1, f.Name
	same := false
	if err == nil {
		err = p.against(ctx, func(now *Snapshot) error {
			p.held.Tree = *now.parcels(Files, f.Path)
			old, err := p.held.Find(ctx, s.key)
			if err == nil {
				same, err = now.judgeFile(f, old, s, p.write.options.Replace)
			}
			if err == nil && same {
				same, err = p.mayKeep(ctx, old)
			}
			return err
		})
	}
	if err == nil && !same && tiles == nil {
		if err = own.close(ctx); err == nil {
			s.tiles = Blob{Object: own.next.Object}
			p.packer.adopt(s.tiles.Object)
		}
	}
	if s.tiles.IsZero() && (tiles == nil || err != nil) {
		err = own.discard(ctx, err)
	}
	if err != nil {
		return err
	}
	if same {
		tiles = nil
	}
	return p.stageParcel(ctx, parcelVariable(Files, f.Path), s, tiles)
}

// spill reads a file, and sets its size and digest in v. If the file fits in one tile, spill returns that tile. Otherwise
// it writes the tiles to out, and returns nil.
func (w *Write) spill(ctx context.Context, content io.Reader, out *documentWriter, v *version) (only [][]byte, err error) {
	tile, sum := make([]byte, parcelHeader+fileTileBytes), xxh3.New()
	for ended := false; !ended; {
		// io.ReadFull would not do: a source's own io.ErrUnexpectedEOF would look like a short last tile.
		size := parcelHeader
		for size < len(tile) && !ended {
			n, err := content.Read(tile[size:])
			if size, ended = size+n, errors.Is(err, io.EOF); err != nil && !ended {
				return nil, err
			}
		}
		_, _ = sum.Write(tile[parcelHeader:size])
		v.pieces, v.bytes, v.digest = v.pieces+1, v.bytes+int64(size), sum.Sum128().Bytes()
		switch {
		case v.fileSize() > MaxFileBytes:
			return nil, fault.TooLarge.Errorf("a file may have up to %d GiB", MaxFileBytes>>30)
		case ended && v.pieces == 1:
			return [][]byte{sealTile(tile[:size])}, nil
		}
		if _, err := out.put(ctx, sealTile(tile[:size])); err != nil {
			return nil, err
		}
		if err := cmp.Or(ctx.Err(), w.keepAlive(ctx)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (v *version) fileSize() int64 { return v.bytes - int64(v.pieces)*parcelHeader }

// judgeFile reports whether the dataset's entry, which may be nil, has the same content.
func (s *Snapshot) judgeFile(f File, old *entry, arrived *staged, replace bool) (same bool, err error) {
	if old != nil && old.digest != arrived.digest && !replace {
		return false, fault.Conflict.Errorf("%s is in dataset %q already (%q), and %q has other content: ask to replace it (--replace), or use another path",
			f, s.name, old.label, arrived.label)
	}
	return old != nil && old.digest == arrived.digest, nil
}

func (m *merger) settleFile(_ context.Context, v *variable, old *entry, arrived []*staged) (*version, error) {
	s := arrived[0]
	f := File{Path: v.Name, Time: s.key.Run}
	for _, other := range arrived[1:] {
		if m.receipt.Unchanged++; other.digest != s.digest {
			return nil, fault.Conflict.Errorf("%q and %q are both %s, but differ: give them separate paths or times", s.label, other.label, f)
		}
	}
	switch same, err := m.base.judgeFile(f, old, s, m.options.Replace); {
	case err != nil:
		return nil, err
	case same:
		m.receipt.Unchanged++
		return nil, nil
	case s.tiles.IsZero():
		return nil, m.base.changedMeanwhile(f)
	case old == nil:
		m.receipt.Added++
	default:
		m.receipt.Replaced++
		s.adds = 0
	}
	return &s.version, nil
}

// Paths returns the paths that have any file, sorted.
func (s *Snapshot) Paths() (paths []string) {
	if s.Kind() == Files {
		for _, v := range s.variables.all {
			paths = append(paths, v.Name)
		}
	}
	slices.Sort(paths)
	return paths
}

// FileQuery selects files of a path.
type FileQuery struct {
	Path string
	// From and To are both included.
	From, To field.Time
	Backward bool
	// AsOf, unless zero, hides what became available later.
	AsOf time.Time
}

// Files yields files in the order of their times, and loads them only as they are wanted.
func (s *Snapshot) Files(ctx context.Context, q FileQuery) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for e, err := range s.parcels(Files, q.Path).Scan(ctx, catalog.Span{From: q.From, To: q.To, Backward: q.Backward}) {
			if err != nil {
				yield(File{}, s.explain(ctx, err))
				return
			}
			if known := e.asOf(momentOrLast(q.AsOf)); known != nil {
				v := known[len(known)-1]
				if !yield(File{q.Path, e.key.Run, v.label, v.fileSize(), v.digest, v.available.Time(), v.tiles}, nil) {
					return
				}
			}
		}
	}
}

// OpenFile returns the content of a file that this snapshot has listed. Each tile is verified before any of
// it is returned. Files are read past the cache, which one of them could otherwise empty.
func (s *Snapshot) OpenFile(ctx context.Context, f File) io.ReadSeeker {
	s.CountRead(&Visit{}, f.Time)
	var first int64
	var tiles [][]byte
	return io.NewSectionReader(readerAt(func(into []byte, offset int64) (n int, err error) {
		for n < len(into) {
			index := (offset + int64(n)) / fileTileBytes
			if index < first || index >= first+int64(len(tiles)) {
				first = index
				if tiles, err = s.readFileTiles(ctx, f, index, tiles); err != nil {
					return n, fmt.Errorf("%s: %w", f, s.explain(ctx, err))
				}
			}
			n += copy(into[n:], tiles[index-first][parcelHeader+(offset+int64(n))%fileTileBytes:])
		}
		return n, nil
	}), 0, f.Size)
}

type readerAt func([]byte, int64) (int, error)

func (r readerAt) ReadAt(into []byte, offset int64) (int, error) { return r(into, offset) }

// readFileTiles reads up to stepBytes of a file, starting at tile first. It reuses the buffers in room.
func (s *Snapshot) readFileTiles(ctx context.Context, f File, first int64, room [][]byte) ([][]byte, error) {
	count := int(min(stepBytes/fileTileBytes, (f.Size-1)/fileTileBytes+1-first))
	refs, wanted, tiles := make([]TileRef, count), make([]int, count), make([][]byte, count)
	copy(tiles, room)
	for i := range count {
		refs[i], wanted[i] = TileRef{f.tiles, int32(first) + int32(i)}, i
	}
	if err := cmp.Or(ctx.Err(), s.readTiles(ctx, refs, wanted, tiles)); err != nil {
		return nil, err
	}
	for i, tile := range tiles {
		if int64(len(tile)-parcelHeader) != min(fileTileBytes, f.Size-(first+int64(i))*fileTileBytes) {
			return nil, s.damaged(refs[i], catalog.ErrMalformed)
		}
	}
	return tiles, nil
}
