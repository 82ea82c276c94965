// Command link makes a server on loopback seem far away. Unlike Toxiproxy, it limits the bandwidth of all connections together.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const packetBytes = 64 << 10

func main() {
	to := flag.String("to", "", "the server's address")
	trip := flag.Duration("trip", 30*time.Millisecond, "the time there and back")
	bandwidth := flag.Float64("bandwidth", 100e6, "bytes a second, in each direction")
	flag.Parse()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	up, down := rate.NewLimiter(rate.Limit(*bandwidth), 8*packetBytes), rate.NewLimiter(rate.Limit(*bandwidth), 8*packetBytes)
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer client.Close()
			server, err := net.Dial("tcp", *to)
			if err != nil {
				return
			}
			defer server.Close()
			var both sync.WaitGroup
			both.Go(func() { carry(client, server, up, *trip/2) })
			carry(server, client, down, *trip/2)
			both.Wait()
		}()
	}
}

type packet struct {
	data    *[packetBytes]byte
	length  int
	arrives time.Time
}

var buffers = sync.Pool{New: func() any { return new([packetBytes]byte) }}

func carry(from, to net.Conn, bandwidth *rate.Limiter, delay time.Duration) {
	underWay := make(chan packet, 256)
	go func() {
		defer close(underWay)
		for {
			data := buffers.Get().(*[packetBytes]byte)
			length, err := from.Read(data[:])
			if err != nil || bandwidth.WaitN(context.Background(), length) != nil {
				return
			}
			underWay <- packet{data, length, time.Now().Add(delay)}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.arrives))
		if _, err := to.Write(p.data[:p.length]); err != nil {
			_ = from.Close()
		}
		buffers.Put(p.data)
	}
	_ = to.(*net.TCPConn).CloseWrite()
}
