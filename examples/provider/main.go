// Provider is a stand-in for a payment API, on loopback, for trying the
// examples. It prints its URL. It loses its first reply for order 1042, and
// never answers its first request for order 7007, although it refunds both.
// It refuses its first request for order 9999.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
)

func main() {
	port := flag.Int("port", 0, "the port to listen on (default: a free one)")
	flag.Parse()
	provider, err := faulty.Start(faulty.Options{KeepsKeys: 24 * time.Hour, Port: *port})
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()
	provider.Script("1042", faulty.LoseReply)
	provider.Script("7007", faulty.HangAfter)
	provider.Script("9999", faulty.Refuse(http.StatusUnprocessableEntity))
	fmt.Printf("export PAY_URL=%s\n", provider.URL())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
	fmt.Printf("order 1042: requests %d, refunds %d\n", len(provider.Requests("1042")), provider.Effects("1042"))
}
