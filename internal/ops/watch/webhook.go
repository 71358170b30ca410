package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	postTimeout = 5 * time.Second
	// An event that could not be delivered for this long is no longer news.
	oldestNews = 24 * time.Hour
)

// Webhook is where events are posted. Its address often holds a secret, so no message repeats it.
type Webhook struct {
	address string
	client  *http.Client
}

// NewWebhook returns nil for an empty address.
func NewWebhook(address string) (*Webhook, error) {
	if address == "" {
		return nil, nil
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fault.Invalidf("the webhook is not an http:// or https:// URL")
	}
	// A redirect would turn the POST into a GET, which would succeed and tell nobody.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Webhook{address, &http.Client{Timeout: postTimeout, CheckRedirect: stay}}, nil
}

// chatMarkup keeps a label such as <!channel> from paging a whole chat.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// post fails with fault.ErrInvalid if the receiver would refuse the event again.
func (h *Webhook) post(ctx context.Context, e Event) error {
	body, err := json.Marshal(struct {
		Event
		Text string `json:"text"`
	}{e, chatMarkup.Replace(fmt.Sprintf("Redoubt: %s alert %s for %s: %s", e.Kind, e.State, e.Subject, e.Summary))})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", e.ID+"-"+string(e.State))
	response, err := h.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return fault.Invalidf("it answered %s", response.Status)
	default:
		return fmt.Errorf("it answered %s", response.Status)
	}
}

// tell posts an event, and fails if that is worth trying again.
func (w *Watcher) tell(ctx context.Context, n notice) error {
	if n.posted || w.now().Sub(n.At) > oldestNews {
		return nil
	}
	err := w.Webhook.post(ctx, n.Event)
	if errors.Is(err, fault.ErrInvalid) {
		w.Logger.Error("the webhook refused an event, which is not sent again", "id", n.ID, "error", err)
		err = nil
	}
	if err != nil && w.own.webhookErr == nil {
		w.own.webhookFailedAt = w.now()
	}
	w.own.webhookErr = err
	return err
}

// deliver posts the stream's new events in order, until one fails or the next round is due.
func (w *Watcher) deliver(ctx context.Context) error {
	if w.Webhook == nil {
		return nil
	}
	for began := time.Now(); ; {
		id, n, err := w.ledger.claim(ctx, w.delivered, w.now(), 3*postTimeout)
		if err != nil {
			return err
		}
		w.delivered = ""
		if id == "" {
			w.own.webhookErr = nil // Another server may have posted what this one could not.
		}
		if id == "" || time.Since(began) > max(w.Every/2, postTimeout) {
			return nil
		} else if err := w.tell(ctx, n); err != nil {
			return err
		}
		w.delivered = id
	}
}

// deliverOwn posts this server's events that could not be stored.
func (w *Watcher) deliverOwn(ctx context.Context) error {
	for i := 0; i < len(w.own.unstored) && w.Webhook != nil; i++ {
		n := &w.own.unstored[i]
		if err := w.tell(ctx, *n); err != nil {
			return err
		}
		n.posted = true
	}
	return nil
}
