// Command load is the benchmark's HTTP clients. Each keeps a connection to a server on loopback and asks
// for the paths of standard input in turn, each when the last has been answered. It prints its counts as JSON.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	longestRun = time.Minute
	patience   = time.Minute
)

func main() {
	clients := flag.Int("clients", 1, "how many ask at once")
	duration := flag.Duration("for", time.Second, "how long they start new requests")
	flag.Parse()
	text, err := io.ReadAll(os.Stdin)
	paths, servers := strings.Fields(string(text)), flag.Args()
	if err != nil || len(paths) == 0 || len(servers) == 0 || *duration > longestRun {
		log.Fatal("usage: load [-clients N] [-for 1m at most] http://127.0.0.1:PORT/PREFIX... < paths")
	}

	var answered, failed, next atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for i := range *clients {
		// Clients are dealt out evenly, as a balancer would.
		server := servers[i%len(servers)]
		address, err := url.Parse(server)
		if err != nil || address.Hostname() != "127.0.0.1" {
			log.Fatalf("%s is not on loopback", server)
		}
		group.Go(func() {
			client := fasthttp.HostClient{Addr: address.Host, ReadTimeout: patience, MaxIdemponentCallAttempts: 1}
			var request fasthttp.Request
			var response fasthttp.Response
			for time.Since(start) < *duration {
				request.SetRequestURI(server + paths[next.Add(1)%int64(len(paths))])
				if client.Do(&request, &response) == nil && response.StatusCode() == fasthttp.StatusOK {
					answered.Add(1)
				} else {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	counts := map[string]any{"answered": answered.Load(), "failed": failed.Load(), "seconds": time.Since(start).Seconds()}
	if err := json.NewEncoder(os.Stdout).Encode(counts); err != nil {
		log.Fatal(err)
	}
}
