package mcptool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Offer is what a server says of one of its tools, with no secret in it.
type Offer struct {
	Name, Description            string
	ReadOnlyHint, IdempotentHint bool
	// Unusable says why no call of it would be sent, if so.
	Unusable error
}

// Offers lists all the tools of this tool's server, by name.
func (d *Driver) Offers(ctx context.Context) (offers []Offer, err error) {
	spec := &d.spec
	secrets := spec.Reader.Secrets
	explain := func(err error) error {
		if stopped, ok := errors.AsType[*notSent](err); ok {
			return errors.New(secrets.Scrub(strings.TrimPrefix(stopped.explain(secrets), "not sent: ")))
		}
		return err
	}
	list, err := spec.Server.tools(ctx, time.Time{})
	if err != nil {
		return nil, explain(err)
	}
	for _, name := range slices.Sorted(maps.Keys(list.tools)) {
		listed := list.tools[name]
		offers = append(offers, Offer{
			Name: secrets.Scrub(name), Description: secrets.Scrub(listed.Description), Unusable: explain(list.checkUsable(name)),
			ReadOnlyHint: listed.Annotations.ReadOnlyHint, IdempotentHint: listed.Annotations.IdempotentHint,
		})
	}
	return offers, nil
}
