// Package gds speaks the data service of MICAPS4 over HTTP, for the view of package micaps. docs/micaps.md describes it.
package gds

import (
	"bytes"
	"context"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/micaps"
	"isotach/query"
	"isotach/store"
)

// These number the fields of the protocol's messages. Every message has the first two, and one or two of its own.
const (
	errorCodeField protowire.Number = iota + 1
	errorMessageField
	firstField
	secondField
)

// notFound is the only error code that clients know. Any other failure is an HTTP status.
const notFound = 1

// maxFileBytes leaves room for the rest of a message within protobuf's limit.
const maxFileBytes = math.MaxInt32 - 1024

// Mount adds /DataService to a router.
func Mount(router fiber.Router, st *store.Store, engine *query.Engine) {
	view := micaps.NewView(st, engine)
	router.Get("/DataService", func(c *fiber.Ctx) error {
		// Fiber's strings are only valid until the handler returns, and a file is read after that.
		parameter := func(name string) string { return strings.Clone(c.Query(name)) }
		c.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
		r := request{c, c.UserContext(), view, parameter("directory"), parameter("fileName"), parameter("filter")}
		err := r.answer(parameter("requestType"))
		if fault.KindOf(err) == fault.NotFound {
			return c.Send(appendText(appendNumber(nil, errorCodeField, notFound), errorMessageField, err.Error()))
		}
		return err
	})
}

type request struct {
	reply                *fiber.Ctx
	ctx                  context.Context
	view                 *micaps.View
	folder, name, filter string
}

func (r request) answer(kind string) error {
	switch kind {
	case "getFileList":
		return r.list()
	case "getLatestDataName":
		f, err := r.view.Latest(r.ctx, r.folder, r.filter)
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
		return r.reply.Send(appendText(nil, firstField, f.Name))
	case "getData":
		f, err := r.view.Find(r.ctx, r.folder, r.name)
		if err != nil {
			return err
		}
		return r.sendFile(nil, firstField, f)
	case "getLatestData":
		f, err := r.view.Latest(r.ctx, r.folder, r.filter)
		if err != nil {
			return err
		}
		return r.sendFile(appendText(nil, firstField, f.Name), secondField, f)
	case "getFileInfo":
		return r.info()
	}
	return fault.Invalid.Keyf("requestType", "%.40q is not one of getData, getFileList, getLatestDataName, getLatestData and getFileInfo", kind)
}

func (r request) list() error {
	listing, err := r.view.List(r.ctx, r.folder)
	if err != nil {
		return err
	}
	const keyField, valueField = 1, 2 // of an entry in a map
	var message, pair []byte
	for _, entry := range listing {
		value := "D"
		if !entry.IsFolder {
			value = strconv.FormatInt(entry.Size, 10)
		}
		pair = appendText(appendText(pair[:0], keyField, entry.Name), valueField, value)
		message = protowire.AppendBytes(protowire.AppendTag(message, firstField, protowire.BytesType), pair)
	}
	r.reply.Response().SetBodyRaw(message)
	return nil
}

// info answers getFileInfo with the size of a file. For a folder, it sends an empty message.
func (r request) info() error {
	f, err := r.view.Find(r.ctx, r.folder, r.name)
	if fault.KindOf(err) == fault.NotFound {
		if listing, listErr := r.view.List(r.ctx, r.folder+"/"+r.name); len(listing) > 0 || listErr != nil {
			return listErr
		}
	}
	if err != nil {
		return err
	}
	return r.reply.Send(appendNumber(appendNumber(nil, firstField, 1), secondField, uint64(f.Size)))
}

// sendFile streams the file as the last field. If reading fails part way, the answer falls short of its length.
func (r request) sendFile(head []byte, number protowire.Number, f micaps.File) error {
	if f.Size > maxFileBytes {
		return fault.TooLarge.Errorf("%s/%s has %d bytes, and this protocol carries less than 2 GiB", f.Folder, f.Name, f.Size)
	}
	release, err := admission.Reserve(r.ctx, f.Memory)
	if err != nil {
		return err
	}
	size, content, err := f.Open(r.ctx)
	if err != nil {
		release()
		return err
	}
	head = protowire.AppendVarint(protowire.AppendTag(head, number, protowire.BytesType), uint64(size))
	r.reply.Response().SetBodyStream(body{io.MultiReader(bytes.NewReader(head), content), release}, len(head)+int(size))
	return nil
}

// body releases the memory of a file when the server closes it, which it does however the answer ends.
type body struct {
	io.Reader
	release func()
}

func (b body) Close() error {
	b.release()
	return nil
}

func appendText(message []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(message, number, protowire.BytesType), strings.ToValidUTF8(text, "?"))
}

func appendNumber(message []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), value)
}
