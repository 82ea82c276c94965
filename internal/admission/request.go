package admission

import "context"

// A call's request is counted before it is read. The memory for reading and parsing it is taken in one step, and
// handed on to the plan, so that calls do not fill the budget with requests that they cannot get on with.

const (
	// textCopies counts the text as it was received, and the two copies that parsing makes.
	textCopies = 3
	// itemBytes is what parsing spends on a number or a name in a list, or on a cell of a table.
	itemBytes = 32
	// usualGrowth is the usual memory for each byte of a request that lists points, copies and items together.
	usualGrowth = 7
)

// Expect waits for the memory to read and parse a request of so many bytes. It may be called again with more.
func (a *Account) Expect(ctx context.Context, length int) error {
	if a == nil {
		return nil
	}
	return a.holdRequest(ctx, max(textCopies*int64(length), min(usualGrowth*int64(length), a.Limit())), 0)
}

// Received corrects what Expect has guessed, now that the text is known. About half of that memory is still
// needed after parsing.
func (a *Account) Received(ctx context.Context, request []byte) error {
	if a == nil {
		return nil
	}
	var bytes int64
	if len(request) > Small/(textCopies+itemBytes) {
		bytes = textCopies*int64(len(request)) + itemBytes*countItems(request)
	}
	return a.holdRequest(ctx, bytes, bytes/2)
}

func (a *Account) holdRequest(ctx context.Context, bytes, lasting int64) error {
	h := a.request.Load()
	if h == nil && bytes <= Small {
		return nil
	} else if h == nil {
		h = &Hold{account: a}
		a.request.Store(h)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	err := h.resize(ctx, bytes)
	if err == nil {
		h.needed = lasting
	}
	return err
}

// TakeRequest returns the hold that a plan grows in. That is the context's own, if With has given it one. Otherwise the
// call's first plan gets the hold of the request, and later plans get a new one.
func TakeRequest(ctx context.Context) *Hold {
	if h, ok := ctx.Value(holdKey{}).(*Hold); ok {
		return h
	}
	if a := Of(ctx); a != nil {
		if h := a.request.Swap(nil); h != nil {
			return h
		}
	}
	return NewHold(ctx)
}

// countItems counts the separators of JSON, and of the CSV or WKT that it may quote.
func countItems(text []byte) (items int64) {
	var last byte
	for _, next := range text {
		switch next {
		case ',', '{', ';', '|', '\\':
			items++
		case ' ':
			if '0' <= last && last <= '9' {
				items++
			}
		}
		last = next
	}
	return items
}
