package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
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
// That of a single sign-on is signed with the client's credentials in the same way.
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
	operator, _ := s.catalog().Caller(token)
	return s.insert(ctx, token, operator.Name, sessionLasts, nil, nil)
}

// beginSignedOn returns a cookie for somebody whom the provider has vouched for.
func (s *sessions) beginSignedOn(ctx context.Context, signOn *access.SignOn, name string, who identity) (cookie string, err error) {
	return s.insert(ctx, signOnKey(signOn), name, signOn.Lasts, &who.subject, who.groups)
}

// signOnKey has a line break, which no token has.
func signOnKey(signOn *access.SignOn) string {
	return signOn.Issuer + "\n" + signOn.ClientID + "\n" + signOn.ClientSecret
}

func (s *sessions) insert(ctx context.Context, key, operator string, lasts time.Duration, subject *string, groups []string) (cookie string, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	name := rand.Text()
	cookie = name + "." + sign(key, name)
	_, err = s.pool.Exec(ctx, `
		WITH ended AS (DELETE FROM `+s.table+` WHERE hash IN (
			SELECT hash FROM `+s.table+` WHERE expires_at < now()
				OR hash IN (SELECT hash FROM `+s.table+` WHERE operator = $2 ORDER BY expires_at DESC OFFSET $4)
			FOR UPDATE SKIP LOCKED))
		INSERT INTO `+s.table+` (hash, operator, expires_at, subject, groups) VALUES ($1, $2, now() + make_interval(secs => $3), $5, $6)`,
		hash(cookie), operator, lasts.Seconds(), maxSessions-1, subject, groups)
	return cookie, err
}

// find returns the session of a cookie, with the roles that its operator holds now.
func (s *sessions) find(ctx context.Context, cookie string) (found session, live bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	present := s.catalog()
	name, signature, _ := strings.Cut(cookie, ".")
	if signOn := present.SignOn(); signOn != nil && same(signature, sign(signOnKey(signOn), name)) {
		return s.findSignedOn(ctx, signOn, cookie)
	}
	for token, actor := range present.Callers() {
		if actor.Operator && same(signature, sign(token, name)) {
			found = session{actor, cookie}
		}
	}
	if found.cookie == "" {
		return found, false, nil
	}
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+s.table+` WHERE hash = $1 AND expires_at > now())`, hash(cookie)).Scan(&live)
	return found, live, err
}

func (s *sessions) findSignedOn(ctx context.Context, signOn *access.SignOn, cookie string) (found session, live bool, err error) {
	var name, subject string
	var groups []string
	err = s.pool.QueryRow(ctx, `SELECT operator, subject, groups FROM `+s.table+` WHERE hash = $1 AND expires_at > now()`, hash(cookie)).Scan(&name, &subject, &groups)
	if errors.Is(err, pgx.ErrNoRows) {
		return found, false, nil
	}
	if err != nil {
		return found, false, err
	}
	// A sign-in ends when its person is tied to an operator, or untied, so that they never have two names at once.
	operator, tied := signOn.Operators[subject]
	sameName := tied && name == operator || !tied && strings.HasPrefix(name, access.SignOnPrefix)
	actor, admitted := signOn.Member(name, groups)
	return session{actor, cookie}, admitted && sameName, nil
}

func (s *sessions) end(ctx context.Context, cookie string) error {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	_, err := s.pool.Exec(ctx, `DELETE FROM `+s.table+` WHERE hash = $1`, hash(cookie))
	return err
}
