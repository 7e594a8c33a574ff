package semel

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/intake"
)

// A Sender says in whose name [PublishTx] writes.
type Sender struct {
	// Agent is the name under which the intent is recorded. It is required.
	Agent string
	// Namespace is the schema that has the function publish. The default is "semel".
	Namespace string
}

// PublishTx writes an intent or a plan in the application's own transaction. It
// is submitted if and only if that commits: by the executors if this is their
// database, and else by `semel relay`. The transaction's role must own the
// schema, or have been granted the agent.
//
// The outcome comes as an event, a conflict too. To wait for it, pass the same
// intent to [Client.Do] after the commit.
//
// What cannot be read is refused before the transaction is touched. An error
// from the database aborts the transaction, like that of any statement.
func PublishTx[S intent.Intent | intent.Plan](ctx context.Context, tx pgx.Tx, from Sender, submission S) error {
	namespace, err := checkSender(from.Agent, from.Namespace)
	if err != nil {
		return err
	}
	encoded, err := encodeSubmission(submission)
	if err != nil {
		return err
	}
	function := pgx.Identifier{namespace, "publish"}.Sanitize()
	_, err = tx.Exec(ctx, "SELECT "+function+"($1::text, $2::text)", from.Agent, string(encoded.Raw))
	if intake.Missing(err) {
		return fmt.Errorf("%w; run `semel migrate` on Semel's own database, or `semel relay --install` on another", err)
	} else if err != nil {
		return fmt.Errorf("publishing %q: %w", encoded.ID(), err)
	}
	return nil
}
