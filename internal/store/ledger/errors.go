package ledger

import (
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

// errBadRecord marks a record that cannot be encoded or decoded.
var errBadRecord = errors.New("a record is unreadable")

// badRecord names the record that an error is about. It gives nil for nil.
func badRecord(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %q: %w", errBadRecord, id, err)
}

// isDataError reports whether a batch failed on what it holds, and would again.
func isDataError(err error) bool {
	code := sqlState(err)
	return errors.Is(err, errBadRecord) || code == pgerrcode.DataCorrupted || code == pgerrcode.IndexCorrupted ||
		pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) || pgerrcode.IsProgramLimitExceeded(code)
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
