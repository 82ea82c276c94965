package store

import (
	"context"
	"errors"

	"isotach/store/internal/catalog"
)

// documentWriter writes documents, or the tiles of a file, into an object of their own, which it makes when the first one comes.
type documentWriter struct {
	dataset
	next    Blob
	writer  ObjectWriter
	twinned bool
}

func (w *Write) newDocumentWriter() *documentWriter {
	return &documentWriter{dataset: w.dataset, next: Blob{Object: newObjectID(w.id)}}
}

// newCatalogueWriter writes each document twice. It keeps tile 0 for the commit, where a search of the objects finds it.
func (w *Write) newCatalogueWriter() *documentWriter {
	return &documentWriter{dataset: w.dataset, next: Blob{Object: newObjectID(w.id), First: 1}, twinned: true}
}

func (w *documentWriter) Write(ctx context.Context, kind catalog.Kind, walk func(*catalog.Coder)) (Blob, error) {
	var c catalog.Coder
	if walk(&c); c.Err != nil {
		return Blob{}, c.Err
	}
	a, err := w.appendixOf(ctx, kind, &c)
	if err != nil {
		return Blob{}, err
	} else if len(a) > 0 {
		a.code(&c)
	}
	document := catalog.Wrap(kind, c.Data)
	at, err := w.put(ctx, document)
	if err == nil && w.twinned {
		w.keepCopy(at, document)
	}
	return at, err
}

func (w *documentWriter) Shape() catalog.Shape { return w.store.shape }

// writeCommit writes the last document of a catalogue's writer.
func (w *documentWriter) writeCommit(ctx context.Context, m *commit) (Blob, error) {
	w.next.First = 0
	return w.Write(ctx, catalog.CommitDocument, m.code)
}

func (w *documentWriter) put(ctx context.Context, tile []byte) (at Blob, err error) {
	if w.writer == nil && w.twinned {
		w.writer, err = w.createTwins(ctx, w.next.Object)
	} else if w.writer == nil {
		w.writer, err = w.store.driver.Create(ctx, w.name, w.next.Object)
	}
	if err != nil {
		return Blob{}, err
	}
	at = w.next
	w.next = at.Skip(1)
	return at, w.writer.Put(ctx, at.First, tile)
}

func (w *documentWriter) close(ctx context.Context) error {
	writer := w.writer
	w.writer = nil
	return writer.Close(ctx)
}

// discard deletes what was written, and returns cause along with any failure to do so.
func (w *documentWriter) discard(ctx context.Context, cause error) error {
	if w.writer != nil {
		w.writer.Abandon()
		w.writer = nil
	}
	written := []ObjectID{w.next.Object}
	if w.twinned {
		written = append(written, w.next.Object.Twin())
	}
	if _, err := w.deleteObjects(ctx, written); err != nil {
		return errors.Join(cause, err)
	}
	return cause
}
