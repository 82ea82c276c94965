package request

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"isotach/fault"
)

// This file fills any kind of request key by key, so that an error can name its key.

// keyIndex maps each key of a kind of request to the index of its field.
type keyIndex map[string]int

func keysOf(request reflect.Type) keyIndex {
	keys := keyIndex{}
	for member := range request.Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" && name != "-" {
			keys[name] = member.Index[0]
		}
	}
	return keys
}

// target returns a pointer to the field that holds key.
func (k keyIndex) target(request any, key string) (any, error) {
	index, ok := k[key]
	if !ok {
		return nil, fault.Invalid.Keyf(key, "not a key of this request; the keys are %s", strings.Join(slices.Sorted(maps.Keys(k)), ", "))
	}
	return reflect.ValueOf(request).Elem().Field(index).Addr().Interface(), nil
}

// SetKeys fills a StationRequest or a FileRequest from a JSON object. Null counts as left out.
func SetKeys(request any, object []byte) error {
	keys, err := membersOf(object)
	if err != nil {
		return fault.Invalid.Errorf("a request is a JSON object: %w", plainJSONError(err))
	}
	maps.DeleteFunc(keys, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return setKeys(request, keys, func(target any, value json.RawMessage) error { return json.Unmarshal(value, target) })
}

// SetKeysFromText is SetKeys for values as flags and URL parameters give them.
func SetKeysFromText(request any, keys map[string][]string) error {
	return setKeys(request, keys, setFromText)
}

func setKeys[V any](request any, keys map[string]V, set func(target any, value V) error) error {
	known := keysOf(reflect.TypeOf(request).Elem())
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		target, err := known.target(request, key)
		if err != nil {
			return err
		}
		if err := set(target, keys[key]); err != nil {
			return fault.Blame(key, plainJSONError(err))
		}
	}
	return nil
}

// decodeStrictly is json.Unmarshal for objects in which an unknown key is a mistake.
func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// plainJSONError words a type mismatch without the names of Go types.
func plainJSONError(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok || fault.KindOf(err) != fault.Internal {
		return err
	}
	wanted := "an object"
	switch mismatch.Type.Kind() {
	case reflect.String:
		wanted = "text"
	case reflect.Int, reflect.Int64:
		wanted = "a whole number"
	case reflect.Float64:
		wanted = "a number"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = "a list"
	}
	return fault.Invalid.Errorf("expected %s, found %s", wanted, mismatch.Value)
}
