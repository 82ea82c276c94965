// Package zarr serves a dataset as a read-only Zarr 3 group. Each chunk is a request to the engine.
// docs/zarr.md describes it.
package zarr

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/valyala/fasthttp"

	"isotach/access"
	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/memo"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
)

const metadataFile = "zarr.json"

type service struct {
	store    *store.Store
	engine   *query.Engine
	openings *openings
}

// Mount serves /zarr/NAME and all below it.
func Mount(router fiber.Router, st *store.Store, engine *query.Engine) {
	s := &service{store: st, engine: engine, openings: newOpenings()}
	router.Get("/zarr/:dataset/*", func(c *fiber.Ctx) error {
		err := s.answer(c)
		if err != nil { // Zarr clients show the status line of an error, and not its body
			c.Response().Header.SetStatusMessage(fmt.Appendf(nil, "%+.300q", strings.ReplaceAll(err.Error(), `"`, "'")))
		}
		return err
	})
}

func (s *service) answer(c *fiber.Ctx) error {
	a, err := parseAddress(c.Params("dataset"), c.Params("*"))
	if err != nil {
		return err
	}
	if err := access.CheckRead(c.UserContext(), a.dataset); err != nil {
		return err
	}
	c.Set(fiber.HeaderCacheControl, "no-store")
	if index, encoding, isChunk := parseChunkKey(a.file); isChunk && a.array != "" {
		return s.sendChunk(c, a, index, encoding)
	}
	if a.file != "" && a.file != metadataFile {
		return fault.NotFound.Errorf("there is no %s: this is Zarr 3, which starts at %s", a.file, metadataFile)
	}
	g, err := s.group(c.UserContext(), a, 0)
	if err != nil {
		return err
	}
	one, err := g.find(a.array)
	if err != nil {
		return err
	}
	if a.file == "" {
		return sendListing(c, g, one)
	}
	d := dialect{plainCodec: "bytes", compressed: a.compressed}
	if earlyGDAL.MatchString(c.Get(fiber.HeaderUserAgent)) {
		d.plainCodec = "endian"
	}
	if !a.isPinned() {
		d.keys = s.openings.open(readerOf(c, a), g.commit)
	}
	var document object
	if one == nil {
		document = g.metadata(d)
	} else {
		document = one.metadata(d)
	}
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return sendRange(c.Type("json"), text)
}

// groupKey is the key of a group in the cache: its address, with the number of its commit.
type groupKey string

// group describes an address at a commit. 0 means the one that the address names, or else the newest.
func (s *service) group(ctx context.Context, a *address, commit int64) (*group, error) {
	at := cmp.Or(a.request.Snapshot...)
	if commit != 0 {
		at = request.Commits(commit)[0]
	}
	snapshot, err := s.store.SnapshotAt(ctx, a.dataset, string(at))
	if err != nil {
		return nil, err
	}
	key := groupKey(a.pinnedAt(snapshot.Commit()))
	if g, ok := memo.Get[*group](s.store.Memo(), key); ok {
		return g, nil
	}
	g, err := describe(ctx, s.engine, snapshot, a)
	if err == nil {
		s.store.Memo().Put(key, g, g.bytes())
	}
	return g, err
}

func (s *service) sendChunk(c *fiber.Ctx, a *address, index []int, encoding keyEncoding) error {
	ctx := c.UserContext()
	var commit int64
	if !a.isPinned() {
		if commit = s.openings.commitOf(readerOf(c, a), encoding); commit == 0 {
			return fault.Conflict.Errorf("this gateway does not know at which snapshot you opened %s: open it again, "+
				"or put /snapshot=NUMBER after its name, with the number from its attributes", a.dataset)
		}
	}
	g, err := s.group(ctx, a, commit)
	if err != nil {
		return neverAbsent(err)
	}
	one, err := g.find(a.array)
	if err != nil {
		return err
	}
	start, err := one.startOf(index)
	if err != nil {
		return err
	}
	release, err := admission.Reserve(ctx, 2*one.chunkBytes())
	if err != nil {
		return err
	}
	defer release()
	chunk, err := one.read(ctx, start)
	if err != nil {
		return neverAbsent(err)
	}
	if chunk == nil {
		return fault.NotFound.Errorf("no field is stored in this chunk")
	}
	if a.compressed {
		chunk = compressor.EncodeAll(chunk, nil)
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	return sendRange(c, chunk)
}

var compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)) // fails only for an unknown option

// neverAbsent keeps a client from taking a failure for a chunk without fields, which it would fill with NaN.
func neverAbsent(err error) error {
	if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Expired {
		return fault.Conflict.Errorf("what was opened is no longer stored, so open it again: %v", err)
	}
	return err
}

// sendRange sends the content, or the part that a Range header asks for. GDAL reads every file in ranges.
func sendRange(c *fiber.Ctx, content []byte) error {
	c.Set(fiber.HeaderAcceptRanges, "bytes")
	if first, last, err := fasthttp.ParseByteRange(c.Request().Header.Peek(fiber.HeaderRange), len(content)); err == nil {
		c.Status(fiber.StatusPartialContent).Response().Header.SetContentRange(first, last, len(content))
		content = content[first : last+1]
	}
	c.Response().SetBodyRaw(content)
	return nil
}

var listing = template.Must(template.New("").Parse(`<!doctype html>
<title>A Zarr 3 group</title>
{{range .}}<a href="{{.}}">{{.}}</a><br>
{{end}}`))

// sendListing lets clients that ignore consolidated metadata find the arrays.
func sendListing(c *fiber.Ctx, g *group, one *array) error {
	// Relative links need the path to end in a slash.
	if !strings.HasSuffix(c.Path(), "/") && c.Get("Sec-Fetch-Dest") == "document" {
		return c.Redirect("./" + path.Base(c.Path()) + "/")
	}
	links := []string{metadataFile}
	if one == nil {
		for _, name := range slices.Sorted(maps.Keys(g.arrays)) {
			links = append(links, url.PathEscape(name)+"/")
		}
	}
	return listing.Execute(c.Type("html", "utf-8"), links)
}
