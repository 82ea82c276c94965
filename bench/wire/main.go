// Command wire is the benchmark's physical limit: a Flight server that does no work. It answers the
// ticket {"values": N} with N float32 values from a prebuilt batch, by the transport that Isotach uses.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"

	"isotach/flight/transport"
)

type server struct {
	flight.BaseFlightServer
	values []float32 // one full batch
}

func (s *server) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	var request struct{ Values int }
	if err := json.Unmarshal(ticket.GetTicket(), &request); err != nil {
		return err
	}
	shape := arrow.NewMetadata([]string{"isotach:shape"}, []string{strconv.Itoa(request.Values)})
	schema := arrow.NewSchema([]arrow.Field{{Name: "values", Type: arrow.PrimitiveTypes.Float32}}, &shape)
	return transport.Stream(stream, schema, func(emit func(arrow.RecordBatch) error) error {
		var batch arrow.RecordBatch
		size := len(s.values)
		if request.Values < 6*size { // a short answer arrives sooner in smaller batches
			size = max(1, size/2)
		}
		for left := request.Values; left > 0; left -= size {
			if batch == nil || left < size {
				batch = s.batch(schema, min(left, size))
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	})
}

// batch wraps the first of the prebuilt values.
func (s *server) batch(schema *arrow.Schema, rows int) arrow.RecordBatch {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(s.values[:rows]))}
	column := array.NewFloat32Data(array.NewData(arrow.PrimitiveTypes.Float32, rows, buffers, nil, 0, 0))
	return array.NewRecordBatch(schema, []arrow.Array{column}, int64(rows))
}

func main() {
	address := flag.String("listen", "127.0.0.1:0", "address to listen on")
	batchKiB := flag.Int("batch", 1024, "size of a long answer's batches in KiB")
	flag.Parse()

	values := make([]float32, max(1, *batchKiB<<10/arrow.Float32SizeBytes))
	for i := range values {
		values[i] = rand.Float32()
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	rpc := grpc.NewServer(transport.ServerOptions()...)
	flight.RegisterFlightServiceServer(rpc, &server{values: values})
	fmt.Printf("grpc://%s\n", listener.Addr())
	log.Fatal(rpc.Serve(listener))
}
