package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/outbox"
)

const postsAtOnce = 8

type webhook struct {
	to        *endpoint
	publicURL string
	signer    *standardwebhooks.Webhook
}

func newWebhook(hook *config.Webhook, publicURL string) (*webhook, error) {
	signer, err := standardwebhooks.NewWebhookRaw(hook.Key())
	if err != nil {
		return nil, fmt.Errorf("a webhook's secret cannot be used; write it as whsec_ and base64: %w", err)
	}
	return &webhook{&endpoint{url: hook.URL}, publicURL, signer}, nil
}

func (w *webhook) send(ctx context.Context, msgs []outbox.Message) []error {
	errs := make([]error, len(msgs))
	var posts sync.WaitGroup
	turns := make(chan struct{}, postsAtOnce)
	for i, msg := range msgs {
		turns <- struct{}{}
		posts.Go(func() {
			errs[i] = w.post(ctx, msg)
			<-turns
		})
	}
	posts.Wait()
	return errs
}

func (w *webhook) post(ctx context.Context, msg outbox.Message) error {
	body := msg.Body
	if link := readEventSummary(body).link(w.publicURL); link != "" {
		quoted, _ := json.Marshal(link) // a string always encodes
		body = slices.Concat([]byte(`{"link":`), quoted, []byte(","), body[1:])
	}
	id, now := msg.ID.String(), time.Now()
	signature, err := w.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	return w.to.post(ctx, http.Header{
		"Content-Type":      {"application/cloudevents+json"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)},
		"Webhook-Signature": {signature},
	}, body)
}
