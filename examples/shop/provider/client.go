package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// ErrDeclined is the provider's refusal of a charge.
var ErrDeclined = errors.New("the payment was declined")

// A Client calls the provider at a URL.
type Client struct{ URL string }

// Charge takes the money once for a key, and returns the charge's id.
func (c *Client) Charge(ctx context.Context, key string, charge Charge) (id string, err error) {
	body, err := json.Marshal(charge)
	if err != nil {
		return "", err
	}
	return key, c.call(ctx, http.MethodPut, key, body)
}

// Refund gives a charge back, once.
func (c *Client) Refund(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, id, nil)
}

func (c *Client) call(ctx context.Context, method, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/charges/"+url.PathEscape(id), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusPaymentRequired:
		return ErrDeclined
	}
	return fmt.Errorf("the provider answered %s", response.Status)
}
