package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

const (
	// sessionLasts covers a long shift.
	sessionLasts = 12 * time.Hour
	// maxSessions is how many one operator may have. A further one ends the oldest.
	maxSessions = 100
	storeWithin = 5 * time.Second
)

// A session is one sign-in.
type session struct {
	Actor  access.Actor
	cookie string
}

// FormToken goes into every form. Only a page of this session can know it.
func (s session) FormToken() string { return sign(s.cookie, "form") }

// sessions keeps sign-ins where every executor finds them.
//
// A cookie is a random name, signed with the operator's token. So it holds no
// token, it ends when that token leaves the configuration, and a forged one
// costs the database nothing. Its row is what signing out takes away.
type sessions struct {
	pool    *pgxpool.Pool
	table   string
	catalog func() *catalog.Catalog
}

func newSessions(pool *pgxpool.Pool, namespace string, catalog func() *catalog.Catalog) *sessions {
	return &sessions{pool, pgx.Identifier{namespace, "sessions"}.Sanitize(), catalog}
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("semel console " + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// same takes a time that says nothing of either secret.
func same(a, b string) bool { return hmac.Equal(hash(a), hash(b)) }

// lookUp is map[secret], in a time that says nothing of any key.
func lookUp[V any](secrets map[string]V, secret string) (value V, found bool) {
	for key, candidate := range secrets {
		if same(key, secret) {
			value, found = candidate, true
		}
	}
	return value, found
}

// begin returns a cookie for an operator's token.
func (s *sessions) begin(ctx context.Context, token string) (cookie string, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	operator, _ := s.catalog().Caller(token)
	name := rand.Text()
	cookie = name + "." + sign(token, name)
	_, err = s.pool.Exec(ctx, `
		WITH ended AS (DELETE FROM `+s.table+` WHERE hash IN (
			SELECT hash FROM `+s.table+` WHERE expires_at < now()
				OR hash IN (SELECT hash FROM `+s.table+` WHERE operator = $2 ORDER BY expires_at DESC OFFSET $4)
			FOR UPDATE SKIP LOCKED))
		INSERT INTO `+s.table+` (hash, operator, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))`,
		hash(cookie), operator.Name, sessionLasts.Seconds(), maxSessions-1)
	return cookie, err
}

// find returns the session of a cookie, with the roles that its operator holds now.
func (s *sessions) find(ctx context.Context, cookie string) (found session, live bool, err error) {
	name, signature, _ := strings.Cut(cookie, ".")
	for token, actor := range s.catalog().Callers() {
		if actor.Operator && same(signature, sign(token, name)) {
			found = session{actor, cookie}
		}
	}
	if found.cookie == "" {
		return found, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+s.table+` WHERE hash = $1 AND expires_at > now())`, hash(cookie)).Scan(&live)
	return found, live, err
}

func (s *sessions) end(ctx context.Context, cookie string) error {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	_, err := s.pool.Exec(ctx, `DELETE FROM `+s.table+` WHERE hash = $1`, hash(cookie))
	return err
}
