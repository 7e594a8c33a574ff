package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// people gives each person who signs on one name, for good.
//
// Approvals count names as people. A provider lets people change their address or
// username, and promises only that their subject stays, so the name follows the subject.
type people struct {
	pool  *pgxpool.Pool
	table string
}

func newPeople(pool *pgxpool.Pool, namespace string) *people {
	return &people{pool, pgx.Identifier{namespace, "people"}.Sanitize()}
}

// nameOf is the name of the operator to whom a person is tied, or else the one that they had at their first sign-on.
func (p *people) nameOf(ctx context.Context, signOn *access.SignOn, who identity) (name string, err error) {
	if operator, tied := signOn.Operators[who.subject]; tied {
		return operator, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	wanted := access.SignOnPrefix + who.name
	usable := who.name != "" && catalog.CheckName(wanted) == nil
	if usable {
		_, err = p.pool.Exec(ctx, `INSERT INTO `+p.table+` (issuer, subject, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, signOn.Issuer, who.subject, wanted)
		if err != nil {
			return "", err
		}
	}
	err = p.pool.QueryRow(ctx, `SELECT name FROM `+p.table+` WHERE issuer = $1 AND subject = $2`, signOn.Issuer, who.subject).Scan(&name)
	if !errors.Is(err, pgx.ErrNoRows) {
		return name, err
	}
	cure := fmt.Sprintf("Whoever runs Semel can give you a name under `operators`, with your subject %q as its `sso`.", who.subject)
	switch {
	case usable:
		return "", &trouble{http.StatusForbidden, "Another account has had your name", fmt.Sprintf("The records already know somebody as %q. %s", wanted, cure)}
	case signOn.NameClaim == emailClaim:
		return "", &trouble{http.StatusForbidden, "The provider gave no verified address for you", "Verify your email address there, and sign on again. " + cure}
	}
	return "", &trouble{http.StatusForbidden, "The provider gave no name for you", fmt.Sprintf("Its claim %q is missing, or cannot be a name. %s", signOn.NameClaim, cure)}
}
