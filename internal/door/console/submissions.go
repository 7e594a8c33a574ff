package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// actWithin bounds what one form does. After that its executor is taken for lost, and the form may be sent afresh.
	actWithin = time.Minute
	// maxSubmissions is how many are kept for one sign-in. A further one ends the oldest.
	maxSubmissions = 100
	askEvery       = 50 * time.Millisecond
)

// An answer is what came of a form that was taken.
type answer struct {
	// Location is the page that shows it.
	Location string
	// Report is set for a bulk action, whose outcome no other page has.
	Report *report
}

// submissions keeps the forms that have been taken where every executor finds them.
//
// An answer is encrypted with its session's cookie, which PostgreSQL does not have.
// So the table holds no words that an erasure would have to find.
type submissions struct {
	pool  *pgxpool.Pool
	table string
}

func newSubmissions(pool *pgxpool.Pool, namespace string) *submissions {
	return &submissions{pool, pgx.Identifier{namespace, "submissions"}.Sanitize()}
}

// claim reports whether this request is the one that is to act.
func (s *submissions) claim(ctx context.Context, cookie, key string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	tag, err := s.pool.Exec(ctx, `
		WITH ended AS (DELETE FROM `+s.table+` WHERE (session, key) IN (
			SELECT session, key FROM `+s.table+` WHERE key <> $2 AND (began_at < now() - make_interval(secs => $4)
				OR session = $1 AND key IN (SELECT key FROM `+s.table+` WHERE session = $1 ORDER BY began_at DESC OFFSET $5))
			FOR UPDATE SKIP LOCKED))
		INSERT INTO `+s.table+` AS earlier (session, key, began_at) VALUES ($1, $2, now())
		ON CONFLICT (session, key) DO UPDATE SET began_at = now()
		WHERE earlier.answer IS NULL AND earlier.began_at < now() - make_interval(secs => $3)`,
		hash(cookie), key, (actWithin + storeWithin).Seconds(), sessionLasts.Seconds(), maxSubmissions-1)
	return tag.RowsAffected() == 1, err
}

// claimOrAwait returns nil once this request is to act, or else the answer to the one that did.
func (s *submissions) claimOrAwait(ctx context.Context, cookie, key string) (*answer, error) {
	for {
		// A claim must be heard even if the visitor has gone, or nobody would act on it or give it up.
		claimed, err := s.claim(context.WithoutCancel(ctx), cookie, key)
		if claimed || err != nil {
			return nil, err
		}
		earlier, err := s.find(ctx, cookie, key)
		if earlier != nil || err != nil {
			return earlier, err
		}
		select {
		case <-time.After(askEvery):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// release gives up the claim of a form that was not taken.
func (s *submissions) release(ctx context.Context, cookie, key string) error {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	_, err := s.pool.Exec(ctx, `DELETE FROM `+s.table+` WHERE session = $1 AND key = $2 AND answer IS NULL`, hash(cookie), key)
	return err
}

func (s *submissions) keep(ctx context.Context, cookie, key string, a answer) error {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	plain, err := json.Marshal(a)
	if err != nil {
		return err
	}
	box, err := cipherOf(cookie)
	if err != nil {
		return err
	}
	_, err = s.pool.Exec(ctx, `UPDATE `+s.table+` SET answer = $3 WHERE session = $1 AND key = $2`, hash(cookie), key, box.Seal(nil, nil, plain, nil))
	return err
}

// find returns nil unless the form has been taken, and its answer is still kept.
func (s *submissions) find(ctx context.Context, cookie, key string) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, storeWithin)
	defer cancel()
	var sealed []byte
	err := s.pool.QueryRow(ctx, `SELECT answer FROM `+s.table+` WHERE session = $1 AND key = $2 AND answer IS NOT NULL`, hash(cookie), key).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	box, err := cipherOf(cookie)
	if err != nil {
		return nil, err
	}
	plain, err := box.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	a := &answer{}
	return a, json.Unmarshal(plain, a)
}

func cipherOf(cookie string) (cipher.AEAD, error) {
	block, err := aes.NewCipher(hash(sign(cookie, "answer")))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
