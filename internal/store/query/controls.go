package query

import (
	"context"
	"encoding/json"
	"math/big"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

// maxAccounts is how many of a budget's accounts are shown.
const maxAccounts = 100

// StoppedAgents lists the agents that are stopped.
func (r *Reader) StoppedAgents(ctx context.Context) ([]*record.Agent, error) {
	return collect(ctx, r, ledger.ScanAgent, `SELECT facts FROM {schema}.agents WHERE stopped`)
}

// Budget says what is left in a budget's fullest accounts, or in the one that per names. It reads all of its accounts.
func (r *Reader) Budget(ctx context.Context, b *tool.Budget, per string) (intent.BudgetView, error) {
	most, _ := record.ParseAmount(b.Max) // The catalog has been checked.
	told := intent.BudgetView{Name: b.Name, Tools: b.Tools, Max: number(most), Window: view.Duration(b.Window), Over: "hold", Accounts: []intent.Account{}}
	if b.Refuse {
		told.Over = "refuse"
	}
	if err := checkNames("per", per); err != nil {
		return told, err
	}
	type account struct{ Per, Spent, Unsettled string }
	p := params{b.Name, b.Window.Seconds(), maxAccounts + 1}
	var named string
	if per != "" { // An account whose name was erased is still found by its hash.
		named = " AND (per = " + p.add(per) + " OR id = " + p.add([16]byte(record.AccountMark(b.Name, per))) + ")"
	}
	rows, err := collectWithin(ctx, r, scanWithin, pgx.RowToStructByPos[account], `
		SELECT per, spent::text, (SELECT coalesce(sum(amount), 0) FROM {schema}.spends WHERE account = id AND at = 'infinity')::text FROM (
			SELECT id, per, `+ledger.SpentSince+` AS spent FROM {schema}.accounts a, (SELECT now() - make_interval(secs => $2) AS since) w
			WHERE budget = $1`+named+` OFFSET 0) totals
		WHERE spent > 0 ORDER BY totals.spent DESC, per LIMIT $3`, p...)
	if len(rows) == 0 && (b.Per == nil) == (per == "") {
		rows = append(rows, account{per, "0", "0"})
	}
	told.More = len(rows) > maxAccounts
	for _, row := range rows[:min(len(rows), maxAccounts)] {
		spent, _ := new(big.Rat).SetString(row.Spent) // Both are sums of decimals.
		unsettled, _ := new(big.Rat).SetString(row.Unsettled)
		left := new(big.Rat)
		if most.Cmp(spent) > 0 {
			left.Sub(most, spent)
		}
		told.Accounts = append(told.Accounts, intent.Account{Per: row.Per, Spent: number(spent), Unsettled: number(unsettled), Left: number(left)})
	}
	return told, err
}

func number(amount *big.Rat) json.Number { return json.Number(record.FormatAmount(amount)) }
