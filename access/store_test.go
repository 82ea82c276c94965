package access_test

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/access"
	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

// callWith calls a method with a dataset's name for its first text, and zero for the rest. It returns the first
// error that the method gives or yields, and whether it takes a name at all.
func callWith(ctx context.Context, st *store.Store, method reflect.Method, dataset string) (named bool, err error) {
	var arguments []reflect.Value
	for kind := range method.Type.Ins() {
		switch value := reflect.Zero(kind); {
		case kind == reflect.TypeFor[*store.Store]():
			arguments = append(arguments, reflect.ValueOf(st))
		case kind == reflect.TypeFor[context.Context]():
			arguments = append(arguments, reflect.ValueOf(ctx))
		case kind.Kind() == reflect.String && !named:
			arguments, named = append(arguments, reflect.ValueOf(dataset)), true
		case kind.Kind() == reflect.Slice:
			arguments = append(arguments, reflect.MakeSlice(kind, 1, 1))
		default:
			arguments = append(arguments, value)
		}
	}
	if !named {
		return false, nil
	}
	results := method.Func.Call(arguments)
	last := results[len(results)-1]
	if last.Kind() == reflect.Func {
		for _, last = range last.Seq2() {
			break
		}
	}
	err, _ = last.Interface().(error)
	return true, err
}

// A method that is added to the store is held to this too.
func TestEveryMethodOfTheStoreChecksItsCaller(t *testing.T) {
	st := storetest.Open(t)
	for _, name := range []string{"hidden", "shown"} {
		storetest.Write(t, st, name, store.WriteOptions{}, storetest.Sample(storetest.Grid(t, 2, 2), storetest.Surface("t2m", "K"), field.Key{}, 0))
	}
	ctx, cancel := context.WithTimeout(access.With(t.Context(), access.NewCaller("reader", access.Rights{Read: []string{"show*"}})), time.Minute)
	defer cancel()
	reading, checked := []string{"Snapshot", "SnapshotAt", "Tagged", "Tags", "Check", "Watch", "Follow"}, 0
	for method := range reflect.TypeFor[*store.Store]().Methods() {
		refused := []string{"hidden", "absent"}
		if !slices.Contains(reading, method.Name) {
			refused = append(refused, "shown")
		}
		for _, dataset := range refused {
			if named, err := callWith(ctx, st, method, dataset); named {
				assert.Equal(t, fault.Forbidden, fault.KindOf(err), "%s of %s: %v", method.Name, dataset, err)
				checked++
			}
		}
	}
	assert.Greater(t, checked, 30)

	names, err := st.Datasets(ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"shown"}, names)
	_, err = st.Snapshot(ctx, "show", 0)
	require.ErrorContains(t, err, "shown")
	assert.NotContains(t, err.Error(), "hidden")
}
