package semeltest_test

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }
