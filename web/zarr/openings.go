package zarr

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofiber/fiber/v2"

	"isotach/access"
	"isotach/internal/memo"
)

// The key of a chunk holds nothing but its position, and positions shift when a run expires. So a gateway remembers at
// which commit each reader opened an address. Zarr has several ways to spell a key, and a reader's openings at different
// commits are each told to use another.

// keyEncoding is an index into keyEncodings.
type keyEncoding int

// keyEncodings has three of Zarr's four spellings. The fourth, 1/2, would be the same as the third for an array of one
// dimension.
var keyEncodings = [...]struct{ name, separator string }{{"default", "/"}, {"default", "."}, {"v2", "."}}

// parseChunkKey reads keys such as c/1/2, c.1.2 and 1.2.
func parseChunkKey(key string) (index []int, encoding keyEncoding, ok bool) {
	switch {
	case strings.HasPrefix(key, "c/"):
		key = key[2:]
	case strings.HasPrefix(key, "c."):
		key, encoding = key[2:], 1
	default:
		encoding = 2
	}
	for part := range strings.SplitSeq(key, keyEncodings[encoding].separator) {
		position, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, 0, false
		}
		index = append(index, int(position))
	}
	return index, encoding, true
}

// reader identifies a client by its token and its machine, together with the Zarr address that it reads.
type reader struct{ token, machine, address string }

func readerOf(c *fiber.Ctx, a *address) reader {
	return reader{access.CallerOf(c.UserContext()).Name(), c.Context().RemoteIP().String() + " " + c.Get(fiber.HeaderXForwardedFor), a.pinnedAt(0)}
}

type opening struct {
	commit   int64
	encoding keyEncoding
}

// openings is safe for concurrent use.
type openings struct {
	mutex sync.Mutex
	// known has a list of openings for each reader, which starts with the one that was used last.
	known *memo.Cache
}

func newOpenings() *openings { return &openings{known: memo.New(8 << 20)} }

// open returns the encoding in which a reader is to ask for the chunks of a commit.
func (o *openings) open(r reader, commit int64) keyEncoding {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	list, _ := memo.Get[[]opening](o.known, r)
	i := slices.IndexFunc(list, func(known opening) bool { return known.commit == commit })
	if i < 0 {
		if len(list) < len(keyEncodings) {
			list = append(list, opening{encoding: keyEncoding(len(list))})
		}
		i = len(list) - 1
		list[i].commit = commit
	}
	return o.use(r, list, i).encoding
}

// commitOf returns the commit whose chunks a reader asks for in an encoding, or 0 if it has opened none.
func (o *openings) commitOf(r reader, encoding keyEncoding) int64 {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	list, _ := memo.Get[[]opening](o.known, r)
	if i := slices.IndexFunc(list, func(known opening) bool { return known.encoding == encoding }); i >= 0 {
		return o.use(r, list, i).commit
	}
	return 0
}

func (o *openings) use(r reader, list []opening, i int) opening {
	used := list[i]
	o.known.Put(r, slices.Insert(slices.Delete(list, i, i+1), 0, used), len(r.token)+len(r.machine)+len(r.address))
	return used
}
