package executor

import (
	"context"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
)

// AdmitMinted is [Executor.Admit] for an intent whose id a door has made up. See [rules.Admit.Minted].
func (e *Executor) AdmitMinted(ctx context.Context, agent string, s intent.Submission, repeatWithin time.Duration) (rules.Admission, error) {
	admit, span := e.admission(ctx, agent, s)
	admit.Minted(repeatWithin)
	answer, err := e.ask(ctx, admit, admit.Slot, 1+int64(len(s.Raw))/askingUnit)
	admitted(span, answer)
	admission, _ := answer.(rules.Admission)
	return admission, err
}
