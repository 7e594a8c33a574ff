package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
)

const (
	createReturns = `CREATE TABLE IF NOT EXISTS returns (order_id text PRIMARY KEY, amount bigint NOT NULL)`
	insertReturn  = `INSERT INTO returns VALUES ($1, $2) ON CONFLICT DO NOTHING`
	selectReturn  = `SELECT amount FROM returns WHERE order_id = $1`
)

var (
	orderNumber    = regexp.MustCompile(`^[0-9]{1,20}$`)
	errOtherAmount = errors.New("this order has been returned already, for another amount")
)

type desk struct {
	pool     *pgxpool.Pool
	executor *semel.Executor
	sender   semel.Sender
	log      zerolog.Logger
}

func (d *desk) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /returns/{order}", d.put)
	mux.HandleFunc("GET /returns/{order}", d.get)
	return mux
}

// refundIntent gives the same intent for the same row, so its id need not be stored.
func refundIntent(args refundArgs) intent.Intent {
	encoded, _ := json.Marshal(args) // a string and a number always encode
	return intent.Intent{ID: "refund-order:" + args.Order, Tool: "refund", Args: encoded}
}

// record commits the return and its intent together: a crash leaves both or neither.
func (d *desk) record(ctx context.Context, args refundArgs) error {
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		inserted, err := tx.Exec(ctx, insertReturn, args.Order, args.Amount)
		if err != nil {
			return err
		}
		if inserted.RowsAffected() == 1 {
			return semel.PublishTx(ctx, tx, d.sender, refundIntent(args))
		}
		var stored int64
		if err := tx.QueryRow(ctx, selectReturn, args.Order).Scan(&stored); err != nil {
			return err
		}
		if stored != args.Amount {
			return errOtherAmount
		}
		return nil
	})
}

func (d *desk) put(w http.ResponseWriter, r *http.Request) {
	amount, err := strconv.ParseInt(r.URL.Query().Get("amount"), 10, 64)
	args := refundArgs{Order: r.PathValue("order"), Amount: amount}
	if err != nil || args.Validate() != nil {
		http.Error(w, "give an order's number and its cents, as in /returns/1042?amount=1500", http.StatusBadRequest)
		return
	}
	switch err := d.record(r.Context(), args); {
	case errors.Is(err, errOtherAmount):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		d.unavailable(w, err)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// get answers with the refund's view. Sending the same intent again only asks how it stands.
func (d *desk) get(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	args := refundArgs{Order: r.PathValue("order")}
	err := pgx.ErrNoRows
	if orderNumber.MatchString(args.Order) {
		err = d.pool.QueryRow(ctx, selectReturn, args.Order).Scan(&args.Amount)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		http.Error(w, "this order has not been returned", http.StatusNotFound)
		return
	} else if err != nil {
		d.unavailable(w, err)
		return
	}
	view, err := d.executor.Do(ctx, d.sender.Agent, refundIntent(args))
	if view == nil { // with a view, the error says only that the wait ran out
		d.unavailable(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(view)
}

func (d *desk) unavailable(w http.ResponseWriter, err error) {
	d.log.Error().Err(err).Msg("a request failed")
	http.Error(w, "no answer could be had; send the same request again", http.StatusServiceUnavailable)
}
