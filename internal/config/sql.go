package config

import (
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/internal/driver/sqltool"
	"github.com/semelhq/semel/tool"
)

var isolationLevels = map[string]pgx.TxIsoLevel{
	"read_committed": pgx.ReadCommitted, "repeatable_read": pgx.RepeatableRead, "serializable": pgx.Serializable,
}

func readSQLTool(d *draft, v value) tool.Driver {
	d.refuseWhatReceiptsReplace()
	if contract := &d.tool.Contract; contract.Effect != classifier.Read {
		contract.Lookup = receipt.Pace(contract.Timeout)
	}
	share := new(sqltool.Share)
	v.onClose(share.Close)
	s := v.section()
	defer s.done()
	book := &receipt.Book{Namespace: v.config.Namespace, Tool: d.tool.Name, ReadOnly: d.tool.Contract.Effect == classifier.Read, ReadsText: true}
	if isolation := s.get("isolation"); isolation.given() {
		book.Isolation = isolationLevels[isolation.oneOf("read_committed", "repeatable_read", "serializable")]
	}
	readSQLDatabase(s.get("database"), book, share)
	if account := d.own.get("account").name(""); account != "" {
		book.Database = "account " + account
	}

	driver := &sqltool.Driver{Rows: s.get("rows").integer(sqltool.AnyRows, 0, math.MaxInt32), Book: book, Reader: d.reader}
	for _, item := range s.get("params").items() {
		driver.Params = append(driver.Params, item.required("give an expression, such as args.id").expression(requestScope))
	}
	if query := s.get("query").required("give one statement, with $1, $2 and so on for its params"); query.given() {
		driver.Query, driver.WrittenQuery = query.text(""), query.node.text
		if err := sqltool.CheckQuery(driver.Query, len(driver.Params)); err != nil {
			query.fail("%v", err)
		}
	}
	return driver
}

func (d *draft) refuseWhatReceiptsReplace() {
	for _, s := range []*section{d.idempotency, d.lookup} {
		s.unread = nil
		if s.given() {
			s.fail("a sql tool needs none, since a receipt commits with its effect; remove it")
		}
	}
	if rules := d.own.get("classify"); rules.given() {
		rules.fail("a sql tool's verdict comes from the database's error code; remove it, and use rows, a constraint or RAISE to refuse")
	}
}

func readSQLDatabase(v value, book *receipt.Book, share *sqltool.Share) {
	// Semel's own is read when it is needed, since `semel dev` sets it after the file has been read.
	database := &v.config.Database
	book.Database = receipt.OwnDatabase
	if v.given() {
		database = new(readDatabase(v))
		book.Create = database.Migrate
		var err error
		book.Database, err = sqltool.Identity(database.URL)
		if database.URL == "" {
			v.fail("has no URL; give one, or remove it to use Semel's own database")
		} else if err != nil {
			v.fail("%v", err)
		}
	}
	book.Pool = func() (*pgxpool.Pool, error) {
		return share.Pool(sqltool.Address{URL: database.URL, MaxConns: database.MaxConns})
	}
}

// Receipts is the book of a sql tool, and nil for any other.
func (c *Config) Receipts(name string) *receipt.Book { return receiptsOf(c.Tools[name]) }

func receiptsOf(t *tool.Tool) *receipt.Book {
	if sql, ok := t.Driver.(*sqltool.Driver); ok {
		return sql.Book
	}
	return nil
}
