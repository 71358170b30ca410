package rules

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// post returns the time by Alertmanager's clock, if it tells that. It fails with fault.ErrInvalid
// if Alertmanager would refuse the alerts again. It has then taken the valid ones.
func (a *Alertmanager) post(ctx context.Context, alerts []postedAlert) (heardAt time.Time, err error) {
	body, err := json.Marshal(alerts)
	if err != nil {
		return heardAt, err
	}
	response, err := a.call(ctx, http.MethodPost, a.address, bytes.NewReader(body))
	if err != nil {
		return heardAt, err
	}
	defer response.Body.Close()
	// The body is not reported, since a proxy's may repeat the address. Reading it keeps the connection.
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	heardAt, _ = http.ParseTime(response.Header.Get("Date"))
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return heardAt, nil
	case code == http.StatusBadRequest, code == http.StatusUnprocessableEntity:
		return heardAt, fault.Invalidf("it answered %s; its own log says which alert it refused", response.Status)
	}
	return heardAt, fmt.Errorf("it answered %s", response.Status)
}

// holdings is what an Alertmanager has.
type holdings struct {
	// alerts has the hashes of the labels of those that fire, silenced or not.
	alerts map[uint64]bool
	// since is when it started.
	since time.Time
}

func (a *Alertmanager) holdings(ctx context.Context) (holdings, error) {
	alerts, err := get[[]struct{ Labels labels.Labels }](ctx, a, a.address)
	if err != nil {
		return holdings{}, err
	}
	// This comes second, so that it shows a restart between the two.
	status, err := get[struct{ Uptime *time.Time }](ctx, a, a.address.JoinPath("../status"))
	if err != nil {
		return holdings{}, err
	}
	if status.Uptime == nil {
		return holdings{}, errors.New("it does not say when it started")
	}
	held := holdings{map[uint64]bool{}, *status.Uptime}
	for _, alert := range alerts {
		held.alerts[alert.Labels.Hash()] = true
	}
	return held, nil
}

func get[T any](ctx context.Context, a *Alertmanager, address *url.URL) (reply T, err error) {
	const longestReply = 64 << 20
	response, err := a.call(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("it answered %s", response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, longestReply)).Decode(&reply)
	return reply, err
}

func (a *Alertmanager) call(ctx context.Context, method string, address *url.URL, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	return response, withoutAddress(err)
}

func withoutAddress(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
