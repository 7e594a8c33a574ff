package sqltool

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// paramTypes knows the built-in types, and the domains and arrays that a statement's parameters are made of.
type paramTypes struct {
	builtIn *pgtype.Map
	// bases has the type under each domain, and elements that of each array which is not built in.
	bases, elements map[uint32]uint32
}

const typesQuery = `
WITH RECURSIVE wrappers AS NOT MATERIALIZED (
    SELECT oid, typtype = 'd' AS is_domain, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END AS inner_type
    FROM pg_catalog.pg_type WHERE typtype = 'd' OR typcategory = 'A'
), reached AS (
    SELECT * FROM wrappers WHERE oid = ANY($1::pg_catalog.oid[])
    UNION
    SELECT wrappers.* FROM wrappers JOIN reached ON wrappers.oid = reached.inner_type
)
SELECT oid, is_domain, inner_type FROM reached`

// load asks the server about the types that are not built in, and reports whether there were
// any. Asking replaces the connection's unnamed statement.
func (t *paramTypes) load(ctx context.Context, tx pgx.Tx, oids []uint32) (asked bool, err error) {
	var unknown []string
	for _, oid := range oids {
		if _, known := t.builtIn.TypeForOID(oid); !known {
			unknown = append(unknown, strconv.FormatUint(uint64(oid), 10))
		}
	}
	if unknown == nil {
		return false, nil
	}
	// This mode prepares no named statement, which a pooler might not carry.
	rows, err := tx.Query(ctx, typesQuery, pgx.QueryExecModeExec, "{"+strings.Join(unknown, ",")+"}")
	if err != nil {
		return true, err
	}
	t.bases, t.elements = map[uint32]uint32{}, map[uint32]uint32{}
	var (
		oid, inner uint32
		isDomain   bool
	)
	_, err = pgx.ForEachRow(rows, []any{&oid, &isDomain, &inner}, func() error {
		if isDomain {
			t.bases[oid] = inner
		} else {
			t.elements[oid] = inner
		}
		return nil
	})
	return true, err
}

// base is the type under all of a type's domains.
func (t *paramTypes) base(oid uint32) uint32 {
	for t.bases[oid] != 0 {
		oid = t.bases[oid]
	}
	return oid
}

func (t *paramTypes) elementOf(oid uint32) (element uint32, isArray bool) {
	if element, isLoaded := t.elements[oid]; isLoaded {
		return element, true
	}
	return elementOf(t.builtIn, oid)
}

// takesList reports whether a list is one value of the type, and so no further dimension of an array of it.
func (t *paramTypes) takesList(oid uint32) bool {
	oid = t.base(oid)
	_, isArray := t.elementOf(oid)
	return isArray || oid == pgtype.JSONOID || oid == pgtype.JSONBOID
}
