package isotach_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach"
	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/query"
	"isotach/store"
	"isotach/tiling"
)

// This stores one small field in a new folder, and reads it as an array and as a table.
// With a URL such as grpc://127.0.0.1:8815, the same calls go to a gateway.
func ExampleOpen() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "weather"))
	defer os.RemoveAll(folder)
	client := must(isotach.Open(ctx, folder))
	defer client.Close()

	cells := must(grid.Rectilinear([]float64{51, 50}, []float64{10, 11, 12}))
	tiles := must(tiling.Encode(tiling.NewMap(2, 3), []float32{270, 271, 272, 273, 274, 275}, tiling.Hint{}))
	header := field.Header{
		Variable: field.Variable{Name: "t2m", Units: "K", LevelType: "height", SingleLevel: true, Statistic: field.Instant},
		Key:      field.Key{Run: field.TimeOf(must(field.ParseTime("2027-01-01"))), Member: field.NoMember},
	}
	write := must(client.Begin(ctx, "tiny", store.WriteOptions{}))
	check(write.Add(ctx, header, cells, tiles))
	fmt.Println("added:", must(write.Commit(ctx, store.SealAll, nil)).Added)

	asked := must(query.ParseRequest([]byte(`{"dataset": "tiny", "variables": "t2m", "lead": 0}`)))
	var array isotach.Array
	check(client.ReadArray(ctx, asked, &array))
	fmt.Println(array.Shape, array.Values)

	check(client.Read(ctx, asked, isotach.EachBatch(func(batch arrow.RecordBatch) error {
		fmt.Println("rows:", batch.NumRows())
		return nil
	})))
	// Output:
	// added: 1
	// [2 3] [270 271 272 273 274 275]
	// rows: 6
}

// A program that only reads should not create a store where a name is mistyped.
func ExampleOptions() {
	_, err := isotach.Options{MustExist: true}.Open(context.Background(), "no/such/store")
	fmt.Println(fault.KindOf(err))
	// Output: not_found
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
