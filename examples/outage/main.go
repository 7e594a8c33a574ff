// Outage is the stand-in provider of docs/tutorial-on-call.md. It fails every
// request until you press Enter, and then writes its payouts to payouts.csv.
// When you press Enter again, it counts what it has paid, and exits.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
)

// port is the one that semel.yaml in this folder names.
const port = 18491

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	provider, err := faulty.Start(faulty.Options{KeepsKeys: 24 * time.Hour, Port: port})
	if err != nil {
		return err
	}
	defer provider.Close()
	keyboard := bufio.NewScanner(os.Stdin)

	// A 429 proves that nothing was paid. A 503 does not: two of these three are paid.
	paidAnyway := faulty.AnswerAfter(http.StatusServiceUnavailable, "try again later")
	notPaid := faulty.RefuseWith(http.StatusServiceUnavailable, "try again later", nil)
	provider.Always("", faulty.Refuse(http.StatusTooManyRequests))
	provider.Script("1", paidAnyway)
	provider.Script("21", paidAnyway)
	provider.Script("22", notPaid)
	fmt.Println("The provider is failing. Press Enter to end the outage.")
	keyboard.Scan()

	provider.Always("", faulty.Succeed)
	if err := exportPayouts(provider.Ledger()); err != nil {
		return err
	}
	fmt.Println("The provider is back, and has written payouts.csv. Press Enter to stop it.")
	keyboard.Scan()

	payments := provider.Ledger()
	orders := map[string]bool{}
	for _, payment := range payments {
		orders[payment.Order] = true
	}
	fmt.Printf("It made %d payments, for %d different orders.\n", len(payments), len(orders))
	return nil
}

// exportPayouts knows a payout by its key, which is the header X-Ref. Refunds send none.
func exportPayouts(payments []faulty.Effect) error {
	export := "payout_id,your_ref,amount\n"
	for _, payment := range payments {
		if payment.Key != "" {
			export += fmt.Sprintf("%s,%s,%d\n", payment.ID, payment.Key, payment.Amount)
		}
	}
	return os.WriteFile("payouts.csv", []byte(export), 0o600)
}
