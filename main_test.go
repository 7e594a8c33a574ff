package semel_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) {
	if orders := os.Getenv(asExecutor); orders != "" {
		if err := beExecutor(orders); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	teststack.Main(m)
}
