// Package eccodes calls ECMWF's ecCodes, which it loads at run time.
//
// ecCodes can crash or hang on damaged input, so only worker processes use this package, and from
// one goroutine at a time.
package eccodes

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

var c struct {
	defaultContext    func() uintptr
	setLoggingProc    func(context, callback uintptr)
	errorMessage      func(code int32) string
	gaussianLatitudes func(n int, latitudes []float64) int32
	fromMessage       func(context uintptr, data []byte, size int) uintptr
	fromSample        func(context uintptr, name string) uintptr
	clone             func(handle uintptr) uintptr
	delete            func(handle uintptr) int32
	getMessage        func(handle uintptr, data **byte, size *int) int32
	getSize           func(handle uintptr, key string, size *int) int32
	getLongs          func(handle uintptr, key string, values []int, size *int) int32
	getLong           func(handle uintptr, key string, value *int) int32
	getDouble         func(handle uintptr, key string, value *float64) int32
	getDoubles        func(handle uintptr, key string, values []float64, size *int) int32
	getString         func(handle uintptr, key string, value []byte, size *int) int32
	setLong           func(handle uintptr, key string, value int) int32
	setDouble         func(handle uintptr, key string, value float64) int32
	setDoubles        func(handle uintptr, key string, values []float64, size int) int32
	setString         func(handle uintptr, key, value string, size *int) int32
}

// complaint is the first error that ecCodes logged about the current message. It says more than
// the codes that its functions return.
var complaint string

// Load finds and loads the library, once. Nothing else in the package works before it has succeeded.
var Load = sync.OnceValue(func() error {
	library, err := open()
	if err != nil {
		return err
	}
	for name, function := range map[string]any{
		"codes_context_get_default":          &c.defaultContext,
		"codes_context_set_logging_proc":     &c.setLoggingProc,
		"codes_get_error_message":            &c.errorMessage,
		"codes_get_gaussian_latitudes":       &c.gaussianLatitudes,
		"codes_handle_new_from_message":      &c.fromMessage,
		"codes_grib_handle_new_from_samples": &c.fromSample,
		"codes_handle_clone":                 &c.clone,
		"codes_handle_delete":                &c.delete,
		"codes_get_message":                  &c.getMessage,
		"codes_get_size":                     &c.getSize,
		"codes_get_long_array":               &c.getLongs,
		"codes_get_long":                     &c.getLong,
		"codes_get_double":                   &c.getDouble,
		"codes_get_double_array":             &c.getDoubles,
		"codes_get_string":                   &c.getString,
		"codes_set_long":                     &c.setLong,
		"codes_set_double":                   &c.setDouble,
		"codes_set_double_array":             &c.setDoubles,
		"codes_set_string":                   &c.setString,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	c.setLoggingProc(c.defaultContext(), purego.NewCallback(log))
	return nil
})

func log(_ uintptr, level int32, message *byte) {
	const logError, logFatal = 2, 3
	if (level == logError || level == logFatal) && complaint == "" {
		complaint = strings.TrimSpace(unix.BytePtrToString(message))
	}
}

func failure(doing string, code int32) error {
	if code == 0 {
		return nil
	}
	return complain(fmt.Sprintf("ecCodes cannot %s: %s", doing, c.errorMessage(code)))
}

func complain(text string) error {
	if complaint != "" {
		text += " (" + complaint + ")"
	}
	return errors.New(text)
}

// GaussianLatitudes returns, from north to south, the latitudes of a grid with n of them in each hemisphere.
func GaussianLatitudes(n int) ([]float64, error) {
	latitudes := make([]float64, 2*n)
	return latitudes, failure("compute Gaussian latitudes", c.gaussianLatitudes(n, latitudes))
}

// Open parses one message, which must stay unchanged until Close.
func Open(data []byte) (*Message, error) {
	complaint = ""
	var pinned runtime.Pinner
	pinned.Pin(&data[0])
	m, err := wrap(c.fromMessage(0, data, len(data)))
	if err != nil {
		pinned.Unpin()
		return nil, err
	}
	m.release = pinned.Unpin
	return m, nil
}

// Sample returns one of ecCodes' templates for new messages, such as "GRIB2".
func Sample(name string) (*Message, error) { return wrap(c.fromSample(0, name)) }

func wrap(handle uintptr) (*Message, error) {
	if handle == 0 {
		return nil, complain("ecCodes cannot parse it")
	}
	return &Message{handle: handle}, nil
}
